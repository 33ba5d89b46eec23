import type { ContentBlock, McpServer } from "@agentclientprotocol/sdk";
import type { Parent } from "./delegation.ts";
import type { FormContent } from "./elicitation.ts";
import type { AgentCall } from "./protocol/calls.ts";
import type { ProtocolVersion } from "./protocol/capabilities.ts";
import type { Permissions } from "./permissions.ts";
import type { SessionSpec } from "./session.ts";
import type { Settings } from "./settings.ts";

/** What a caller lends to its agent. It holds secrets, so it is stored only sealed, and only in the inbox. */
export interface Caller {
  argv: string[];
  env: Record<string, string>;
  umask: number;
  mcpServers: McpServer[];
  /** Secrets by ACP auth method id. */
  auth: Record<string, string>;
  /** The version that the agent's config asks for. */
  protocol?: ProtocolVersion;
  /** What a remote agent is not granted, whatever the options say. */
  withheld?: ("fs" | "terminal")[];
  /** It is the host's own, lent to a caller on another host. */
  lent?: true;
}

/** How an owner can tell that a caller is still there: by its process, or across a farm by its pulse on the bus. */
export type Tether = { pid: number; start: string } | { pulse: string };

/** How one piece of work is run. Each request has its own. */
export interface RunOptions {
  permissions: Permissions;
  fs: boolean;
  terminal: boolean;
  protocol?: ProtocolVersion;
  parent?: Parent;
  authPolicy: "skip" | "fail";
  /** How long the agent stays up once idle; 0 is forever. */
  ttlMs: number;
  /** Counts from submission, time in the queue included. */
  timeoutMs?: number;
  retries?: number;
  /** How long the agent must be silent after its answer before the turn ends. Usually nothing is waited for. */
  settleMs?: number;
  /** Copies the agent's stderr into the log. */
  verbose?: boolean;
}

/** Needs the agent, so it waits its turn in the queue. Remote work has no `caller`. */
export type Work = { options: RunOptions; caller?: Caller; settings?: Settings } &
  /** With `steer` it joins the running turn, if it can. */
  (
    | { kind: "prompt"; prompt: ContentBlock[]; steer?: boolean; _meta?: Record<string, unknown> }
    /** Opens the conversation if need be, and applies `settings`. */
    | { kind: "configure"; title?: string }
    | { kind: "call"; call: AgentCall }
  );

export const ANSWERS = ["allow_once", "allow_always", "reject_once", "reject_always", "cancel"] as const;
export type Answer = (typeof ANSWERS)[number];

/** Acts at once, ahead of the queue. */
export type Control =
  | { kind: "cancel"; target: string; onlyIfQueued?: boolean }
  /** With no answer, the question falls back to the non-interactive policy. */
  | { kind: "answer"; questionId: string; answer?: Answer; optionId?: string; who?: string; content?: FormContent }
  | { kind: "rename"; name: string }
  /** Stops the agent once the queue is empty; the session stays open. */
  | { kind: "retire" }
  /** With `diff`, its value tells what was changed in the session's worktree. */
  | { kind: "close"; diff?: boolean };

export type AnswerCommand = Extract<Control, { kind: "answer" }>;

export type Command = Work | Control;

export type Job = Work & { requestId: string; caller: Caller };

/** A command as its owner queues it. Work stays in the inbox until it runs, so a long queue costs little memory. */
export type Entry = { requestId: string } & (Control | WorkTicket);
export type WorkEntry = { requestId: string } & WorkTicket;

interface WorkTicket {
  kind: Work["kind"];
  steer?: boolean;
  timeout?: { totalMs: number; remainingMs: number };
}

export function isWork<T extends { kind: string }>(command: T): command is T & { kind: Work["kind"] } {
  return command.kind === "prompt" || command.kind === "configure" || command.kind === "call";
}

/** A supervisor of 0.1.0 would misread it, or leave a part of it out in silence. */
export function isBeyondFirstRelease(command: Command, { forkOf, options }: SessionSpec): boolean {
  if (!isWork(command)) return command.kind === "rename";
  const { kind, caller, settings, options: run } = command;
  return (
    kind === "call" ||
    [
      run.parent,
      run.protocol,
      caller?.protocol,
      caller?.withheld,
      settings?.delegate,
      forkOf,
      options?.directories,
    ].some(Boolean)
  );
}

/** What an owner must know of work before it loads it. */
export interface WorkLabel {
  kind: Work["kind"];
  timeoutMs?: number;
  steer?: boolean;
  isDelegated?: boolean;
}

export const labelOf = (work: Work): WorkLabel => ({
  kind: work.kind,
  timeoutMs: work.options.timeoutMs,
  ...(work.options.parent && { isDelegated: true }),
  ...(work.kind === "prompt" && work.steer && { steer: true }),
});

export function workEntry(requestId: string, { kind, timeoutMs, steer }: WorkLabel, ageMs = 0): WorkEntry {
  const timeout = timeoutMs === undefined ? undefined : { totalMs: timeoutMs, remainingMs: timeoutMs - ageMs };
  return { requestId, kind, timeout, steer };
}
