import type { Answer, Job } from "../model/commands.ts";
import type { PermissionTally } from "../model/outcome.ts";
import { TurnTracker } from "../model/turn-tracker.ts";
import { isRunning } from "../transport/system/process-table.ts";

/** For a turn that gave no text or left a tool call open. Real agents' stragglers come within 60 ms. */
const SETTLE_MS = 100;
const ASKER_CHECK_MS = 250;

/** One job while it runs on an agent. */
export class Turn {
  readonly job: Job;
  readonly tracker = new TurnTracker();
  readonly tally: PermissionTally = { requested: 0, approved: 0, denied: 0, unanswerable: 0 };
  /** `over`: whatever the agent says from here on is out of turn. */
  phase: "preparing" | "prompted" | "over" = "preparing";
  cancelled = false;
  private readonly questions = new Map<string, (answer?: Answer) => void>();

  constructor(job: Job) {
    this.job = job;
  }

  get settleMs(): number {
    if (this.phase === "over") return 0;
    return Math.max(this.job.options.settleMs ?? 0, this.tracker.looksUnfinished ? SETTLE_MS : 0);
  }

  /** Gives nothing if the caller declines to decide, or has gone: it must not hold up the queue for good. */
  awaitAnswer(questionId: string): Promise<Answer | undefined> {
    return new Promise((resolve) => {
      const { asker } = this.job.options.permissions;
      const timer = setInterval(() => asker && !isRunning(asker) && this.answer(questionId), ASKER_CHECK_MS);
      this.questions.set(questionId, (answer) => {
        clearInterval(timer);
        resolve(answer);
      });
    });
  }

  answer(questionId: string, answer?: Answer): boolean {
    this.questions.get(questionId)?.(answer);
    return this.questions.delete(questionId);
  }

  withdrawQuestions(): void {
    for (const id of this.questions.keys()) this.answer(id, "cancel");
  }
}
