import { setTimeout as sleep } from "node:timers/promises";
import { runtimeError } from "../../model/errors.ts";
import type { LogEvent, LogRecord } from "../../model/events.ts";
import { API_ERRORS, type Bus, isApiError } from "./bus.ts";
import { decode, encode, isOurs, MAX_PAYLOAD_BYTES } from "./codec.ts";
import { nextMessage, scan, type StoredMessage } from "./scan.ts";
import { STREAMS, subjects } from "./subjects.ts";

/** A whole record, or one piece of the encoding of a record that is too large for a message. */
type LogMessage =
  | { write: string; at: number; host?: string; events: LogEvent[] }
  | { write: string; part: number; parts: number; first?: number; bytes: Uint8Array };

const STORE_FULL_PAUSE_MS = 1000;
/** A cluster refuses a write while another to its subject is still being agreed on. */
const UNSETTLED_TRIES = 50;
const UNSETTLED_PAUSE_MS = 100;

/** Reads a session's log forwards, joining the pieces of large records. */
export class LogReader {
  /** The sequence of the last message taken. */
  position: number;
  /** The sequence of the last whole record. Another reader can start after it. */
  lastRecord: number;
  private readonly bus: Bus;
  private readonly subject: string;
  private pieces: Uint8Array[] = [];
  private firstSeq = 0;

  constructor(bus: Bus, key: string, after: number) {
    this.bus = bus;
    this.subject = subjects.log(key);
    this.position = this.lastRecord = after;
  }

  async *toEnd(): AsyncGenerator<LogRecord> {
    for await (const page of scan(this.bus, STREAMS.log, this.subject, this.position)) yield* this.take(page);
  }

  async next(): Promise<LogRecord | undefined> {
    for await (const record of this.toEnd()) return record;
    return undefined;
  }

  /** Pieces that a dying writer left unfinished are passed over: that record was never acknowledged. */
  *take(page: StoredMessage[]): Generator<LogRecord> {
    for (const stored of page) {
      const seq = (this.position = stored.seq);
      let { data } = stored;
      if (!isOurs(data)) continue;
      let message = decode<LogMessage>(data);
      if (!("part" in message) || message.part === 0) [this.pieces, this.firstSeq] = [[], seq];
      if ("part" in message) {
        if (this.pieces.push(message.bytes) < message.parts) continue;
        data = Buffer.concat(this.pieces.splice(0));
        message = decode<LogMessage>(data);
      }
      this.lastRecord = seq;
      if ("events" in message) yield toRecord(message, seq, this.firstSeq, data);
    }
  }
}

function toRecord(
  { at, host, events }: Extract<LogMessage, { events: unknown }>,
  seq: number,
  firstSeq: number,
  data: Uint8Array,
): LogRecord {
  return { seq, firstSeq, at, host, bytes: data.length, events };
}

/** The record that this message is, or is the last piece of. */
export async function recordEndingWith(
  bus: Bus,
  key: string,
  { seq, data }: StoredMessage,
): Promise<LogRecord | undefined> {
  if (!isOurs(data)) return undefined;
  const message = decode<LogMessage>(data);
  if ("events" in message) return toRecord(message, seq, seq, data);
  if (message.part !== message.parts - 1) return undefined;
  // Pieces from release 0.1 do not say where their record begins.
  for await (const record of new LogReader(bus, key, (message.first ?? 1) - 1).toEnd())
    if (record.seq >= seq) return record.seq === seq ? record : undefined;
  return undefined;
}

export interface LogWriterOptions {
  bus: Bus;
  key: string;
  /** The writer's host, by name. */
  host?: string;
  /** Unique to this writer. */
  writerId: string;
  /** The sequence of the last message in the log, or 0. */
  after: number;
  signal: AbortSignal;
  onStoreFull(): void;
}

/** Appends to a session's log. Each write expects the one before, so once another writer has appended, none succeeds. */
export class LogWriter {
  private readonly options: LogWriterOptions;
  private readonly subject: string;
  private last: number;
  private writes = 0;

  constructor(options: LogWriterOptions) {
    this.options = options;
    this.subject = subjects.log(options.key);
    this.last = options.after;
  }

  /** One call at a time. */
  async append(events: LogEvent[], at = Date.now()): Promise<LogRecord> {
    const write = this.nextWriteId();
    const { host } = this.options;
    const whole = encode({ write, at, host, events });
    const parts = Math.ceil(whole.length / MAX_PAYLOAD_BYTES);
    let firstSeq: number | undefined;
    for (let part = 0; part < parts; part++) {
      const id = parts === 1 ? write : this.nextWriteId();
      const bytes = whole.subarray(part * MAX_PAYLOAD_BYTES, (part + 1) * MAX_PAYLOAD_BYTES);
      this.last = await this.store(
        id,
        parts === 1 ? whole : encode({ write: id, part, parts, first: firstSeq, bytes }),
      );
      firstSeq ??= this.last;
    }
    return { seq: this.last, firstSeq: firstSeq!, at, host, bytes: whole.length, events };
  }

  private nextWriteId(): string {
    return `${this.options.writerId}.${++this.writes}`;
  }

  private async store(write: string, payload: Uint8Array): Promise<number> {
    const { bus, signal, onStoreFull } = this.options;
    for (let unsettled = 0; ;) {
      const expect = { lastSubjectSequence: this.last };
      try {
        // Resending is safe: if the first try was stored, the fence refuses the second.
        const ack = await bus.retry(async ({ js }) =>
          signal.aborted ? undefined : js.publish(this.subject, payload, { expect }),
        );
        if (!ack) throw signal.reason;
        return ack.seq;
      } catch (error) {
        if (isApiError(error, API_ERRORS.storeFailed)) {
          onStoreFull();
          await sleep(STORE_FULL_PAUSE_MS, undefined, { signal });
          continue;
        }
        if (!isApiError(error, API_ERRORS.wrongLastSequence)) throw error;
      }
      // A refusal does not say whose write came first: ours, with its acknowledgement lost, or a successor's.
      const next = await nextMessage(bus, STREAMS.log, this.subject, this.last);
      if (!next && ++unsettled < UNSETTLED_TRIES) await sleep(UNSETTLED_PAUSE_MS, undefined, { signal });
      else if (next && !isOurs(next.data)) this.last = next.seq;
      else if (next && decode<LogMessage>(next.data).write === write) return next.seq;
      else throw runtimeError("OWNER_FENCED", "Another owner has claimed this session's log.");
    }
  }
}

/** Removes a session's log, but for its last `keep` messages. */
export async function purgeLog(bus: Bus, key: string, keep: 0 | 1): Promise<void> {
  const filter = subjects.log(key);
  await bus.retry(({ manager }) => manager.streams.purge(STREAMS.log, keep ? { filter, keep } : { filter }));
}
