import type { Failure } from "../errors.ts";
import type { UsageTotals } from "../usage.ts";
import type { Graph } from "./graph.ts";
import type { FlowNodeResult, FlowSessionBinding, RunStatus, StepOutcome } from "./state.ts";
import type { ShellActionResult } from "./types.ts";

/** A value of the user's. `exact` is V8's form of one that JSON would change, such as a Date or a Map. */
export interface Stored {
  json?: string;
  exact?: Uint8Array;
}

export const storedJson = (value: unknown): Stored => ({ json: JSON.stringify(value) });
export const jsonOf = ({ json }: Stored): unknown => (json === undefined ? undefined : JSON.parse(json));

export interface RunSpec {
  runId: string;
  flowName: string;
  runTitle?: string;
  flowPath?: string;
  cwd: string;
  input: Stored;
  /** The command line's choices, which a resume starts from. They hold no secrets. */
  flags?: Record<string, unknown>;
}

/** The flow as it was loaded. `digest` covers its file and the files that it imports by path. */
export interface Version {
  graph: Graph;
  digest: string;
}

/** How one attempt at a step ended. */
export interface Ending {
  outcome: StepOutcome;
  output?: Stored;
  error?: Failure;
  /** It was cut off where nothing is lost by running it again. */
  harmless?: boolean;
  worktree?: FlowNodeResult["worktree"];
}

/** What is stored in the middle of an attempt, so that a successor knows how far it came. */
export type Progress =
  /** From here on it may have had side effects. */
  | { type: "step.acting"; command?: Pick<ShellActionResult, "command" | "args" | "cwd"> }
  | { type: "step.acted"; result: ShellActionResult; error?: Failure; worktree?: Ending["worktree"] }
  /** Stored before the prompt is sent. */
  | { type: "step.prompted"; binding: FlowSessionBinding; isolated: boolean; requestId: string; prompt: string }
  /** `messages` counts the turn's ACP messages. */
  | { type: "step.replied"; text: string; usage: UsageTotals; messages: number; error?: Failure }
  /** A map's items, or the names of a `parallel`'s branches. */
  | { type: "step.spread"; items: Stored; named: boolean };

/** A **leg** is one stretch of a run: from its start or a resume to the next end. */
export type FlowChange =
  | { type: "flow.started"; leg: string; spec: RunSpec; version: Version }
  /** `answer` is for the checkpoint that it waits on. */
  | { type: "flow.resumed"; leg: string; version: Version; answer?: Stored; flags?: RunSpec["flags"] }
  | { type: "flow.refused"; leg: string; error: Failure }
  /** A supervisor's claim, which fences any earlier one. */
  | { type: "flow.claimed" }
  | { type: "flow.printed"; stream: "stdout" | "stderr"; text: string }
  | ({ type: "flow.ended"; leg: string } & RunEnding)
  | StepStart
  | ({ attemptId: string } & Progress)
  | { type: "step.ended"; attemptId: string; nodeId: string; ending: Ending };

export interface StepStart {
  type: "step.started";
  attemptId: string;
  nodeId: string;
  nodeType: string;
  /** The graph that it is in, by `Scope.key`, and its name there. */
  scope: string;
  name: string;
  /** Counts the steps that the scope has come to. A retry has the same number. */
  visit: number;
  timeoutMs?: number;
  statusDetail: string;
}

export interface RunEnding {
  status: Exclude<RunStatus, "running">;
  error?: Failure;
  waitingOn?: { scope: string; nodeId: string; summary: string };
}

export type FlowEvent = FlowChange & { at: number };

export const isFlowEvent = <T extends { type: string }>(event: T): event is T & FlowEvent =>
  /^(flow|step)\./.test(event.type);
