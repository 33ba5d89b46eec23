// Reads the log message by message from the stream's leader, with none of acpbus's readers.
import { readFileSync } from "node:fs";
import { jetstreamManager } from "@nats-io/jetstream";
import { connect } from "@nats-io/transport-node";
import { unpack } from "msgpackr";
import { busEvents } from "../../model/bus-events.ts";
import { pinned } from "../../transport/bus/bus.ts";
import type { Farm } from "./farm.ts";
import { nameOf, type StoredRecord } from "./history.ts";
import { eventually } from "./wait.ts";

const READS_AT_ONCE = 200;

export async function readLog({ url, token, tls }: Farm["bus"]): Promise<StoredRecord[]> {
  const nats = await eventually(() => connect({ servers: url, token, tls: pinned(readFileSync(tls.ca, "utf8")) }));
  const { streams } = await jetstreamManager(nats, { checkAPI: false });
  const { state } = await eventually(async () => {
    const info = await streams.info("LOG");
    if (!info.cluster?.leader) throw new Error("The log has no leader.");
    return info;
  });
  const log: StoredRecord[] = [];
  for (let first = 1; first <= state.last_seq; first += READS_AT_ONCE) {
    const seqs = Array.from({ length: Math.min(READS_AT_ONCE, state.last_seq - first + 1) }, (_, i) => first + i);
    const messages = await Promise.all(seqs.map((seq) => eventually(() => streams.getMessage("LOG", { seq }))));
    log.push(...messages.filter((message) => message !== null).map(toRecord));
  }
  await nats.close();
  return log;
}

/** No record of a run is large enough to be stored in pieces. */
function toRecord({ seq, subject, time, data }): StoredRecord {
  const { write, at, host, events } = unpack(data);
  const [, home, session] = /^acp\.log\.(.+)\.(\w+)$/.exec(subject)!;
  const placed = busEvents({ seq, firstSeq: seq, at, host, bytes: data.length, events }, { id: session, home }, {});
  const writer = write.slice(0, write.lastIndexOf("."));
  const published = placed.map(({ event }) => nameOf(event));
  return { seq, session, stored: time.getTime(), writer, host, events, published };
}
