import type { Moment, RunHead, StepView, TextName } from "../runs.ts";
import { NO_PLAN, type Plan } from "./plan.ts";

/** A text is made, or read from its file, only when somebody looks at its step. */
export type Text = string | (() => string | Promise<string>);
export type StepRecord = Omit<StepView, "texts"> & { texts: Partial<Record<TextName, Text>> };

const MAX_MOMENTS = 200_000;

/** All that is known of a run. Each source has a fold that fills one. */
export class Recording {
  readonly head: RunHead = { runId: "", flowName: "", status: "running", legs: 0, problems: [] };
  plan: Plan = NO_PLAN;
  readonly moments: Moment[] = [];
  /** The run's own texts. */
  readonly own: StepRecord = { texts: {}, turns: [] };
  readonly steps = new Map<string, StepRecord>();
  private readonly problems = new Map<string, string>();

  add(moment: Moment): void {
    const { head, moments } = this;
    if (moment.type === "began")
      Object.assign(head, { status: "running", legs: head.legs + 1, error: undefined, waitingOn: undefined });
    if (moment.type === "stopped") head.status = moment.status;
    if (moments.length === MAX_MOMENTS)
      return this.report("length", `The run is too long: only its first ${MAX_MOMENTS / 2} attempts are shown.`);
    moments.push(moment);
    if (moment.type === "started") this.steps.set(moment.attemptId, { texts: {}, turns: [] });
  }

  /** It replaces the last word on that subject. With no `problem`, the subject is well again. */
  report(subject: string, problem?: string): void {
    if (problem === undefined) this.problems.delete(subject);
    else this.problems.set(subject, problem);
    this.head.problems = [...this.problems.values()];
  }
}

/** A string as it is, and any other value as indented JSON. */
export const readable = (value: unknown): string =>
  typeof value === "string" ? value : (JSON.stringify(value, null, 2) ?? "");
