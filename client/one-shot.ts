import type { LocalSession } from "../actors/local-host.ts";
import type { AgentHost } from "../actors/services/scope.ts";
import type { Channel } from "../model/channel.ts";
import type { Work } from "../model/commands.ts";
import { initialState, type SessionSpec } from "../model/session.ts";
import { identify } from "../transport/system/process-table.ts";
import { randomId } from "../transport/system/random.ts";
import { Request } from "./request.ts";
import type { Sessions } from "./sessions.ts";

export type OneShotSpec = Pick<SessionSpec, "agent" | "cwd" | "options">;

/** Runs a session in this process for as long as `use` does. Nothing is saved, and nothing is left running. */
export async function withLocalSession<T>(
  spec: OneShotSpec,
  use: (session: LocalSession) => Promise<T>,
  aroundSpawn?: AgentHost["aroundSpawn"],
): Promise<T> {
  const { LOCAL_HOME, LocalHost } = await import("../actors/local-host.ts");
  const host = new LocalHost({ aroundSpawn });
  try {
    return await use(host.open(initialState({ ...spec, id: randomId(), home: LOCAL_HOME, createdAt: Date.now() })));
  } finally {
    await host.shutdown();
  }
}

/**
 * Runs one prompt in a session that is not kept. It runs in this process, unless it may wait for an approval:
 * that must be on the bus, where others can see and answer it.
 */
export async function withOneShot<T>(
  spec: OneShotSpec,
  work: Work,
  connect: () => Promise<Sessions>,
  use: (submit: () => Promise<Request>) => Promise<T>,
): Promise<T> {
  const run = (channel: Channel, command: Work) => use(() => Request.submit(channel, command));
  if (work.options.permissions.nonInteractive !== "wait")
    return withLocalSession(spec, (session) => run(session, work));
  const sessions = await connect();
  const session = await sessions.draft(spec, { options: spec.options, oneShot: identify(process.pid) });
  try {
    // If we are killed, the turn is cancelled and the agent goes, as they would in this process.
    return await run(session, { ...work, options: { ...work.options, ttlMs: 1 } });
  } finally {
    await session.close();
    await (await import("./prune.ts")).pruneSession(sessions.connection, await session.refresh());
  }
}
