import type { AgentFacts } from "./agent-facts.ts";
import type { Answer, Command } from "./commands.ts";
import type { Failure } from "./errors.ts";
import type { FlowEvent } from "./flow/events.ts";
import type { Outcome } from "./outcome.ts";
import type { Decider, PermissionQuestion } from "./permissions.ts";
import type { SessionSpec, Worktree } from "./session.ts";
import type { Settings } from "./settings.ts";
import type { UsageTotals } from "./usage.ts";

export interface Owner {
  /** The host's own home. */
  host: string;
  name?: string;
  /** Differs for each run of a host's supervisor. */
  boot: string;
  pid: number;
}

/** The turn that delegated another. */
export interface ParentRef {
  requestId: string;
  agent: string;
}

export interface ProcessExit {
  code: number | null;
  signal: string | null;
}

/** Lines that differ only in one place: each line of `texts`, between `before` and `after`, is one of them. */
export interface ChunkRun {
  before: string;
  texts: string;
  after: string;
}

export type RawLine = string | ChunkRun;

/** A message of ACP v2 or of a subagent: `raw` is what crossed the pipe, and `as` is what it means in our event model. */
export interface TranslatedLine {
  raw?: RawLine;
  as: string;
}

export type Line = RawLine | TranslatedLine;

/** ACP traffic exactly as it crossed the pipe, one JSON message to a line. */
export interface WireEvent {
  type: "wire";
  from: "agent" | "client";
  lines: Line[];
  /** The turn that it belongs to. Absent between turns. */
  requestId?: string;
  /** Set when it holds part of the conversation, so that history can be counted without parsing it. */
  speaker?: "user" | "assistant";
}

export interface PermissionRuling {
  /** The question's, if one was asked. */
  id: string;
  kind: string;
  title: string;
  answer: Answer;
  by: Decider;
}

export type LogEvent =
  | { type: "session.created"; spec: SessionSpec }
  | { type: "session.configured"; settings: Settings }
  | { type: "session.moved"; worktree: Worktree }
  | { type: "session.renamed"; name: string }
  | { type: "session.closed" }
  /** All that is left of a pruned log. An empty one would let a stale writer in again. */
  | { type: "session.pruned" }
  | { type: "owner.claimed"; owner: Owner }
  /** After it was cut off. That this could be stored shows that nobody has taken over. */
  | { type: "owner.confirmed" }
  | { type: "owner.released" }
  | { type: "owner.failed"; error: Failure }
  /** The host runs as many agents as it may. */
  | { type: "agent.deferred"; requestId: string }
  | { type: "agent.started"; pid: number }
  | { type: "agent.opened"; acpSessionId: string; agentSessionId?: string }
  | { type: "agent.reported"; facts: AgentFacts }
  | { type: "agent.stderr"; requestId?: string; text: string }
  /** Something that the caller asked for and did not get. */
  | { type: "agent.notice"; requestId: string; text: string }
  | { type: "agent.exited"; exit: ProcessExit; expected: boolean }
  /** `previous` is `firstSeq` of the record that started the turn before, so history reads backwards. */
  | { type: "turn.started"; requestId: string; previous?: number; parent?: ParentRef }
  /** The point of no return: once this is stored the prompt may reach the agent, so it is never sent again. */
  | { type: "turn.prompted"; requestId: string }
  /** The point of no return for a prompt that is to join the running turn. */
  | { type: "turn.steering"; requestId: string; into: string }
  /** If it was not taken, it waits for a turn of its own. */
  | { type: "turn.steered"; requestId: string; taken: boolean }
  | { type: "turn.ended"; requestId: string; outcome: Outcome }
  /** `isOwn`: the turn sent it, as opposed to only waiting for it. */
  | { type: "turn.delegated"; requestId: string; child: string; waits: boolean; isOwn: boolean; isPrompt?: boolean }
  | { type: "delegation.ended"; child: string; spent?: UsageTotals }
  | { type: "command.ended"; requestId: string; outcome: Outcome }
  /** `waits`: it is for anybody to answer, and not only for the turn's caller. */
  | { type: "permission.asked"; requestId: string; question: PermissionQuestion; waits?: true }
  | ({ type: "permission.decided"; requestId?: string } & PermissionRuling)
  | WireEvent
  /** Only in the log of a flow run. */
  | FlowEvent;

export type EndEvent = Extract<LogEvent, { outcome: Outcome }>;

/** The events that were stored together. */
export interface LogRecord {
  seq: number;
  /** Lower than `seq` when the record was too large for one message. Reading starts here. */
  firstSeq: number;
  /** Milliseconds since the epoch, on the writer's clock. */
  at: number;
  /** The name of the host that wrote it. */
  host?: string;
  /** Its size in the store. */
  bytes: number;
  events: LogEvent[];
}

export const isEnd = (event: LogEvent): event is EndEvent => "outcome" in event;

export function endEvent(request: { kind: Command["kind"]; requestId: string }, outcome: Outcome): EndEvent {
  return { type: request.kind === "prompt" ? "turn.ended" : "command.ended", requestId: request.requestId, outcome };
}

export const requestOf = (event: LogEvent): string | undefined => ("requestId" in event ? event.requestId : undefined);

/** Wire events in a row with the same key make one entry of the history. */
export const historyKey = ({ speaker, requestId = "" }: WireEvent): string | undefined =>
  speaker && `${speaker}:${requestId}`;
