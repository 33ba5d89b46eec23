import { createHash } from "node:crypto";
import type { LogRecord } from "../../model/events.ts";
import { sessionKey, sessionOfKey } from "../../model/homes.ts";
import { foldRecord, type Scope, type SessionState } from "../../model/session.ts";
import { API_ERRORS, type Bus, isApiError } from "./bus.ts";
import { decode, encode, isOurs } from "./codec.ts";
import { LogReader } from "./log.ts";
import { scan } from "./scan.ts";
import { STREAMS, subjects } from "./subjects.ts";

/** Decoding a whole page would hold up a server that reads them for a fifth of a second. */
const SUMMARIES_AT_ONCE = 250;

export interface ScopeEntry {
  sessionId: string;
  revision: number;
}

const summaryKey = (key: string) => `session.${key}`;
const turnKey = (key: string, requestId: string) => `turn.${key}.${requestId}`;
function scopeKey({ home, agent, cwd, name }: Scope): string {
  const hash = createHash("sha256").update(JSON.stringify([home, agent, cwd, name ?? null]));
  return `scope.${sessionKey({ home, id: hash.digest("hex").slice(0, 32) })}`;
}

const keyIn = (summarySubject: string) => summarySubject.slice(subjects.index(summaryKey("")).length);

/** A member may write any value under its own keys, so the key, and not the value, says which session it is. */
const storedAs = (key: string, state: SessionState): SessionState =>
  sessionKey(state.spec) === key ? state : { ...state, spec: { ...state.spec, ...sessionOfKey(key) } };

/** Finds things without reading logs: a scope's session, a session's summary, and where an ended turn begins. */
export class SessionIndex {
  private readonly bus: Bus;

  constructor(bus: Bus) {
    this.bus = bus;
  }

  async scope(scope: Scope): Promise<ScopeEntry | undefined> {
    const entry = await this.get<{ sessionId: string }>(scopeKey(scope));
    return entry && { sessionId: entry.value.sessionId, revision: entry.revision };
  }

  /** Points the scope at a session, unless it has changed since `seen`. Says whether it now points there. */
  async moveScope(scope: Scope, sessionId: string, seen: ScopeEntry | undefined): Promise<boolean> {
    try {
      await this.bus.retry(({ index }) =>
        index.put(scopeKey(scope), encode({ sessionId }), { previousSeq: seen?.revision ?? 0 }),
      );
      return true;
    } catch (error) {
      if (!isApiError(error, API_ERRORS.wrongLastSequence)) throw error;
      // The change may be our own, from a try whose answer was lost.
      return (await this.scope(scope))?.sessionId === sessionId;
    }
  }

  /** May lag behind the log while the session has an owner. */
  async summary(key: string): Promise<SessionState | undefined> {
    const entry = await this.get<SessionState>(summaryKey(key));
    return entry && storedAs(key, entry.value);
  }

  /** The key of a farm's session whose home is not known. */
  async farmKeyOf(sessionId: string): Promise<string | undefined> {
    const query = { last_by_subj: subjects.index(summaryKey(`*.*.${sessionId}`)) };
    const found = await this.bus.retry(({ manager }) => manager.streams.getMessage(STREAMS.index, query));
    return found && isOurs(found.data) ? keyIn(found.subject) : undefined;
  }

  /** The summary, brought up to date from the log. */
  async state(key: string): Promise<SessionState | undefined> {
    const summary = await this.summary(key);
    return summary && (await this.catchUp(summary)).state;
  }

  async catchUp(state: SessionState, onRecord?: (record: LogRecord, after: SessionState) => void) {
    const key = sessionKey(state.spec);
    const reader = new LogReader(this.bus, key, state.seq);
    for await (const record of reader.toEnd()) {
      state = storedAs(key, foldRecord(state, record));
      onRecord?.(record, state);
    }
    return { state, position: reader.position };
  }

  async *summaries(): AsyncGenerator<SessionState[]> {
    // A summary that is saved during the scan moves to the end of the stream, and is met again.
    const seen = new Set<string>();
    for await (const page of scan(this.bus, STREAMS.index, subjects.index(summaryKey(">")))) {
      const ours = page.filter(({ subject, data }) => isOurs(data) && !seen.has(subject) && seen.add(subject));
      while (ours.length > 0)
        yield ours.splice(0, SUMMARIES_AT_ONCE).map(({ subject, data }) => storedAs(keyIn(subject), decode(data)));
    }
  }

  saveSummary(state: SessionState): Promise<void> {
    return this.put(summaryKey(sessionKey(state.spec)), state);
  }

  /** Where an ended turn begins in the log. */
  async turn(key: string, requestId: string): Promise<number | undefined> {
    return (await this.get<{ firstSeq: number }>(turnKey(key, requestId)))?.value.firstSeq;
  }

  saveTurn(key: string, requestId: string, firstSeq: number): Promise<void> {
    return this.put(turnKey(key, requestId), { firstSeq });
  }

  /** Removes the summary and the turns. A scope that still points here then reads as empty. */
  async forget(key: string): Promise<void> {
    const filter = subjects.index(turnKey(key, "*"));
    await this.bus.retry(({ manager }) => manager.streams.purge(STREAMS.index, { filter }));
    // A marker stays, since a server that was killed brings an overwritten value back if no later one hides it.
    await this.bus.retry(({ index }) => index.delete(summaryKey(key)));
  }

  private async get<T>(key: string): Promise<{ value: T; revision: number } | undefined> {
    const entry = await this.bus.retry(({ index }) => index.get(key));
    return entry && isOurs(entry.value) ? { value: decode<T>(entry.value), revision: entry.revision } : undefined;
  }

  private async put(key: string, value: object): Promise<void> {
    await this.bus.retry(({ index }) => index.put(key, encode(value)));
  }
}
