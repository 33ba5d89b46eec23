import type { Outcome } from "../../model/outcome.ts";
import type { StoredRecord } from "./history.ts";

export interface LoggedTurn {
  requestId: string;
  session: string;
  /** From the prompt as it crossed the pipe. A turn that was cut off may lack it. */
  label?: string;
  /** The place of each `turn.prompted` among all the log's events. */
  prompted: number[];
  ends: { seq: number; outcome: Outcome }[];
}

/** The log's turns, by request id. */
export function turnsOf(log: StoredRecord[]): Map<string, LoggedTurn> {
  const turns = new Map<string, LoggedTurn>();
  let place = 0;
  for (const { seq, session, events } of log) {
    const turnOf = (requestId: string) =>
      turns.get(requestId) ?? turns.set(requestId, { requestId, session, prompted: [], ends: [] }).get(requestId)!;
    for (const event of events) {
      place++;
      if (event.type === "turn.prompted") turnOf(event.requestId).prompted.push(place);
      if (event.type === "turn.ended") turnOf(event.requestId).ends.push({ seq, outcome: event.outcome });
      if (event.type !== "wire" || event.from !== "client" || !event.requestId) continue;
      const label = /ledger (p\d+)/.exec(JSON.stringify(event.lines))?.[1];
      if (label) turnOf(event.requestId).label = label;
    }
  }
  return turns;
}

export function groupBy<T>(items: Iterable<T>, keyOf: (item: T) => string): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  for (const item of items) (groups.get(keyOf(item)) ?? groups.set(keyOf(item), []).get(keyOf(item))!).push(item);
  return groups;
}
