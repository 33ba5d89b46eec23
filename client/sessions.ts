import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Work } from "../model/commands.ts";
import { usageError } from "../model/errors.ts";
import type { LogEvent } from "../model/events.ts";
import { sessionKey } from "../model/homes.ts";
import { isSessionId } from "../model/ids.ts";
import {
  initialState,
  isOpen,
  type Scope,
  type SessionOptions,
  type SessionSpec,
  type SessionState,
  type WorktreeFate,
} from "../model/session.ts";
import { type Settings, someSettings } from "../model/settings.ts";
import type { ScopeEntry } from "../transport/bus/session-index.ts";
import { randomId } from "../transport/system/random.ts";
import { BusSession } from "./bus-session.ts";
import type { Connection } from "./connection.ts";
import { perform } from "./request.ts";

/** A scope within one home. */
export type LocalScope = Omit<Scope, "home">;

export interface Opening {
  options?: SessionOptions;
  /** An ACP session id to continue, or the id of one of our sessions whose conversation is meant. */
  resume?: string;
  settings?: Settings;
  /** Gives the agent a git worktree of its own. */
  worktree?: boolean;
  /** Called only if an agent has to be started, since that may mean installing it. */
  work(): Promise<Omit<Work, "kind">>;
  onEvents?(events: LogEvent[]): unknown;
  signal?: AbortSignal;
}

interface Replacement {
  replaced: BusSession;
  fate: WorktreeFate;
}

const settingsOf = ({ options, settings }: Opening) => someSettings({ model: options?.model, ...settings });

const replace = async (replaced: BusSession): Promise<Replacement> => ({ replaced, fate: await replaced.close() });

/** Finds and makes the sessions of one home. */
export class Sessions {
  readonly connection: Connection;
  readonly home: string;
  /** Its work runs under the host's offer, with nothing of the caller's own. */
  readonly remote: boolean;

  constructor(connection: Connection, { home, remote }: { home: string; remote: boolean }) {
    [this.connection, this.home, this.remote] = [connection, home, remote];
  }

  byId(sessionId: string): Promise<BusSession | undefined> {
    return sessionById(this.connection, sessionId, { home: this.home });
  }

  /** The scope's latest session, open or closed. */
  async latest(scope: LocalScope): Promise<BusSession | undefined> {
    const entry = await this.connection.index.scope(this.here(scope));
    return this.named(scope, entry);
  }

  async open(scope: LocalScope): Promise<BusSession | undefined> {
    const session = await this.latest(scope);
    return session && isOpen(session.state) ? session : undefined;
  }

  /** The nearest open session, from the scope's directory up to its repository's root. */
  async nearest(scope: LocalScope): Promise<BusSession | undefined> {
    for (const cwd of searchPath(scope.cwd)) {
      const session = await this.open({ ...scope, cwd });
      if (session) return session;
    }
    return undefined;
  }

  /** Makes a session, and closes the one that it replaces. If the agent does not start, the old one stays. */
  async create(scope: LocalScope, opening: Opening): Promise<{ session: BusSession } & Partial<Replacement>> {
    const session = await this.draft(scope, opening);
    const old = await this.open(scope);
    // Two agents must not hold one conversation.
    const early = old && old.state.acpSessionId === session.state.spec.resume ? await replace(old) : { replaced: old };
    return { session, ...((await this.launch(session, opening)) ?? early) };
  }

  /** Starts a draft's agent, and then gives it its scope. */
  async launch(draft: BusSession, opening: Opening): Promise<Replacement | undefined> {
    await this.start(draft, opening);
    return this.takeScope(draft);
  }

  /** Of any number of callers that race here, one makes the session and the rest get it. */
  async ensure(scope: LocalScope, opening: Opening): Promise<{ session: BusSession; created: boolean }> {
    const { index } = this.connection;
    for (;;) {
      const seen = await index.scope(this.here(scope));
      const existing = await this.named(scope, seen);
      if (existing && isOpen(existing.state)) return { session: await this.join(existing, opening), created: false };
      const session = await this.draft(scope, opening);
      if (!(await index.moveScope(session.state.spec, session.sessionId, seen))) {
        await index.forget(session.key);
        continue;
      }
      try {
        await this.start(session, opening);
        return { session, created: true };
      } catch (error) {
        // The closed session that the scope had stays readable.
        const current = await index.scope(this.here(scope));
        if (seen && current?.sessionId === session.sessionId)
          await index.moveScope(session.state.spec, seen.sessionId, current);
        throw error;
      }
    }
  }

  /** Waits for a session that another caller is still opening, and applies any settings that this one asks for. */
  async join(session: BusSession, opening: Opening): Promise<BusSession> {
    const missing = opening.options?.directories?.find(
      (path) => !session.state.spec.options?.directories?.includes(path),
    );
    if (missing)
      throw usageError(`The session exists, and was started without ${missing}.`, "Start another with `sessions new`.");
    if (!session.state.acpSessionId || settingsOf(opening)) await this.configure(session, opening);
    return session;
  }

