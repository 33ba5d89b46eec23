import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Budget } from "../model/budget.ts";
import type { Work } from "../model/commands.ts";
import type { LogEvent } from "../model/events.ts";
import { isSessionId } from "../model/ids.ts";
import {
  initialState,
  isOpen,
  type Scope,
  type SessionOptions,
  type SessionSpec,
  type SessionState,
} from "../model/session.ts";
import { randomId } from "../transport/system/random.ts";
import { BusSession } from "./bus-session.ts";
import type { Connection } from "./connection.ts";
import { perform } from "./request.ts";

/** A scope on this host. */
export type LocalScope = Omit<Scope, "home">;

export interface Opening {
  options?: SessionOptions;
  /** An ACP session id to continue, or the id of one of our sessions whose conversation is meant. */
  resume?: string;
  budget?: Budget;
  /** Gives the agent a git worktree of its own. */
  worktree?: boolean;
  /** Called only if an agent has to be started, since that may mean installing it. */
  work(): Promise<Omit<Work, "kind">>;
  onEvents?(events: LogEvent[]): unknown;
}

/** Finds and makes this host's sessions. */
export class Sessions {
  readonly connection: Connection;

  constructor(connection: Connection) {
    this.connection = connection;
  }

  async byId(sessionId: string): Promise<BusSession | undefined> {
    const state = isSessionId(sessionId) ? await this.connection.index.state(sessionId) : undefined;
    return state && new BusSession(this.connection, state);
  }

  /** The scope's latest session, open or closed. */
  async latest(scope: LocalScope): Promise<BusSession | undefined> {
    const entry = await this.connection.index.scope(this.here(scope));
    return entry && this.byId(entry.sessionId);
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
  async create(scope: LocalScope, opening: Opening): Promise<{ session: BusSession; replaced?: BusSession }> {
    const session = await this.draft(scope, opening);
    let replaced = await this.open(scope);
    // Two agents must not hold one conversation.
    if (replaced && replaced.state.acpSessionId === session.state.spec.resume) await replaced.close();
    await this.start(session, opening);
    replaced = (await this.takeScope(session)) ?? replaced;
    return { session, replaced };
  }

  /** Of any number of callers that race here, one makes the session and the rest get it. */
  async ensure(scope: LocalScope, opening: Opening): Promise<{ session: BusSession; created: boolean }> {
    const { index } = this.connection;
    for (;;) {
      const seen = await index.scope(this.here(scope));
      const existing = seen && (await this.byId(seen.sessionId));
      if (existing && isOpen(existing.state)) return { session: await this.join(existing, opening), created: false };
      const session = await this.draft(scope, opening);
      if (!(await index.moveScope(session.state.spec, session.sessionId, seen))) {
        await index.forget(session.sessionId);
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
    if (!session.state.acpSessionId || opening.options?.model || opening.budget) await this.configure(session, opening);
    return session;
  }

  /** Points the session's scope at it, and closes and gives the open session that was there. */
  private async takeScope({ state: { spec } }: BusSession): Promise<BusSession | undefined> {
    const { index } = this.connection;
    let seen;
    do seen = await index.scope(spec);
    while (!(await index.moveScope(spec, spec.id, seen)));
    const previous = seen && (await this.byId(seen.sessionId));
    if (!previous || !isOpen(previous.state)) return undefined;
    await previous.close();
    return previous;
  }

  /** Points its scope at an imported session, unless that would hide an open or a later one. Says whether it does. */
  async offerScope({ state }: BusSession): Promise<boolean> {
    const { index } = this.connection;
    const seen = await index.scope(state.spec);
    const holder = seen && (await this.byId(seen.sessionId))?.state;
    if (holder && (isOpen(holder) || !isOpen(state))) return holder.spec.id === state.spec.id;
    return index.moveScope(state.spec, state.spec.id, seen);
  }

  /** The most recently used first. Sessions whose agent failed to start are left out. */
  list(matches: (state: SessionState) => boolean = () => true): Promise<SessionState[]> {
    return this.stored(
      (state) =>
        Boolean(state.spec.oneShot ? state.openTurn : state.acpSessionId || (state.owner && isOpen(state))) &&
        matches(state),
    );
  }

  async stored(matches: (state: SessionState) => boolean): Promise<SessionState[]> {
    const { index } = this.connection;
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

  here(scope: LocalScope): Scope {
    return { home: this.connection.record.host, agent: scope.agent, cwd: scope.cwd, name: scope.name };
  }

  /** A session that nothing points to yet, and whose agent has not been started. */
  async draft(
    scope: LocalScope,
    { options, resume, worktree: wantsWorktree, oneShot }: Omit<Opening, "work"> & Pick<SessionSpec, "oneShot">,
  ): Promise<BusSession> {
    resume = (resume && (await this.byId(resume))?.state.acpSessionId) || resume;
    const id = randomId();
    const worktree = wantsWorktree
      ? await (await import("../transport/system/worktree.ts")).addWorktree(scope.cwd, this.connection.home, id)
      : undefined;
    const state = initialState({ ...this.here(scope), id, createdAt: Date.now(), options, resume, worktree, oneShot });
    await this.connection.index.saveSummary(state);
    return new BusSession(this.connection, state);
  }

  private async start(session: BusSession, opening: Opening): Promise<void> {
    try {
      await this.configure(session, opening);
    } catch (error) {
      await session.close();
      throw error;
    }
  }

  private async configure(session: BusSession, { work, options, budget, onEvents }: Opening): Promise<void> {
    const settings = options?.model || budget ? { model: options?.model, budget } : undefined;
    await perform(session, { settings, ...(await work()), kind: "configure" }, { onEvents });
    await session.refresh();
  }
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
