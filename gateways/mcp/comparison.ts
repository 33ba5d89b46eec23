import { randomUUID } from "node:crypto";
import { type Failure, failureOf } from "../../model/errors.ts";
import type { WorktreeFate } from "../../model/session.ts";
import type { Grant } from "./grant.ts";
import { type Job, nextFor } from "./job.ts";
import { startOneShot } from "./prompts.ts";
import { errorOf, PAGE_CHARS, type Reply } from "./reply.ts";
import { placeOf } from "./sessions.ts";
import type { TurnJob } from "./turn-job.ts";

interface Contest {
  agents: string[];
  text: string;
  on?: string;
  parallel?: boolean;
}

interface Entrant {
  agent: string;
  job?: TurnJob;
  /** It could not be started, or followed. */
  failure?: Failure;
  fate?: WorktreeFate;
}

/** One prompt as a one-shot of each agent. What goes wrong for one is its result, and does not stop the others. */
export class Comparison implements Job {
  readonly id = `compare-${randomUUID()}`;
  readonly ended: Promise<unknown>;
  onProgress?: Job["onProgress"];
  isOver = false;
  private readonly entrants: Entrant[];
  private readonly calledOff = new AbortController();

  constructor(grant: Grant, contest: Contest) {
    grant.requireOneShots();
    for (const agent of contest.agents) placeOf(grant, { agent, on: contest.on });
    this.entrants = contest.agents.map((agent) => ({ agent }));
    this.ended = this.run(grant, contest).then(() => (this.isOver = true));
  }

  report(): Reply {
    const isCancelled = this.calledOff.signal.aborted;
    const share = Math.floor(PAGE_CHARS / this.entrants.length);
    const parts = this.entrants.map(({ agent, job, failure: fault, fate: { diff, kept } = {} }) => {
      const status = fault ? "failed" : isCancelled ? "cancelled" : "queued";
      const unstarted: Reply = { text: `[${status}]`, data: { status } };
      const { text, data, next, failure = fault } = job?.report(0, share) ?? unstarted;
      const error = failure && errorOf(failure);
      const changes = diff && { files: diff.files.length, insertions: diff.insertions, deletions: diff.deletions };
      const lines = [`## ${agent}`, text, error?.message, kept && `Its changes are in ${kept}`, next];
      return { text: lines.filter(Boolean).join("\n"), row: { agent, ...data, error, changes, worktree: kept, next } };
    });
    const status = !this.isOver ? "running" : isCancelled ? "cancelled" : "completed";
    return {
      text: parts.map(({ text }) => text).join("\n\n"),
      data: { requestId: this.id, status, results: parts.map(({ row }) => row) },
      next: nextFor(this.id, this.isOver),
    };
  }

  async cancel(): Promise<boolean> {
    if (this.isOver) return false;
    this.calledOff.abort();
    await Promise.all(this.entrants.map(({ job }) => job?.cancel()));
    return true;
  }

  release(): void {
    this.onProgress = undefined;
  }

  private async run(grant: Grant, { text, on, parallel }: Contest): Promise<void> {
    const { signal } = this.calledOff;
    const enter = async (entrant: Entrant) => {
      const { agent } = entrant;
      const onWorktree = parallel ? (fate: WorktreeFate) => (entrant.fate = fate) : undefined;
      try {
        signal.throwIfAborted();
        const { job, closed } = await startOneShot(grant, { agent, text, on }, { signal, waits: true, onWorktree });
        entrant.job = job;
        job.onProgress = (message) => this.onProgress?.(`${agent}: ${message}`);
        await Promise.all([signal.aborted && job.cancel(), job.ended, closed]);
      } catch (error) {
        if (!signal.aborted) entrant.failure = failureOf(error);
      }
    };
    if (parallel) await Promise.all(this.entrants.map(enter));
    else for (const entrant of this.entrants) await enter(entrant);
  }
}
