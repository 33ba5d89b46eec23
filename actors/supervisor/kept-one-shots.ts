import { statSync } from "node:fs";
import { sessionKey } from "../../model/homes.ts";
import type { Bus } from "../../transport/bus/bus.ts";
import { durableFloor } from "../../transport/bus/durable.ts";
import { eraseSession } from "../../transport/bus/erase.ts";
import { busySessions } from "../../transport/bus/inbox.ts";
import { SessionIndex } from "../../transport/bus/session-index.ts";
import { writePrivateFile } from "../../transport/system/home.ts";

const HOUR_MS = 3_600_000;
/** Shorter than a supervisor stays with nothing to do. */
const CHECK_MS = 90_000;
const KEPT_MS = 24 * HOUR_MS;

/** The time of `stamp`, a file, is that of the last sweep: a supervisor that starts on demand rarely lives for an hour. */
export function sweepOneShots(bus: Bus, stamp: string, onError: (error: unknown) => void): () => void {
  const sweepIfDue = async () => {
    if (Date.now() - (statSync(stamp, { throwIfNoEntry: false })?.mtimeMs ?? 0) < HOUR_MS) return;
    writePrivateFile(stamp, "");
    await eraseOneShots(bus, Date.now() - KEPT_MS);
  };
  const timer = setInterval(() => sweepIfDue().catch(onError), CHECK_MS);
  return () => clearInterval(timer);
}

/** Deletes the kept one-shots that were last used before then, once every durable subscription has had them. */
export async function eraseOneShots(bus: Bus, before: number): Promise<void> {
  const [floor, busy] = await Promise.all([durableFloor(bus), busySessions(bus)]);
  for await (const page of new SessionIndex(bus).summaries()) {
    for (const state of page)
      if (
        state.spec.kept &&
        !state.openTurn &&
        state.lastUsedAt < before &&
        state.seq <= floor &&
        !busy.has(sessionKey(state.spec))
      )
        await eraseSession(bus, state);
  }
}
