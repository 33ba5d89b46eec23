import { randomId } from "../system/random.ts";
import { sessionKey } from "../../model/homes.ts";
import type { SessionState } from "../../model/session.ts";
import type { Bus } from "./bus.ts";
import { LogWriter, purgeLog } from "./log.ts";
import { SessionIndex } from "./session-index.ts";

/** A writer for a log that has no owner. */
export function unownedLog(bus: Bus, key: string, after: number, onStoreFull = () => {}): LogWriter {
  return new LogWriter({
    bus,
    key,
    after,
    writerId: randomId(),
    signal: new AbortController().signal,
    onStoreFull,
  });
}

/** Deletes the history of a session that has no owner, and its place in the index. */
export async function eraseSession(bus: Bus, state: SessionState): Promise<void> {
  const [key, index] = [sessionKey(state.spec), new SessionIndex(bus)];
  const { position } = await index.catchUp(state);
  // Room is made first, since the store may be too full to take the tombstone.
  await purgeLog(bus, key, 1);
  await unownedLog(bus, key, position).append([{ type: "session.pruned" }]);
  await purgeLog(bus, key, 1);
  await index.forget(key);
}
