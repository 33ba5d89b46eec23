import type { Job } from "../model/commands.ts";
import type { Meter } from "../model/meter.ts";
import { TurnTracker } from "../model/turn-tracker.ts";
import type { Gate } from "./gate.ts";

/** For a turn that gave no text or left a tool call open. Real agents' stragglers come within 60 ms. */
const SETTLE_MS = 100;

/** One job while it runs on an agent. */
export class Turn {
  readonly job: Job;
  readonly gate: Gate;
  readonly tracker = new TurnTracker();
  /** `over`: whatever the agent says from here on is out of turn. */
  phase: "preparing" | "prompted" | "over" = "preparing";
  attempts = 0;
  takesSteering = false;
  /** Resolves once it is known which prompts have joined it. */
  steering?: Promise<unknown>;
  meter?: Meter;
  /** A budget needs the turn's cost, which may follow the answer. */
  awaitsCost = false;

  constructor(job: Job, gate: Gate) {
    this.job = job;
    this.gate = gate;
  }

  get settleMs(): number {
    if (this.phase === "over") return 0;
    return Math.max(this.job.options.settleMs ?? 0, this.tracker.looksUnfinished || this.awaitsCost ? SETTLE_MS : 0);
  }
}
