import { createHash } from "node:crypto";
import type { LogRecord } from "../../model/events.ts";
import { foldRecord, type Scope, type SessionState } from "../../model/session.ts";
import { API_ERRORS, type Bus, isApiError } from "./bus.ts";
import { decode, encode } from "./codec.ts";
import { LogReader } from "./log.ts";
import { scan } from "./scan.ts";
import { STREAMS, subjects } from "./subjects.ts";

export interface ScopeEntry {
  sessionId: string;
  revision: number;
}

const summaryKey = (sessionId: string) => `session.${sessionId}`;
const turnKey = (sessionId: string, requestId: string) => `turn.${sessionId}.${requestId}`;
const scopeKey = ({ home, agent, cwd, name }: Scope) =>
  `scope.${createHash("sha256")
    .update(JSON.stringify([home, agent, cwd, name ?? null]))
    .digest("hex")
    .slice(0, 32)}`;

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
  async summary(sessionId: string): Promise<SessionState | undefined> {
    return (await this.get<SessionState>(summaryKey(sessionId)))?.value;
  }

  /** The summary, brought up to date from the log. */
  async state(sessionId: string): Promise<SessionState | undefined> {
    const summary = await this.summary(sessionId);
    return summary && (await this.catchUp(summary)).state;
  }

  async catchUp(state: SessionState, onRecord?: (before: SessionState, record: LogRecord) => void) {
    const reader = new LogReader(this.bus, state.spec.id, state.seq);
    for await (const record of reader.toEnd()) {
      onRecord?.(state, record);
      state = foldRecord(state, record);
    }
    return { state, position: reader.position };
  }

  async *summaries(): AsyncGenerator<SessionState[]> {
    for await (const page of scan(this.bus, STREAMS.index, subjects.index(summaryKey("*")))) {
      yield page.map(({ data }) => decode<SessionState>(data));
    }
  }

  saveSummary(state: SessionState): Promise<void> {
    return this.put(summaryKey(state.spec.id), state);
  }

  /** Where an ended turn begins in the log. */
  async turn(sessionId: string, requestId: string): Promise<number | undefined> {
    return (await this.get<{ firstSeq: number }>(turnKey(sessionId, requestId)))?.value.firstSeq;
  }

  saveTurn(sessionId: string, requestId: string, firstSeq: number): Promise<void> {
    return this.put(turnKey(sessionId, requestId), { firstSeq });
  }

  /** Removes the summary and the turns. A scope that still points here then reads as empty. */
  async forget(sessionId: string): Promise<void> {
    for (const key of [turnKey(sessionId, "*"), summaryKey(sessionId)]) {
      await this.bus.retry(({ manager }) => manager.streams.purge(STREAMS.index, { filter: subjects.index(key) }));
    }
  }

  private async get<T>(key: string): Promise<{ value: T; revision: number } | undefined> {
    const entry = await this.bus.retry(({ index }) => index.get(key));
    return entry ? { value: decode<T>(entry.value), revision: entry.revision } : undefined;
  }

  private async put(key: string, value: object): Promise<void> {
    await this.bus.retry(({ index }) => index.put(key, encode(value)));
  }
}
