import { AckPolicy, DeliverPolicy } from "@nats-io/jetstream";
import { MIB } from "../../model/limits.ts";
import type { Bus, Link } from "./bus.ts";

export interface StoredMessage {
  seq: number;
  data: Uint8Array;
}

/** Most scans find a message or two, which is quicker than setting up a consumer. */
const SINGLE_READS = 3;
const PAGE_BYTES = 8 * MIB;

/** The next stored message on a subject, from the stream's leader. */
export async function nextMessage(
  bus: Bus,
  stream: string,
  subject: string,
  after: number,
): Promise<StoredMessage | undefined> {
  const query = { seq: after + 1, next_by_subj: subject };
  const message = await bus.retry(({ manager }) => manager.streams.getMessage(stream, query));
  return message ? { seq: message.seq, data: message.data } : undefined;
}

/** Everything stored on a subject after a sequence, in pages. The server holds no state for it between pages. */
export async function* scan(bus: Bus, stream: string, subject: string, after = 0): AsyncGenerator<StoredMessage[]> {
  for (let reads = 0; ; reads++) {
    const from = after;
    const page =
      reads < SINGLE_READS
        ? [await nextMessage(bus, stream, subject, from)].filter((message) => message !== undefined)
        : await bus.retry((link) => readPage(link, stream, subject, from));
    if (page.length === 0) return;
    after = page.at(-1)!.seq;
    yield page;
  }
}

async function readPage(
  { js, manager }: Link,
  stream: string,
  subject: string,
  after: number,
): Promise<StoredMessage[]> {
  const info = await manager.consumers.add(stream, {
    filter_subject: subject,
    deliver_policy: DeliverPolicy.StartSequence,
    opt_start_seq: after + 1,
    ack_policy: AckPolicy.None,
    mem_storage: true,
    inactive_threshold: 60e9,
  });
  const page: StoredMessage[] = [];
  if (info.num_pending > 0) {
    // The expiry matters only if the remaining messages are deleted before they are delivered.
    const messages = await js.consumers.getConsumerFromInfo(info).fetch({ max_bytes: PAGE_BYTES, expires: 1000 });
    for await (const message of messages) {
      page.push({ seq: message.seq, data: message.data });
      if (message.info.pending === 0) break;
    }
  }
  await manager.consumers.delete(stream, info.name);
  if (info.num_pending > 0 && page.length === 0) throw new Error("The server delivered nothing in time");
  return page;
}
