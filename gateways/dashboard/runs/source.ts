import { EventEmitter, once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { Recording } from "../../../model/dashboard/runs/recording.ts";
import { failureOf } from "../../../model/errors.ts";

const PACE_MS = 50;

/**
 * Keeps a recording current until `signal` aborts. It calls `tell` once it has read what there is, and after each change.
 * A new recording takes the place of the one before.
 */
export type Recorder = (tell: (recording: Recording) => void, signal: AbortSignal) => Promise<void>;

/** One run, read once for however many views of it are open, and only while there are any. */
export class Source {
  private readonly news = new EventEmitter().setMaxListeners(0);
  private readonly unused = new AbortController();
  private readonly onOver: () => void;
  private recording?: Recording;
  private failure?: { error: unknown };
  private version = 0;
  private readers = 0;

  /** After `onOver` it takes no new readers. */
  constructor(record: Recorder, onOver: () => void) {
    this.onOver = onOver;
    record((recording) => this.tell(recording), this.unused.signal).catch((error) => {
      const { message, hint = "" } = failureOf(error);
      // What has been read stays on the page.
      if (this.recording)
        this.recording.report("source", `${message} ${hint} Reload the page to follow the run again.`);
      else this.failure = { error };
      this.tell(this.recording);
      this.close();
    });
  }

  /** Gives the recording now, and again after each change. */
  async *changes(signal: AbortSignal): AsyncGenerator<Recording> {
    this.readers++;
    try {
      for (let seen = 0; ; await sleep(PACE_MS, undefined, { signal })) {
        if (seen === this.version) await once(this.news, "change", { signal });
        if (this.failure) throw this.failure.error;
        seen = this.version;
        yield this.recording!;
      }
    } finally {
      if (--this.readers === 0) this.close();
    }
  }

  private tell(recording: Recording | undefined): void {
    this.recording = recording;
    this.version++;
    this.news.emit("change");
  }

  private close(): void {
    if (!this.unused.signal.aborted) this.onOver();
    this.unused.abort();
  }
}
