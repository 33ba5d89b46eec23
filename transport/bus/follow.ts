import type { LogRecord } from "../../model/events.ts";
import { MIB } from "../../model/limits.ts";
import type { Bus } from "./bus.ts";
import { LogReader } from "./log.ts";
import type { StoredMessage } from "./scan.ts";
import { subjects } from "./subjects.ts";

/** A reader that falls further behind than this drops its live copies and pulls from the log instead. */
const BACKLOG_BYTES = 16 * MIB;
const QUIET_CHECK_MS = 2000;

export interface FollowOptions {
  /** The records that matter are all still to be written, so the log is read only to fill a gap. */
  live?: boolean;
  /** Runs when nothing has arrived for a while. */
  onQuiet?(): Promise<void>;
}

/** A session's log from a given point on, with no gap and no repeat. It subscribes as soon as it is made. */
export class LogFollower implements AsyncIterable<LogRecord> {
  private readonly reader: LogReader;
  private readonly options: FollowOptions;
  private readonly unsubscribe: () => void;
  private backlog: (StoredMessage & { previous: number })[] = [];
  private backlogBytes = 0;
  private behind: boolean;
  private closed = false;
  private wake?: () => void;

  constructor(bus: Bus, sessionId: string, after: number, options: FollowOptions = {}) {
    this.reader = new LogReader(bus, sessionId, after);
    this.options = options;
    this.behind = !options.live;
    this.unsubscribe = bus.subscribe({
      subject: subjects.events(sessionId),
      onGap: () => {
        this.behind = true;
        this.wake?.();
      },
      onMessage: ({ data, headers }) => {
        const [seq, previous] = ["Nats-Sequence", "Nats-Last-Sequence"].map((name) => Number(headers?.get(name)));
        this.backlog.push({ seq: seq!, previous: previous!, data });
        this.backlogBytes += data.length;
        if (this.backlogBytes > BACKLOG_BYTES) this.fallBehind();
        this.wake?.();
      },
    });
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<LogRecord> {
    try {
      while (!this.closed) {
        if (this.backlog.length > 0) yield* this.drainBacklog();
        else if (this.behind) {
          this.behind = false;
          yield* this.reader.toEnd();
        } else await this.waitForNews();
      }
    } finally {
      this.close();
    }
  }

  get lastRecord(): number {
    return this.reader.lastRecord;
  }

  close(): void {
    this.closed = true;
    this.unsubscribe();
    this.wake?.();
  }

  private *drainBacklog(): Generator<LogRecord> {
    this.backlogBytes = 0;
    for (const message of this.backlog.splice(0)) {
      if (message.seq <= this.reader.position) continue;
      if (!(message.previous <= this.reader.position)) return this.fallBehind();
      const record = this.reader.take(message);
      if (record) yield record;
    }
  }

  private async waitForNews(): Promise<void> {
    let timer: NodeJS.Timeout | undefined;
    const quiet = await new Promise<boolean>((resolve) => {
      this.wake = () => resolve(false);
      timer = setTimeout(resolve, QUIET_CHECK_MS, true);
    });
    clearTimeout(timer);
    if (!quiet) return;
    await this.options.onQuiet?.();
    // A lost last message leaves no gap to notice.
    this.behind = true;
  }

  private fallBehind(): void {
    this.behind = true;
    this.backlog = [];
    this.backlogBytes = 0;
  }
}
