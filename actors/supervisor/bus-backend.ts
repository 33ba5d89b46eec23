import { type Entry, isWork, type Job, type WorkEntry, workEntry } from "../../model/commands.ts";
import { runtimeError } from "../../model/errors.ts";
import { isEnd, type LogEvent, type LogRecord } from "../../model/events.ts";
import { isPool, sessionKey, type SessionRef } from "../../model/homes.ts";
import { type SessionSpec, type SessionState, unknownSession } from "../../model/session.ts";
import { Inbox, type InboxEntry } from "../../transport/bus/inbox.ts";
import { LogWriter } from "../../transport/bus/log.ts";
import { SessionIndex } from "../../transport/bus/session-index.ts";
import { randomId } from "../../transport/system/random.ts";
import { ignoreRejection } from "../batcher.ts";
import type { SessionBackend } from "../owner.ts";
import { Projection } from "./projection.ts";
import type { Site } from "./site.ts";

export interface BusBackendOptions {
  site: Site;
  session: SessionRef;
  sealKey: string;
  onStoreFull(): void;
  onCommit?(before: SessionState, record: LogRecord): void;
}

const REMEMBERED_ENDS = 256;

/** One owner's hold on a session's inbox and log on the bus. */
export class BusBackend implements SessionBackend {
  readonly lingerMs = 4;
  private readonly options: BusBackendOptions;
  private readonly key: string;
  private readonly inbox: Inbox;
  private readonly index: SessionIndex;
  private readonly projection: Projection;
  private readonly disposal = new AbortController();
  /** The requests that have been delivered and not yet removed. */
  private readonly pending = new Map<string, { seq: number; hasBody: boolean; entry?: InboxEntry }>();
  /** The requests that have ended after record `knownFrom`, each with its record. */
  private readonly ended = new Map<string, number>();
  private knownFrom = Infinity;
  private writer?: LogWriter;
  private listener?: { deliver(entries: Entry[]): void; onError(error: unknown): void };
  private cursor = 0;
  private reading = false;
  /** The newest entry that a wake has told of since the last read, or 0. One that names none means reading to the end. */
  private hinted = 0;

  constructor(options: BusBackendOptions) {
    this.options = options;
    this.key = sessionKey(options.session);
    this.inbox = new Inbox(options.site.bus, options.session, options.sealKey);
    this.index = new SessionIndex(options.site.bus);
    this.projection = new Projection(this.index, (error) => this.listener?.onError(error));
  }

  async open(): Promise<SessionState | undefined> {
    const [{ site, session, onStoreFull }, key] = [this.options, this.key];
    const rivals = isPool(session.home) ? site.rivals : undefined;
    await rivals?.announce(key);
    const summary = (await this.index.summary(key)) ?? unknownSession(session.id, session.home);
    // The last owner may have gone between storing a turn's end and indexing it.
    const { state, position } = await this.index.catchUp(summary, (...args) => this.projection.indexTurns(...args));
    if (await rivals?.isHeld(key, state)) return undefined;
    const { boot, name: host } = site.owner;
    const [writerId, { signal }] = [`${boot}.${randomId(4)}`, this.disposal];
    this.writer = new LogWriter({ bus: site.bus, key, host, writerId, after: position, signal, onStoreFull });
    this.knownFrom = state.seq;
    return state;
  }

  write(events: LogEvent[]): Promise<LogRecord> {
    return this.writer!.append(events);
  }

  onCommit(before: SessionState, record: LogRecord, after: SessionState): void {
    this.projection.indexTurns(record, after);
    this.projection.update(after);
    for (const event of record.events) if (isEnd(event)) this.ended.set(event.requestId, record.seq);
    for (const [requestId, seq] of this.ended) {
      if (this.ended.size <= REMEMBERED_ENDS) break;
      this.ended.delete(requestId);
      this.knownFrom = seq;
    }
    this.options.onCommit?.(before, record);
  }

  flush(): Promise<void> {
    return this.projection.flush();
  }

  listen(deliver: (entries: Entry[]) => void, onError: (error: unknown) => void): () => void {
    this.listener = { deliver, onError };
    this.wake();
    return () => (this.listener = undefined);
  }

  wake(upTo = Infinity): void {
    this.hinted = Math.max(this.hinted, upTo);
    if (!this.reading) this.readInbox().catch((error) => this.listener?.onError(error));
  }

  async load({ requestId }: WorkEntry, spec: SessionSpec): Promise<Job> {
    const held = this.pending.get(requestId)!;
    const entry = held.entry ?? (await this.inbox.next(held.seq - 1));
    held.entry = undefined;
    if (entry?.seq !== held.seq)
      throw runtimeError("ENTRY_MISSING", "The request is no longer in the inbox.", "Send it again.");
    const work = await this.inbox.openWork(entry);
    return { ...(work.caller ? work : await this.options.site.admit(work, spec)), requestId } as Job;
  }

  async remove(requestId: string): Promise<void> {
    // Until the turn is indexed, its entry is what keeps a repeat from being taken for new.
    await this.projection.turnsIndexed();
    const held = this.pending.get(requestId);
    if (!held) return;
    if (held.hasBody) await this.inbox.removeBody(requestId);
    await this.inbox.remove(held.seq);
    this.pending.delete(requestId);
  }

  dispose(): void {
    this.disposal.abort();
    this.projection.dispose();
  }

  /** Reads to the end before delivering, so that no prompt starts ahead of a cancel that is already waiting. */
  private async readInbox(): Promise<void> {
    this.reading = true;
    while (this.hinted > 0 && this.listener) {
      const upTo = this.hinted;
      this.hinted = 0;
      if (this.cursor >= upTo) continue;
      if (this.cursor === 0) await this.projection.turnsIndexed();
      const pages: Promise<(Entry | undefined)[]>[] = [];
      for await (const page of this.inbox.read(this.cursor)) {
        this.cursor = page.at(-1)!.seq;
        // A page is looked up in the index while the next is read.
        await pages.at(-1);
        pages.push(Promise.all(page.map((stored) => this.admit(stored))));
        pages.at(-1)!.catch(ignoreRejection);
        if (this.cursor >= Math.max(upTo, this.hinted)) break;
      }
      const entries = (await Promise.all(pages)).flat();
      this.listener?.deliver(entries.filter((entry) => entry !== undefined));
    }
    this.reading = false;
  }

  /** Drops a repeat: a client's second try, or a request whose end was stored just before a crash. */
  private async admit(stored: InboxEntry): Promise<Entry | undefined> {
    const { requestId, seq, command, at } = stored;
    if (this.pending.has(requestId)) return void (await this.inbox.remove(seq));
    // Only the head of the queue is kept in memory.
    this.pending.set(requestId, { seq, hasBody: !command, entry: this.pending.size < 2 ? stored : undefined });
    if (await this.hasEnded(stored)) return void (await this.remove(requestId));
    return isWork(stored)
      ? workEntry(requestId, stored, this.options.site.now() - at)
      : ({ ...command, requestId } as Entry);
  }

  private async hasEnded({ requestId, seen = -1 }: InboxEntry): Promise<boolean> {
    if (this.ended.has(requestId)) return true;
    return seen < this.knownFrom && (await this.index.turn(this.key, requestId)) !== undefined;
  }
}
