import { MIB } from "../model/limits.ts";

export interface BatcherOptions<Event> {
  write(events: Event[]): Promise<unknown>;
  /** How long an event that nobody waits on is held, to share a write with what follows. Each write is an fsync. */
  lingerMs(event: Event): number;
  /** In characters, roughly. */
  sizeOf(event: Event): number;
}

/** Small enough that a record of mostly ASCII fits one bus message. */
const RECORD_CHARS = 0.75 * MIB;
const EVENT_OVERHEAD_CHARS = 200;
const CONGESTED_CHARS = 4 * MIB;

/** Writes events in order. One write is in flight, and what arrives meanwhile shares the next. */
export class Batcher<Event> {
  /** Rejects when a write fails. Nothing is written after that. */
  readonly broken: Promise<never>;
  private readonly options: BatcherOptions<Event>;
  private readonly batches: { events: Event[]; chars: number }[] = [];
  private lastStored: Promise<void> = Promise.resolve();
  /** Ends the newest batch's wait for more events. */
  private hurry?: () => void;
  private lingering?: { until: number; timer: NodeJS.Timeout };
  private waitingChars = 0;
  private break!: (error: unknown) => void;

  constructor(options: BatcherOptions<Event>) {
    this.options = options;
    this.broken = new Promise((_, reject) => (this.break = reject));
    this.broken.catch(ignoreRejection);
  }

  /** The producer should pause until `commit` resolves. */
  get congested(): boolean {
    return this.waitingChars > CONGESTED_CHARS;
  }

  append(event: Event): void {
    const chars = EVENT_OVERHEAD_CHARS + this.options.sizeOf(event);
    let batch = this.batches.at(-1);
    if (!batch || batch.chars + chars > RECORD_CHARS) {
      this.batches.push((batch = { events: [], chars: 0 }));
      this.hurry?.();
      const due = new Promise<void>((resolve) => (this.hurry = () => resolve(this.stopLingering())));
      this.lastStored = this.lastStored.then(() => due).then(() => this.writeNext());
      this.lastStored.catch(this.break);
    }
    this.linger(this.options.lingerMs(event));
    batch.events.push(event);
    batch.chars += chars;
    this.waitingChars += chars;
  }

  /** Resolves once these events, and all before them, are stored. */
  commit(...events: Event[]): Promise<void> {
    for (const event of events) this.append(event);
    this.hurry?.();
    return this.lastStored;
  }

  private linger(ms: number): void {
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
    await this.options.write(events);
    this.waitingChars -= chars;
  }
}

/** For a promise whose failure reaches its owner by another way. */
export function ignoreRejection(): void {}
