import { sessionKey } from "../../model/homes.ts";
import type { Bus } from "../../transport/bus/bus.ts";
import { durableFloor } from "../../transport/bus/durable.ts";
import { eraseSession } from "../../transport/bus/erase.ts";
import { busySessions } from "../../transport/bus/inbox.ts";
import { SessionIndex } from "../../transport/bus/session-index.ts";

const HOUR_MS = 3_600_000;
const KEPT_MS = 24 * HOUR_MS;

export function sweepOneShots(bus: Bus, onError: (error: unknown) => void): () => void {
  // Every host of an outside cluster sweeps, so each has its own rhythm.
  const timer = setInterval(
    () => eraseOneShots(bus, Date.now() - KEPT_MS).catch(onError),
    HOUR_MS * (1 + Math.random()),
  );
  return () => clearInterval(timer);
}

/** Deletes the kept one-shots that were last used before then, once every durable subscription has had them. */
export async function eraseOneShots(bus: Bus, before: number): Promise<void> {
  const [floor, busy] = await Promise.all([durableFloor(bus), busySessions(bus)]);
  for await (const page of new SessionIndex(bus).summaries()) {
    for (const state of page)
      if (state.spec.kept && state.lastUsedAt < before && state.seq <= floor && !busy.has(sessionKey(state.spec)))
        await eraseSession(bus, state);
  }
}
