import { setTimeout as sleep } from "node:timers/promises";
import { sessionKey } from "../model/homes.ts";
import type { SessionSpec, SessionState } from "../model/session.ts";
import { eraseSession } from "../transport/bus/erase.ts";
import type { Connection } from "./connection.ts";
import type { Sessions } from "./sessions.ts";

/** Deletes a closed session. A worktree on this host goes too, unless that holds changes. */
export async function pruneSession({ connection, remote }: Sessions, state: SessionState): Promise<void> {
  const { worktree } = state.spec;
  await ownerGone(connection, state.spec);
  if (worktree && !remote) await (await import("../transport/system/worktree.ts")).dismissWorktree(worktree);
  await eraseSession(connection.bus, state);
}

/** A session that has just been closed is about to be let go; the summary is the last thing that its owner writes. */
async function ownerGone(connection: Connection, spec: SessionSpec): Promise<void> {
  while (connection.isLive((await connection.index.summary(sessionKey(spec)))?.owner?.boot ?? "")) {
    await sleep(10);
    await Promise.all([connection.ensureServed(spec.home), connection.refresh()]);
  }
}
