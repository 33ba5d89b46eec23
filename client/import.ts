import { type ImportSource, importSteps } from "../model/acpx/import.ts";
import { sessionKey } from "../model/homes.ts";
import { foldRecord, initialState, type SessionSpec } from "../model/session.ts";
import { unownedLog } from "../transport/bus/erase.ts";
import { purgeLog } from "../transport/bus/log.ts";
import { BusSession } from "./bus-session.ts";
import type { Connection } from "./connection.ts";

/** Stores acpx's data as a session of ours. Nothing finds it until its summary, which comes last, is saved. */
export async function importSession(
  connection: Connection,
  source: ImportSource,
  spec: SessionSpec,
  how: { closed: boolean; bytes: number },
): Promise<BusSession> {
  const [{ bus, index }, key] = [connection, sessionKey(spec)];
  await connection.requireRoom(how.bytes);
  // An earlier import may have been cut off, or pruned.
  await purgeLog(bus, key, 0);
  const log = unownedLog(bus, key, 0, () => connection.progress("waiting for room in the store"));
  let state = initialState(spec);
  for (const { at, events } of importSteps(source, spec, how)) {
    const previous = state.lastTurn?.firstSeq;
    state = foldRecord(
      state,
      await log.append(
        events.map((event) => (event.type === "turn.started" ? { ...event, previous } : event)),
        at,
      ),
    );
    if (events.some(({ type }) => type === "turn.started"))
      await index.saveTurn(key, state.lastTurn!.requestId, state.lastTurn!.firstSeq);
  }
  await index.saveSummary(state);
  return new BusSession(connection, state);
}
