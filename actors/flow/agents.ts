import type { ContentBlock } from "@agentclientprotocol/sdk";
import type { LogRecord } from "../../model/events.ts";
import type { FlowSessionBinding } from "../../model/flow/state.ts";
import type { Outcome } from "../../model/outcome.ts";
import type { SessionState, WorktreeFate } from "../../model/session.ts";

export interface Wanted {
  flowName: string;
  runId: string;
  agent?: string;
  on?: string;
  cwd?: string;
  handle: string;
  worktree?: boolean;
}

/** With no `prompt`, it looks for a turn that was sent before. */
export interface Ask {
  binding: FlowSessionBinding;
  requestId: string;
  prompt?: string | ContentBlock[];
}

/** With no `outcome`, there is no such turn. */
export interface Reply {
  outcome?: Outcome;
  text: string;
  messages: number;
}

export interface SessionLog {
  state: SessionState;
  records: AsyncIterable<LogRecord> | LogRecord[];
}

/** A run's way to its agents. */
export interface Agents {
  /** The same wish gives the same session, also to a later supervisor. */
  bind(wanted: Wanted, signal: AbortSignal): Promise<FlowSessionBinding>;
  /** Resolves when the turn has ended, which `cancel` hastens. */
  ask(ask: Ask, cancel: AbortSignal): Promise<Reply>;
  closeSession(binding: FlowSessionBinding): Promise<WorktreeFate>;
  /** Stops the agent, and keeps the session for a resume. */
  retire(binding: FlowSessionBinding): Promise<void>;
  logOf(binding: FlowSessionBinding): Promise<SessionLog>;
  close(): Promise<void>;
}
