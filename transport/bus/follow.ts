import type { LogRecord } from "../../model/events.ts";
import { MIB } from "../../model/limits.ts";
import type { Bus } from "./bus.ts";
import { LogReader } from "./log.ts";
import { scan, type StoredMessage } from "./scan.ts";
import { STREAMS, subjects } from "./subjects.ts";

/** A reader that falls further behind than this drops its live copies and pulls from the log instead. */
const BACKLOG_BYTES = 16 * MIB;
const QUIET_CHECK_MS = 2000;

/** In place of a session's key. */
export const EVERY_SESSION = ">";

export interface FollowOptions {
  /** The records that matter are all still to be written, so the log is read only to fill a gap. */
  live?: boolean;
  /** Runs when nothing has arrived for a while. */
  onQuiet?(): Promise<void>;
}

/** The log's messages from a given point on, with no gap and no repeat. It subscribes as soon as it is made. */
export class MessageFollower implements AsyncIterable<StoredMessage[]> {
  private readonly bus: Bus;
  private readonly key: string;
  private readonly options: FollowOptions;
  private readonly unsubscribe: () => void;
  private position: number;
  private backlog: (StoredMessage & { previous: number })[] = [];
  private backlogBytes = 0;
  private behind: boolean;
  private closed = false;
  private wake?: () => void;

  constructor(bus: Bus, key: string, after: number, options: FollowOptions = {}) {
    [this.bus, this.key, this.position, this.options] = [bus, key, after, options];
    this.behind = !options.live;
    this.unsubscribe = bus.subscribe({
      subject: subjects.events(key),
      onGap: () => {
        this.behind = true;
        this.wake?.();
      },
      onMessage: ({ subject, data, headers }) => {
        const seq = Number(headers?.last("Nats-Sequence"));
        const previous = key === EVERY_SESSION ? seq - 1 : Number(headers?.last("Nats-Last-Sequence"));
        this.backlog.push({ subject, seq, previous, data });
        this.backlogBytes += data.length;
        if (this.backlogBytes > BACKLOG_BYTES) this.fallBehind();
        this.wake?.();
      },
    });
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<StoredMessage[]> {
    try {
      while (!this.closed) {
        if (this.backlog.length > 0) yield this.takeBacklog();
        else if (this.behind) yield* this.catchUp();
        else await this.waitForNews();
      }
    } finally {
      this.close();
    }
  }

  close(): void {
    this.closed = true;
    this.unsubscribe();
    this.wake?.();
  }

  private async *catchUp(): AsyncGenerator<StoredMessage[]> {
    this.behind = false;
    for await (const page of scan(this.bus, STREAMS.log, subjects.log(this.key), this.position)) {
      this.position = page.at(-1)!.seq;
      yield page;
      // Under steady writing a scan never finds the end, so it stops where the live copies begin.
      const next = this.backlog.find(({ seq }) => seq > this.position);
      if (this.closed || (next && next.previous <= this.position)) return;
    }
  }

  private takeBacklog(): StoredMessage[] {
    const taken: StoredMessage[] = [];
    for (const message of this.backlog) {
      if (message.seq <= this.position) continue;
      if (!(message.previous <= this.position)) {
        this.behind = true;
        break;
      }
      this.position = message.seq;
      taken.push(message);
    }
    [this.backlog, this.backlogBytes] = [[], 0];
    return taken;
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
    [this.backlog, this.backlogBytes] = [[], 0];
  }
}

/** One session's records, as a `MessageFollower` finds them. */
export class LogFollower implements AsyncIterable<LogRecord> {
  private readonly reader: LogReader;
  private readonly messages: MessageFollower;

  constructor(bus: Bus, key: string, after: number, options?: FollowOptions) {
    this.reader = new LogReader(bus, key, after);
    this.messages = new MessageFollower(bus, key, after, options);
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<LogRecord> {
    for await (const page of this.messages) yield* this.reader.take(page);
  }

  get lastRecord(): number {
    return this.reader.lastRecord;
  }

  close(): void {
    this.messages.close();
  }
}
