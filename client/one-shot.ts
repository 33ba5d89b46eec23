import type { LocalSession } from "../actors/local-host.ts";
import type { AgentHost } from "../actors/services/scope.ts";
import type { Channel } from "../model/channel.ts";
import type { Work } from "../model/commands.ts";
import { initialState, type SessionSpec, type WorktreeFate } from "../model/session.ts";
import { randomId } from "../transport/system/random.ts";
import { reachChild } from "./parent.ts";
import { newRequestId, Request } from "./request.ts";
import type { Sessions } from "./sessions.ts";

export type OneShotSpec = Pick<SessionSpec, "agent" | "cwd" | "options">;

/** Where a one-shot runs. */
export interface Route {
  sessions(): Promise<Sessions>;
  /** It must not run in this process: it is for another host, or counts against this host's slots. */
  onBus?: boolean;
  /** Subscribers or webhooks may be reading, so its log outlasts it. */
  kept?: boolean;
  /** Asks the host for a worktree, and is told what became of it. */
  onWorktree?(fate: WorktreeFate): void;
}

/** Runs a session in this process for as long as `use` does. Nothing is saved, and nothing is left running. */
export async function withLocalSession<T>(
  spec: OneShotSpec,
  use: (session: LocalSession) => Promise<T>,
  aroundSpawn?: AgentHost["aroundSpawn"],
): Promise<T> {
  const { LOCAL_HOME, LocalHost } = await import("../actors/local-host.ts");
  const host = new LocalHost(reachChild, { aroundSpawn });
  try {
    return await use(host.open(initialState({ ...spec, id: randomId(), home: LOCAL_HOME, createdAt: Date.now() })));
  } finally {
    await host.shutdown();
  }
}

/**
 * Runs one piece of work in a session that is not kept. It runs in this process, unless the route says otherwise or it
 * may wait for an approval: that must be on the bus, where others can see and answer it.
 */
export async function withOneShot<T>(
  spec: OneShotSpec,
  work: Work,
  { sessions: connect, onWorktree, ...route }: Route,
  use: (submit: () => Promise<Request>) => Promise<T>,
): Promise<T> {
  const run = (channel: Channel, command: Work) => use(() => Request.submit(channel, command));
  // A parent follows its children on the bus, and a tree's usage is read from there.
  const isInTree =
    work.kind === "prompt" && (work.options.parent !== undefined || Boolean(work.settings?.delegate?.length));
  const [onBus, kept] = [route.onBus || isInTree, route.kept || isInTree];
  if (!onBus && work.options.permissions.nonInteractive !== "wait")
    return withLocalSession(spec, (session) => run(session, work));
  const sessions = await connect();
  const oneShot = sessions.connection.tether(sessions.home);
  const session = await sessions.draft(spec, { options: spec.options, oneShot, kept, worktree: Boolean(onWorktree) });
  try {
    // If we are killed, the turn is cancelled and the agent goes, as they would in this process.
    return await run(session, { ...work, options: { ...work.options, ttlMs: 1 } });
  } finally {
    if (onWorktree) onWorktree(await session.close({ diff: true }));
    // Another host may be down, and has nothing of ours to wait for.
    else if (sessions.remote) await session.send(newRequestId(session), { kind: "close" });
    else await session.close();
    if (!kept) await (await import("./prune.ts")).pruneSession(sessions, await session.refresh());
  }
}
