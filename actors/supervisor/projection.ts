import { isEnd, type LogRecord } from "../../model/events.ts";
import { sessionKey } from "../../model/homes.ts";
import type { SessionState } from "../../model/session.ts";
import type { SessionIndex } from "../../transport/bus/session-index.ts";

/** Readers fold the rest of the log themselves, so a summary may lag; this bounds how much they have to read. */
const SUMMARY_DELAY_MS = 25;
/** A summary is the costliest write of a turn, so while the supervisor is busy, a run of short turns shares one. */
const SUMMARY_EVERY_MS = 400;
const BUSY_SHARE = 0.3;
const LONGEST_TAIL_BYTES = 256 * 1024;

/** Keeps the index in step with one session's log. A summary is never saved ahead of the turns that it covers. */
export class Projection {
  private readonly index: SessionIndex;
  private readonly onError: (error: unknown) => void;
  private turns: Promise<unknown> = Promise.resolve();
  private summary: Promise<void> = Promise.resolve();
  private unsaved?: SessionState;
  private timer?: NodeJS.Timeout;
  private saved = { at: -Infinity, bytes: 0 };
  private disposed = false;

  constructor(index: SessionIndex, onError: (error: unknown) => void) {
    this.index = index;
    this.onError = onError;
  }

  indexTurns(record: LogRecord, { lastTurn, spec }: SessionState): void {
    const ends = record.events.filter(isEnd);
    if (ends.length === 0) return;
    // A command, or a turn that was withdrawn from the queue, has nothing but its end.
    const start = (requestId: string) => (lastTurn?.requestId === requestId ? lastTurn.firstSeq : record.firstSeq);
    const saves = ends.map(({ requestId, outcome }) =>
      this.index.saveTurn(sessionKey(spec), requestId, start(outcome.steeredInto ?? requestId)),
    );
    this.turns = Promise.all([this.turns, ...saves]).then(() => undefined);
    this.turns.catch(this.onError);
  }

  async turnsIndexed(): Promise<void> {
    await this.turns;
  }

  update(state: SessionState): void {
    if (this.disposed) return;
    this.unsaved = state;
    this.timer ??= this.saveSoon();
  }

  private saveSoon(): NodeJS.Timeout {
    const before = performance.eventLoopUtilization();
    return setTimeout(() => {
      const mayWait =
        performance.eventLoopUtilization(before).utilization > BUSY_SHARE &&
        performance.now() - this.saved.at < SUMMARY_EVERY_MS &&
        this.unsaved!.bytes - this.saved.bytes <= LONGEST_TAIL_BYTES;
      if (mayWait) this.timer = this.saveSoon();
      else this.flush().catch(this.onError);
    }, SUMMARY_DELAY_MS);
  }

  flush(): Promise<void> {
    const { unsaved, turns } = this;
    clearTimeout(this.timer);
    this.timer = this.unsaved = undefined;
    if (unsaved) this.saved = { at: performance.now(), bytes: unsaved.bytes };
    if (unsaved) this.summary = Promise.all([this.summary, turns]).then(() => this.index.saveSummary(unsaved));
    return this.summary;
  }

  dispose(): void {
    this.disposed = true;
    clearTimeout(this.timer);
  }
}
