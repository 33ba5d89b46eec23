import { busEvents, type EventFilter, type EventSession, type PlacedEvent } from "../../model/bus-events.ts";
import { sessionOfKey } from "../../model/homes.ts";
import type { Bus } from "./bus.ts";
import { recordEndingWith } from "./log.ts";
import type { StoredMessage } from "./scan.ts";
import { SessionIndex } from "./session-index.ts";
import { STREAMS, tailOf } from "./subjects.ts";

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
      const spec =
        record.events.find((event) => event.type === "session.created")?.spec ??
        (await new SessionIndex(this.bus).summary(key))?.spec;
      if (this.sessions.size >= KNOWN_SESSIONS) this.sessions.clear();
      this.sessions.set(key, (session = { ...spec, ...sessionOfKey(key) }));
    }
    return busEvents(record, session, this.filter);
  }
}

export async function endOfLog(bus: Bus): Promise<number> {
  return (await bus.retry(({ manager }) => manager.streams.info(STREAMS.log))).state.last_seq;
}
