import { setTimeout as sleep } from "node:timers/promises";
import { busEvents, type EventFilter, type EventSession, type PlacedEvent } from "../../model/bus-events.ts";
import { isFlowKey } from "../../model/flow/commands.ts";
import { sessionOfKey } from "../../model/homes.ts";
import type { Bus } from "./bus.ts";
import { runSummary } from "./flow-index.ts";
import { recordEndingWith } from "./log.ts";
import { type StoredMessage, streamInfo } from "./scan.ts";
import { SessionIndex } from "./session-index.ts";
import { STREAMS, tailOf } from "./subjects.ts";

const DEPOSED_MS = 15_000;
const KNOWN_SESSIONS = 10_000;

/** Turns any session's log messages into events. They may come in any order, and with others missing between. */
export class EventReader {
  private readonly bus: Bus;
  private readonly filter: EventFilter;
  private readonly sessions = new Map<string, EventSession>();

  constructor(bus: Bus, filter: EventFilter) {
    this.bus = bus;
    this.filter = filter;
  }

  async read(message: StoredMessage): Promise<PlacedEvent[]> {
    const key = tailOf(message.subject);
    const record = await recordEndingWith(this.bus, key, message);
    if (!record) return [];
    let session = this.sessions.get(key);
    if (!session) {
      const first = record.events.find((event) => event.type === "session.created" || event.type === "flow.started");
      const spec =
        first?.spec ??
        (isFlowKey(key) ? await runSummary(this.bus, key) : (await new SessionIndex(this.bus).summary(key))?.spec);
      // What a flow prints while it loads comes before its start.
      if (!spec && isFlowKey(key)) return [];
      if (this.sessions.size >= KNOWN_SESSIONS) this.sessions.clear();
      this.sessions.set(key, (session = { ...spec, ...sessionOfKey(key) }));
    }
    return busEvents(record, session, this.filter);
  }
}

/** A leader that has just lost its place still answers, so a cluster is given time to show that it has `reached`. */
export async function endOfLog(bus: Bus, reached = 0): Promise<number> {
  for (const deadline = Date.now() + DEPOSED_MS; ; await sleep(250)) {
    const { state, config } = await bus.retry((link) => streamInfo(link, STREAMS.log));
    if (state.last_seq >= reached || config.num_replicas === 1 || Date.now() > deadline) return state.last_seq;
  }
}
