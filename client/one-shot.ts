import { LOCAL_HOME, LocalHost, type LocalSession } from "../actors/local-host.ts";
import type { AgentHost } from "../actors/services/scope.ts";
import { initialState, type SessionSpec } from "../model/session.ts";
import { randomId } from "../transport/system/random.ts";

/** Runs a session in this process for as long as `use` does. Nothing is saved, and nothing is left running. */
export async function withOneShot<T>(
  spec: Pick<SessionSpec, "agent" | "cwd" | "options">,
  use: (session: LocalSession) => Promise<T>,
  aroundSpawn?: AgentHost["aroundSpawn"],
): Promise<T> {
  const host = new LocalHost({ aroundSpawn });
  try {
    return await use(host.open(initialState({ ...spec, id: randomId(), home: LOCAL_HOME, createdAt: Date.now() })));
  } finally {
    await host.shutdown();
  }
}
