import type { RunStatus, StepOutcome } from "../../flow/state.ts";
import type { Moment } from "../runs.ts";
import { linkKey, locate, type Location, MAX_DRAWN_STEPS, type Plan, type PlanStep } from "./plan.ts";

/** `start`, `end` and `until` are positions. Those that are still to come are infinite. */
export interface Attempt {
  id: string;
  nodeId: string;
  /** The id of its step in the plan. */
  step: string;
  start: number;
  end: number;
  outcome?: StepOutcome;
  /** From here on a later attempt stands for it, or the `parallel` or `map` around it has begun afresh. */
  until: number;
  /** The link that led to it, by `linkKey`. */
  link?: string;
  /** It repeats an attempt that went wrong: a retry, or the first of a resume. */
  isRepeat: boolean;
  /** For a map. */
  items?: number;
}

export type Status = StepOutcome | "running" | "waiting";

export interface StepState {
  /** Of a map's items, the one that most needs attention. None if it has not run in this round of a fan-out. */
  status?: Status;
  /** The latest attempt of each item, counted by status. */
  tally: Partial<Record<Status, number>>;
  attempts: number;
  repeats: number;
  latest: Attempt;
}

export interface RunState {
  position: number;
  status: RunStatus;
  waitingOn?: string;
  /** Those that have been reached, by their ids in the plan. */
  steps: Map<string, StepState>;
  /** How often each link has been taken. */
  links: Map<string, number>;
  /** How many attempts have begun. */
  begun: number;
}

const BY_URGENCY: Status[] = ["running", "waiting", "failed", "timed_out", "interrupted", "cancelled", "ok"];

/** A run's moments as they arrive, and how it stood at any of them. */
export class History {
  readonly moments: Moment[] = [];
  readonly attempts: Attempt[] = [];
  readonly byId = new Map<string, Attempt>();
  /** The plan, with the steps that ran and that it lacks: the flow may have changed, or its graph be lost. */
  plan: Plan;
  private readonly given: Plan;
  private readonly strays = new Map<string, PlanStep>();
  private readonly strayLinks = new Set<string>();
  private readonly latest = new Map<string, Attempt>();
  private readonly lanes = new Map<string, Attempt>();
  /** By fan-out, the attempts of its present round. */
  private readonly rounds = new Map<string, Attempt[]>();
  /** The positions at which the run began or stopped. */
  private readonly turningPoints: number[] = [];

  constructor(plan: Plan) {
    this.plan = this.given = plan;
  }

  add(moment: Moment): void {
    const position = this.moments.push(moment) - 1;
    if (moment.type === "started") this.start(moment, position);
    else if (moment.type !== "ended") this.turningPoints.push(position);
    else {
      const attempt = this.byId.get(moment.attemptId);
      if (attempt) [attempt.end, attempt.outcome] = [position, moment.outcome];
    }
  }

  stateAt(position: number): RunState {
    const turn = this.moments[this.turningPoints.findLast((point) => point <= position) ?? -1];
    const { status = "running", waitingOn } = turn?.type === "stopped" ? turn : {};
    const state: RunState = { position, status, waitingOn, steps: new Map(), links: new Map(), begun: 0 };
    for (const attempt of this.attempts) {
      if (attempt.start > position) break;
      state.begun++;
      if (attempt.link) state.links.set(attempt.link, (state.links.get(attempt.link) ?? 0) + 1);
      let step = state.steps.get(attempt.step);
      if (!step) state.steps.set(attempt.step, (step = { tally: {}, attempts: 0, repeats: 0, latest: attempt }));
      step.latest = attempt;
      step.attempts++;
      if (attempt.isRepeat) step.repeats++;
      if (attempt.until <= position) continue;
      const own = statusOf(attempt, state);
      step.tally[own] = (step.tally[own] ?? 0) + 1;
    }
    for (const step of state.steps.values()) step.status = BY_URGENCY.find((each) => step.tally[each]);
    return state;
  }

  private start({ attemptId: id, nodeId, items }: Extract<Moment, { type: "started" }>, start: number): void {
    const { step, plan, owner, lane } = locate(this.given, nodeId) ?? this.stray(nodeId);
    const last = this.lanes.get(lane);
    const before = last?.until === Infinity ? last : undefined;
    const loopsOnFailure = () =>
      !step.isRetried && plan.links.some(({ from, to, onResult }) => onResult && from === step.id && to === from);
    const isRepeat = before?.nodeId === nodeId && before.outcome !== "ok" && !loopsOnFailure();
    const link = before && !isRepeat ? linkKey(before.step, step.id) : undefined;
    const attempt: Attempt = { id, nodeId, step: step.id, start, end: Infinity, until: Infinity, link, isRepeat };
    const earlier = this.latest.get(nodeId);
    if (earlier) earlier.until = Math.min(earlier.until, start);
    // A fan-out that is tried again keeps the branches that went well.
    if (isRepeat) attempt.items = before.items;
    else this.endRound(nodeId, start);
    if (owner !== undefined) {
      if (!this.rounds.get(owner)?.push(attempt)) this.rounds.set(owner, [attempt]);
      const around = this.latest.get(owner);
      if (around) around.items = items;
    }
    if (link && lane === "" && (this.strays.has(before!.step) || this.strays.has(step.id)))
      this.strayLink(before!.step, step.id);
    this.attempts.push(attempt);
    this.byId.set(id, attempt);
    this.latest.set(nodeId, attempt);
    this.lanes.set(lane, attempt);
  }

  private endRound(fanOut: string, position: number): void {
    const round = this.rounds.get(fanOut) ?? [];
    this.rounds.delete(fanOut);
    for (const attempt of round) {
      attempt.until = Math.min(attempt.until, position);
      this.endRound(attempt.nodeId, position);
    }
  }

  private stray(id: string): Location {
    if (!this.strays.has(id)) {
      this.strays.set(id, { id, name: id, kind: "step" });
      if (this.strays.size <= MAX_DRAWN_STEPS + 1)
        this.plan = { ...this.plan, steps: [...this.plan.steps, this.strays.get(id)!] };
    }
    return { step: this.strays.get(id)!, plan: this.given, lane: "" };
  }

  private strayLink(from: string, to: string): void {
    if (this.strayLinks.has(linkKey(from, to)) || this.strays.size > MAX_DRAWN_STEPS) return;
    this.strayLinks.add(linkKey(from, to));
    this.plan = { ...this.plan, links: [...this.plan.links, { from, to }] };
  }
}

/** For an attempt that has begun by then. One that is open while the run stands still is held by whatever stopped it. */
export function statusOf(attempt: Attempt, { position, status, waitingOn }: RunState): Status {
  if (attempt.end > position) return status === "completed" ? "interrupted" : status;
  const isAsking = status === "waiting" && waitingOn === attempt.nodeId && attempt.until > position;
  return isAsking ? "waiting" : attempt.outcome!;
}
