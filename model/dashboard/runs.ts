// A flow run as the dashboard shows it, whether it comes from the bus or from a run directory.
import type { Failure } from "../errors.ts";
import type { FlowRunState, RunStatus, StepOutcome } from "../flow/state.ts";
import type { UsageTotals } from "../usage.ts";
import type { TimelinePatch } from "./api.ts";
import type { Plan } from "./runs/plan.ts";

export type RunRow = Pick<
  FlowRunState,
  "runId" | "flowName" | "runTitle" | "status" | "startedAt" | "finishedAt" | "waitingOn" | "error" | "usage"
>;

/** One stop on a run's timeline. A run is a list of these that only grows, and a **position** is a place in that list. */
export type Moment = { at: number } &
  /** The start, or a resume. */
  (
    | { type: "began" }
    /** `items`: how many the map around it has, where that is known. */
    | { type: "started"; attemptId: string; nodeId: string; items?: number }
    | { type: "ended"; attemptId: string; outcome: StepOutcome }
    | { type: "stopped"; status: Exclude<RunStatus, "running">; waitingOn?: string }
  );

/** How the run stands now. */
export interface RunHead extends Pick<
  FlowRunState,
  "runId" | "flowName" | "runTitle" | "flowPath" | "status" | "usage"
> {
  /** Its start and its resumes. */
  legs: number;
  error?: Pick<Failure, "message" | "hint">;
  waitingOn?: { nodeId: string; summary: string };
  /** What could not be read. */
  problems: string[];
}

/** `moments` replace those from `from` on. `head` and `plan` come with the first patch, and then when they change. */
export interface RunPatch {
  from: number;
  moments: Moment[];
  head?: RunHead;
  plan?: Plan;
}

export type TextName =
  | "input"
  | "printed"
  | "item"
  | "prompt"
  | "reply"
  | "command"
  | "stdout"
  | "stderr"
  | "output"
  | "answer"
  | "patch";

export interface StepView {
  texts: Partial<Record<TextName, string>>;
  error?: RunHead["error"];
  agent?: string;
  exitCode?: number;
  usage?: UsageTotals;
  /** Its turns on the bus. A decision may have several. */
  turns: { id: string; requestId: string }[];
  /** Its lines in a run directory's session. With no `last`, the turn is still going. */
  conversation?: { session: string; first: number; last?: number };
}

/** With no `runId`, these are about the directory that the command named. */
export interface RunTopics {
  run(which: { runId?: string }): RunPatch;
  /** With no `attemptId`, the run's own input and what its code printed. */
  runStep(which: { runId?: string; attemptId?: string }): StepView;
  /** A step's `conversation`. */
  runTranscript(which: { attemptId: string }): TimelinePatch;
}

/** `legs` is how many the page had seen, so that one that is behind cannot answer or end a later leg. */
export interface RunCalls {
  resumeRun(request: { runId: string; legs: number; answer?: { as: "json" | "text"; text: string } }): void;
  /** Says whether there was anything to cancel. */
  cancelRun(request: { runId: string; legs: number }): boolean;
}
