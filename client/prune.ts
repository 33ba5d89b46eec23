import { setTimeout as sleep } from "node:timers/promises";
import { isOpen, type SessionState } from "../model/session.ts";
import { LogWriter, purgeLog } from "../transport/bus/log.ts";
import { randomId } from "../transport/system/random.ts";
import type { Connection } from "./connection.ts";

/** A writer for a log that has no owner. */
export function unownedLog({ bus, progress }: Connection, sessionId: string, after: number): LogWriter {
  const onStoreFull = () => progress("waiting for room in the store");
  return new LogWriter({
    bus,
    sessionId,
    after,
    writerId: randomId(),
    signal: new AbortController().signal,
    onStoreFull,
  });
}

/** Deletes a closed session's history and its place in the index. */
export async function pruneSession(connection: Connection, state: SessionState): Promise<void> {
  const { bus, index } = connection;
  const { id, worktree } = state.spec;
  if (isOpen(state)) throw new Error(`Session ${id} is open`);
  await ownerGone(connection, id);
  if (worktree) await (await import("../transport/system/worktree.ts")).removeIfUnchanged(worktree);
  const { position } = await index.catchUp(state);
  // Room is made first, since the store may be too full to take the tombstone.
  await purgeLog(bus, id, 1);
  await unownedLog(connection, id, position).append([{ type: "session.pruned" }]);
  await purgeLog(bus, id, 1);
  await index.forget(id);
}

/** A session that has just been closed is about to be let go; the summary is the last thing that its owner writes. */
async function ownerGone(connection: Connection, sessionId: string): Promise<void> {
  while ((await connection.index.summary(sessionId))?.owner?.boot === connection.record.boot) {
    await sleep(10);
    await connection.ensureServed();
  }
}
