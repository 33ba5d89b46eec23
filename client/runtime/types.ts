import type { RequestPermissionRequest, ToolCallUpdate } from "@agentclientprotocol/sdk";
import type { Answer } from "../../model/commands.ts";
import type { SessionOptions } from "../../model/session.ts";
import type { Cost } from "../../model/usage.ts";
import type { TurnResult } from "../../model/watch.ts";

export interface AcpRuntimeHandle {
  sessionKey: string;
  backend: string;
  runtimeSessionName: string;
  cwd?: string;
  acpxRecordId?: string;
  backendSessionId?: string;
  agentSessionId?: string;
}

export interface AcpRuntimeEnsureInput {
  sessionKey: string;
  agent: string;
  mode: "persistent" | "oneshot";
  cwd?: string;
  resumeSessionId?: string;
  /** `env` is added to the agent's environment. It is never stored. */
  sessionOptions?: SessionOptions & { env?: Record<string, string> };
}

export interface AcpPermissionRequest {
  sessionId: string;
  raw: RequestPermissionRequest;
  inferredKind: string;
}

export interface AcpPermissionDecision {
  outcome: Answer;
}

/** With no decision, the policy and the mode decide. */
export type AcpPermissionHandler = (
  request: AcpPermissionRequest,
  context: { signal: AbortSignal },
) => AcpPermissionDecision | undefined | Promise<AcpPermissionDecision | undefined>;

export interface AcpRuntimeTurnInput {
  handle: AcpRuntimeHandle;
  text: string;
  /** A `steer` is queued like any prompt. */
  mode: "prompt" | "steer";
  requestId: string;
  attachments?: { mediaType: string; data: string }[];
  timeoutMs?: number;
  signal?: AbortSignal;
  /** Throw here to call the turn off. It runs just before the prompt is handed on. */
  assertActive?(): void;
  onPermissionRequest?: AcpPermissionHandler;
  /** Never called: an agent's forms and links are declined. */
  onElicitation?: unknown;
}

export interface AcpRuntimeCommand {
  name: string;
  description?: string;
  hasInput: boolean;
}

export type AcpRuntimeEvent =
  | { type: "text_delta"; text: string; tag: string; stream: "output" | "thought"; messageId?: string }
  | ({ type: "tool_call"; text: string; tag: string } & ToolCallUpdate)
  | {
      type: "status";
      text: string;
      tag: string;
      used?: number;
      size?: number;
      cost?: Cost;
      breakdown?: Record<string, number>;
      availableCommands?: AcpRuntimeCommand[];
      entries?: { content: string; status: string; priority?: string }[];
    }
  | { type: "done"; stopReason?: string }
  | { type: "error"; message: string; code?: string; detailCode?: string; retryable?: boolean };

export type AcpRuntimeTurnResult = TurnResult;

export interface AcpRuntimeTurn {
  requestId: string;
  /** Rejects if the turn ends before its prompt reaches the agent. */
  promptStarted: Promise<void>;
  events: AsyncIterable<AcpRuntimeEvent>;
  result: Promise<AcpRuntimeTurnResult>;
  cancel(input?: { reason?: string }): Promise<void>;
  closeStream(input?: { reason?: string }): Promise<void>;
}

/** A session record in acpx's shape. */
export interface AcpSessionRecord {
  acpxRecordId: string;
  acpSessionId: string;
  agentCommand: string;
  cwd: string;
  name?: string;
  closed?: boolean;
  messages: unknown[];
  acpx?: Record<string, unknown>;
  [key: string]: unknown;
}

export interface AcpSessionStore {
  load(id: string): Promise<AcpSessionRecord | undefined>;
  save(record: AcpSessionRecord): Promise<void>;
}
