import type { LogEvent, LogRecord } from "../model/events.ts";
import { MIB } from "../model/limits.ts";
import { foldRecord, type SessionState } from "../model/session.ts";
import { sizeOf } from "../model/wire.ts";

export interface JournalOptions {
  state: SessionState;
  /** How long events that nobody waits on are held, to share a write with what follows. Each write is an fsync. */
  lingerMs?: number;
  write(events: LogEvent[]): Promise<LogRecord>;
  onCommit(before: SessionState, record: LogRecord, after: SessionState): void;
}

/** Small enough that a record of mostly ASCII fits one bus message. */
const RECORD_CHARS = 0.75 * MIB;
const OWN_LINGERS = 12;
const EVENT_OVERHEAD_CHARS = 200;
const CONGESTED_CHARS = 4 * MIB;

/** Writes a session's events in order. One write is in flight, and what arrives meanwhile shares the next. */
export class Journal {
  /** The fold of everything stored so far. */
  state: SessionState;
  /** Rejects when a write fails. Nothing is written after that. */
  readonly broken: Promise<never>;
  private readonly options: JournalOptions;
  private readonly batches: { events: LogEvent[]; chars: number }[] = [];
  private lastStored: Promise<void> = Promise.resolve();
  /** Ends the newest batch's wait for more events. */
  private hurry?: () => void;
  private lingering?: { until: number; timer: NodeJS.Timeout };
  private waitingChars = 0;
  private break!: (error: unknown) => void;

  constructor(options: JournalOptions) {
    this.options = options;
    this.state = options.state;
    this.broken = new Promise((_, reject) => (this.break = reject));
    this.broken.catch(ignoreRejection);
  }

  /** The producer should pause until `commit` resolves. */
  get congested(): boolean {
    return this.waitingChars > CONGESTED_CHARS;
  }

  append(event: LogEvent): void {
    const chars = EVENT_OVERHEAD_CHARS + (event.type === "wire" ? sizeOf(event) : 0);
    let batch = this.batches.at(-1);
    if (!batch || batch.chars + chars > RECORD_CHARS) {
      this.batches.push((batch = { events: [], chars: 0 }));
      this.hurry?.();
      const due = new Promise<void>((resolve) => (this.hurry = () => resolve(this.stopLingering())));
      this.lastStored = this.lastStored.then(() => due).then(() => this.writeNext());
      this.lastStored.catch(this.break);
    }
    this.linger(event);
    batch.events.push(event);
    batch.chars += chars;
    this.waitingChars += chars;
  }

  /** Resolves once these events, and all before them, are stored. */
  commit(...events: LogEvent[]): Promise<void> {
    for (const event of events) this.append(event);
    this.hurry?.();
    return this.lastStored;
  }

  /** What we say to the agent is usually answered at once, and so can wait longer for a write to share. */
  private linger(event: LogEvent): void {
    const ms = (this.options.lingerMs ?? 0) * (event.type === "wire" && event.from === "client" ? OWN_LINGERS : 1);
    const until = performance.now() + ms;
    if (this.lingering && this.lingering.until <= until) return;
    this.stopLingering();
    this.lingering = { until, timer: setTimeout(this.hurry!, ms) };
  }

  private stopLingering(): void {
    clearTimeout(this.lingering?.timer);
    this.lingering = undefined;
  }

  private async writeNext(): Promise<void> {
    const { events, chars } = this.batches.shift()!;
    const record = await this.options.write(events);
    const before = this.state;
    this.state = foldRecord(before, record);
    this.waitingChars -= chars;
    this.options.onCommit(before, record, this.state);
  }
}

/** For a promise whose failure reaches its owner by another way. */
export function ignoreRejection(): void {}
