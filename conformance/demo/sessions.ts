import { isAbsolute, resolve } from "node:path";
import { RequestError } from "@agentclientprotocol/sdk";
import { asTitle, DemoSession } from "./session.ts";
import type { Facts, Store } from "./store.ts";

interface Directories {
  cwd: string;
  additionalDirectories?: string[] | null;
}

type Position = [updatedAt: number, sessionId: string];

const PAGE_SIZE = 20;

/** The session methods, which mean the same in both versions. */
export class Sessions {
  readonly #store: Store;
  readonly #open = new Map<string, DemoSession>();

  constructor(store: Store) {
    this.#store = store;
  }

  ifOpen = (id: string): DemoSession | undefined => this.#open.get(id);

  find(id: string): DemoSession {
    const session = this.#open.get(id);
    if (!session) throw RequestError.sessionNotFound(id);
    return session;
  }

  create(params: Directories): DemoSession {
    const directories = checked(params);
    return this.#activate(this.#store.newId(), directories);
  }

  reopen(params: Directories & { sessionId: string }): DemoSession {
    this.#requireKnown(params.sessionId);
    return this.#activate(params.sessionId, checked(params));
  }

  fork(params: Directories & { sessionId: string; cursorId?: unknown }): DemoSession {
    this.#requireKnown(params.sessionId);
    if (params.cursorId != null) throw RequestError.invalidParams(undefined, "this agent announces no cursors");
    const directories = checked(params);
    const { facts, messages } = this.#store.history(params.sessionId);
    const id = this.#store.newId();
    this.#store.addNotes(id, this.#store.notes(params.sessionId));
    // A key names a submission to one session.
    const copies = messages.map((message) => ({ ...message, idempotencyKey: undefined }));
    this.#store.replaceHistory(id, { ...facts, ...directories }, copies);
    const fork = this.#activate(id, directories);
    const source = this.#open.get(params.sessionId);
    return source ? Object.assign(fork, { mode: source.mode, model: source.model }) : fork;
  }

  /** Settles once the session has sent its last update. */
  async close(id: string): Promise<void> {
    const session = this.#open.get(id);
    if (!session) return;
    this.#open.delete(id);
    session.closed = true;
    session.abandon();
    await session.turn?.ended;
  }

  async delete(id: string): Promise<void> {
    await this.close(id);
    this.#store.delete(id);
  }

  abandonAll(): void {
    for (const id of this.#open.keys()) void this.close(id);
  }

  setTitle({ sessionId, title: given }: { sessionId: string; title: string }): string {
    const facts = this.#factsOf(this.#requireKnown(sessionId));
    if (!facts) throw RequestError.sessionNotFound(sessionId);
    const title = asTitle(given);
    if (!title) throw RequestError.invalidParams(undefined, "title must not be empty");
    const session = this.#open.get(sessionId);
    if (session) session.change({ title });
    else this.#store.record(sessionId, facts, { facts: { ...facts, title } });
    return title;
  }

  list({ cwd, cursor }: { cwd?: string | null; cursor?: string | null }) {
    if (cwd != null) checked({ cwd });
    const after = cursor == null ? undefined : positionOf(cursor);
    const opened = [...this.#open.values()].map(({ id, openedAt }) => [id, openedAt] as const);
    const positions = [...new Map([...opened, ...this.#store.recent()])].map(([id, time]): Position => [time, id]);
    const sessions = [];
    let last: Position | undefined;
    for (const position of positions.sort(newestFirst)) {
      if (after && newestFirst(position, after) <= 0) continue;
      const [time, sessionId] = position;
      const facts = this.#factsOf(sessionId);
      if (!facts || (cwd != null && resolve(facts.cwd) !== resolve(cwd))) continue;
      if (sessions.length === PAGE_SIZE)
        return { sessions, nextCursor: Buffer.from(last!.join(" ")).toString("base64url") };
      sessions.push({ sessionId, ...facts, updatedAt: new Date(time).toISOString() });
      last = position;
    }
    return { sessions };
  }

  /** The stored facts come first: another process may have set the title. */
  #factsOf(id: string): Facts | undefined {
    return this.#store.history(id).facts ?? this.#open.get(id)?.facts;
  }

  #requireKnown(id: string): string {
    if (this.#open.has(id) || this.#store.knows(id)) return id;
    throw RequestError.sessionNotFound(id);
  }

  #activate(id: string, directories: Facts): DemoSession {
    const { facts, messages } = this.#store.history(id);
    const session = this.#open.get(id) ?? new DemoSession(this.#store, id, facts ?? directories, messages);
    if (JSON.stringify({ ...facts, ...directories }) !== JSON.stringify(facts)) session.change(directories);
    this.#open.set(id, session);
    return session;
  }
}

function checked({ cwd, additionalDirectories }: Directories): Facts {
  if (!isAbsolute(cwd)) throw RequestError.invalidParams({ cwd }, "cwd must be absolute");
  if (additionalDirectories?.some((path) => !isAbsolute(path)))
    throw RequestError.invalidParams({ additionalDirectories }, "additionalDirectories must be absolute");
  return { cwd, additionalDirectories: additionalDirectories ?? [] };
}

const newestFirst = ([timeA, idA]: Position, [timeB, idB]: Position) =>
  timeB - timeA || Number(idA > idB) - Number(idA < idB);

function positionOf(cursor: string): Position {
  const [, time, id] = /^([\d.]+) (demo-\S+)$/.exec(Buffer.from(cursor, "base64url").toString()) ?? [];
  if (!id) throw RequestError.invalidParams({ cursor }, "cursor must be a nextCursor of session/list");
  return [Number(time), id];
}