  /** Points the session's scope at it, and closes and gives the open session that was there. */
  private async takeScope({ state: { spec } }: BusSession): Promise<Replacement | undefined> {
    const { index } = this.connection;
    let seen;
    do seen = await index.scope(spec);
    while (!(await index.moveScope(spec, spec.id, seen)));
    const previous = await this.named(spec, seen);
    return previous && isOpen(previous.state) ? replace(previous) : undefined;
  }

  /** Points its scope at an imported session, unless that would hide an open or a later one. Says whether it does. */
  async offerScope({ state }: BusSession): Promise<boolean> {
    const { index } = this.connection;
    const seen = await index.scope(state.spec);
    const holder = (await this.named(state.spec, seen))?.state;
    if (holder && (isOpen(holder) || !isOpen(state))) return holder.spec.id === state.spec.id;
    return index.moveScope(state.spec, state.spec.id, seen);
  }

  list(matches: (state: SessionState) => boolean = () => true): Promise<SessionState[]> {
    return this.stored((state) => isListed(state) && matches(state));
  }

  stored(matches: (state: SessionState) => boolean): Promise<SessionState[]> {
    return storedOn(this.connection, (state) => state.spec.home === this.home && matches(state));
  }

  here(scope: LocalScope): Scope {
    return { home: this.home, agent: scope.agent, cwd: scope.cwd, name: scope.name };
  }

  /** Throws the refusal that work in this scope would meet. */
  async requireOffer(scope: LocalScope, options?: { now: boolean }): Promise<void> {
    if (this.remote) await this.connection.requireOffer(this.home, scope, options);
  }

  /** A session that nothing points to yet, and whose agent has not been started. */
  async draft(
    scope: LocalScope,
    {
      options,
      resume,
      worktree: wanted,
      oneShot,
      kept,
      forkOf,
    }: Omit<Opening, "work"> & Pick<SessionSpec, "oneShot" | "kept" | "forkOf">,
  ): Promise<BusSession> {
    await this.requireOffer(scope, { now: true });
    resume = (resume && (await this.byId(resume))?.state.acpSessionId) || resume;
    const id = randomId();
    const place = !wanted
      ? undefined
      : this.remote
        ? { wantsWorktree: true }
        : {
            worktree: await (
              await import("../transport/system/worktree.ts")
            ).addWorktree(scope.cwd, this.connection.state, id),
          };
    const state = initialState({
      ...this.here(scope),
      id,
      createdAt: Date.now(),
      options,
      resume,
      forkOf,
      oneShot,
      kept,
      ...place,
    });
    await this.connection.index.saveSummary(state);
    return new BusSession(this.connection, state);
  }

  /** A session that has been renamed has left its old scope. */
  private async named({ name }: LocalScope, entry: ScopeEntry | undefined): Promise<BusSession | undefined> {
    const session = entry && (await this.byId(entry.sessionId));
    return (session?.state.spec.name ?? undefined) === name ? session : undefined;
  }

  private async start(session: BusSession, opening: Opening): Promise<void> {
    try {
      await this.configure(session, opening);
    } catch (error) {
      await session.close();
      throw error;
    }
  }

  private async configure(session: BusSession, opening: Opening): Promise<void> {
    const { work, onEvents, signal } = opening;
    await perform(
      session,
      { settings: settingsOf(opening), ...(await work()), kind: "configure" },
      { onEvents, signal },
    );
    await session.refresh();
  }
}

/** With neither option, it looks among the sessions of the host that embeds the bus. */
export async function sessionById(
  connection: Connection,
  id: string,
  { home = "", anyHome = false } = {},
): Promise<BusSession | undefined> {
  if (!isSessionId(id)) return undefined;
  const key = (anyHome && (await connection.index.farmKeyOf(id))) || sessionKey({ home, id });
  const state = await connection.index.state(key);
  return state && new BusSession(connection, state);
}

/** Sessions whose agent failed to start are left out, and so are one-shots that are over. */
export const isListed = (state: SessionState): boolean =>
  Boolean(state.spec.oneShot ? state.openTurn : state.acpSessionId || (state.owner && isOpen(state)));

/** Of every home on the bus, the most recently used first. */
export async function storedOn(
  { index }: Connection,
  matches: (state: SessionState) => boolean,
): Promise<SessionState[]> {
  const found: SessionState[] = [];
  for await (const page of index.summaries()) {
    // Only a summary that names an owner can lag behind its log.
    const states = await Promise.all(
      page.map(async (state) => (state.owner ? (await index.catchUp(state)).state : state)),
    );
    for (const state of states) if (matches(state)) found.push(state);
  }
  return found.sort((a, b) => b.lastUsedAt - a.lastUsedAt);
}

/** `cwd` and its parents up to the git root; outside a repository, `cwd` alone. */
export function searchPath(cwd: string): string[] {
  const path = [];
  for (let directory = cwd; ; directory = dirname(directory)) {
    path.push(directory);
    if (existsSync(join(directory, ".git"))) return path;
    if (directory === dirname(directory)) return [cwd];
  }
}
