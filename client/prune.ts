import { setTimeout as sleep } from "node:timers/promises";
import type { SessionState } from "../model/session.ts";
import { eraseSession } from "../transport/bus/erase.ts";
import type { Connection } from "./connection.ts";

/** Deletes a closed session. Its worktree goes too, unless that holds changes. */
export async function pruneSession(connection: Connection, state: SessionState): Promise<void> {
  const { id, worktree } = state.spec;
  await ownerGone(connection, id);
  if (worktree) await (await import("../transport/system/worktree.ts")).removeIfUnchanged(worktree);
  await eraseSession(connection.bus, state);
}

/** A session that has just been closed is about to be let go; the summary is the last thing that its owner writes. */
async function ownerGone(connection: Connection, sessionId: string): Promise<void> {
  while ((await connection.index.summary(sessionId))?.owner?.boot === connection.record.boot) {
    await sleep(10);
    await connection.ensureServed();
  }
}
