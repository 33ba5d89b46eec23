import type {
  ContentBlock,
  SendRequestOptions,
  SessionUpdate,
  ToolCall,
  ToolCallUpdate,
} from "@agentclientprotocol/sdk";
import type { Usage } from "@agentclientprotocol/sdk/unstable";
import type { Turn } from "./turn.ts";

export const AGENT_INFO = { name: "acpbus-demo", title: "acpbus demo agent (scripted, no model)", version: "1.0.0" };

export const PERMISSION_OPTIONS = [
  { optionId: "allow_once", kind: "allow_once", name: "Allow" },
  { optionId: "allow_always", kind: "allow_always", name: "Always allow" },
  { optionId: "reject_once", kind: "reject_once", name: "Reject" },
  { optionId: "reject_always", kind: "reject_always", name: "Always reject" },
];

export const isAllowed = (choice: string): boolean => choice === "allow_once" || choice === "allow_always";

export const textBlock = (text: string) => ({ type: "text" as const, text });

export type Feature = "notices" | "compaction" | "subagents" | "revisions" | "form elicitation" | "url elicitation";

export type ToolChange = Omit<ToolCallUpdate, "toolCallId" | "status"> & { status?: ToolCall["status"] | "cancelled" };

export interface Outcome {
  stopReason: "end_turn" | "cancelled" | "error";
  usage: Usage;
  error?: unknown;
}

export type State = { state: "running" | "requires_action" } | ({ state: "idle" } & Partial<Outcome>);

/** Steps write their updates as v1 does, with the few things that only v2 can say. */
export type Update =
  | SessionUpdate
  | ({ sessionUpdate: "tool_call_update"; toolCallId: string } & ToolChange)
  | { sessionUpdate: "user_message" | "agent_message"; messageId: string; content: ContentBlock[] }
  | ({ sessionUpdate: "state_update" } & State);

export interface CommandResult {
  output: string;
  exitCode?: number | null;
  signal?: string | null;
}

/** Everything in a turn that differs between the protocol's versions. */
export interface Wire {
  client: {
    notify(method: string, params: object): Promise<void>;
    request<Response>(method: string, params: object, options?: SendRequestOptions): Promise<Response>;
  };
  toolsStartAs: "pending" | "in_progress";
  cancelledToolsEndAs: "failed" | "cancelled";
  offers(feature: Feature): boolean;
  send(sessionId: string, update: Update): Promise<void>;
  say(sessionId: string, messageId: string, text: string): Promise<void>;
  /** The fields of a permission request that describe the call. */
  permissionFor(call: ToolCall): object;
  read(turn: Turn, call: ToolCall, path: string): Promise<string>;
  write(turn: Turn, call: ToolCall, path: string, content: string): Promise<void>;
  run(turn: Turn, call: ToolCall, command: string, args: string[]): Promise<CommandResult>;
}

export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((settle, reject) => {
    const abort = () => reject(signal.reason);
    work.then(settle, reject).finally(() => signal.removeEventListener("abort", abort));
    signal.throwIfAborted();
    signal.addEventListener("abort", abort, { once: true });
  });
}

/** For an update that nothing waits on. Sending fails only once the connection has closed, which ends the turn. */
export const unawaited = (sending: Promise<void>): void => void sending.catch(() => undefined);
