import { existsSync } from "node:fs";
import {
  afterRecord,
  badBusCursor,
  type BusEvent,
  checkedKinds,
  type EventFilter,
  formatCursor,
  isAfter,
  parseBusCursor,
  type PlacedEvent,
  type Position,
  type Positions,
} from "../model/bus-events.ts";
import { checkedName } from "../model/farm/names.ts";
import { pauseAfter } from "../model/webhooks.ts";
import { Durable } from "../transport/bus/durable.ts";
import { endOfLog, EventReader } from "../transport/bus/event-reader.ts";
import { EVERY_SESSION, MessageFollower } from "../transport/bus/follow.ts";
import type { Buses } from "./buses.ts";
import type { Connection } from "./connection.ts";
import { LocalConnection } from "./local-connection.ts";
import { merged } from "./merge.ts";
import type { EventsOptions } from "./options.ts";

/** The events of one record. A durable subscription is done with them once the next batch is asked for. */
export interface EventBatch {
  events: BusEvent[];
  /** On a durable subscription, has all but the first `done` come again later. */
  putOff?(done: number): void;
}

type Found = { bus: string; placed: PlacedEvent[] } & Pick<EventBatch, "putOff">;

/** Resolves once the starting point is fixed: whatever happens from then on is delivered. */
export async function subscribe(buses: Buses, options: EventsOptions): Promise<AsyncGenerator<EventBatch>> {
  const { sessions, agents, hosts, cursor, durable: name, signal } = options;
  const filter = { sessions, agents, hosts, kinds: checkedKinds(options.kinds) };
  if (name !== undefined) checkedName(name, "A subscription's name");
  const given = cursor === undefined || cursor === "start" ? undefined : parseBusCursor(cursor);
  const connections = await sourcesOf(buses);
  if (given && !connections.some(({ id }) => id in given))
    throw badBusCursor("FOREIGN", "The cursor belongs to another bus.");
  const positions: Positions = {};
  const over = new AbortController();
  const sources = await Promise.all(
    connections.map(async (connection) => {
      const end = await endOfLog(connection.bus, given?.[connection.id]?.[0]);
      const from = (positions[connection.id] = given?.[connection.id] ?? afterRecord(cursor === "start" ? 0 : end));
      if (from[0] > end) throw badBusCursor("FUTURE", "The cursor is past the end of the log.");
      const reader = new EventReader(connection.bus, filter);
      if (name === undefined) return follow(connection, reader, from, over.signal);
      const durable = new Durable(connection.bus, name);
      await durable.open(describeFilter(filter), startOf(from));
      return share(connection, reader, durable, over.signal);
    }),
  );
  return (async function* () {
    const stop = () => over.abort();
    signal?.addEventListener("abort", stop);
    if (signal?.aborted) stop();
    try {
      for await (const { bus, placed, putOff } of merged(sources, stop)) {
        if (over.signal.aborted) return;
        for (const { position, event } of placed) {
          positions[bus] = position;
          event.cursor = formatCursor(positions);
        }
        yield { events: placed.map(({ event }) => event), putOff };
      }
    } catch (error) {
      // The connection may have been closed under a read.
      if (!signal?.aborted) throw error;
    } finally {
      signal?.removeEventListener("abort", stop);
    }
  })();
}

/** Says whether there was one. */
export async function forgetSubscription(buses: Buses, name: string): Promise<boolean> {
  checkedName(name, "A subscription's name");
  const removed = await Promise.all((await buses.all()).map(({ bus }) => new Durable(bus, name).remove()));
  return removed.includes(true);
}

/** A host with no farm follows its own bus even before anything is stored there. */
async function sourcesOf(buses: Buses): Promise<Connection[]> {
  return buses.membership || existsSync(buses.state.store) ? buses.all() : [await buses.local()];
}

async function* follow(
  connection: Connection,
  reader: EventReader,
  from: Position,
  over: AbortSignal,
): AsyncGenerator<Found> {
  if (over.aborted) return;
  const follower = new MessageFollower(connection.bus, EVERY_SESSION, startOf(from), {
    onQuiet: () => keepServed(connection),
  });
  over.addEventListener("abort", () => follower.close());
  connection.waiting++;
  try {
    for await (const page of follower) {
      for (const message of page) {
        const placed = (await reader.read(message)).filter(({ position }) => isAfter(position, from));
        if (placed.length > 0) yield { bus: connection.id, placed };
      }
    }
  } finally {
    connection.waiting--;
  }
}

async function* share(
  connection: Connection,
  reader: EventReader,
  durable: Durable,
  over: AbortSignal,
): AsyncGenerator<Found> {
  /** By record, how many of its events were dealt with before it was put off. */
  const progress = new Map<number, number>();
  connection.waiting++;
  try {
    for await (const message of durable.messages(over, () => keepServed(connection))) {
      const earlier = progress.get(message.seq) ?? 0;
      progress.delete(message.seq);
      const placed = (await reader.read(message)).slice(earlier);
      const putOff = (done: number) => {
        progress.set(message.seq, earlier + done);
        durable.putOff((deliveries) => pauseAfter(deliveries, Math.random()));
      };
      if (placed.length > 0) yield { bus: connection.id, placed, putOff };
    }
  } finally {
    connection.waiting--;
  }
}

/** A supervisor that has a subscriber is not idle. */
export async function keepServed(connection: Connection): Promise<void> {
  await connection.ensureServed();
  if (connection instanceof LocalConnection) connection.greet();
}

/** A position inside a record needs that record read again. */
const startOf = (from: Position): number => (isAfter(afterRecord(from[0]), from) ? Math.max(0, from[0] - 1) : from[0]);

const describeFilter = (filter: EventFilter): string =>
  JSON.stringify(filter, (_, value) => (Array.isArray(value) ? [...new Set(value)].sort() : value));
