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
const PAGE_LIMIT_MS = 10_000;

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
  { manager, nats }: Link,
  stream: string,
  subject: string,
  after: number,
): Promise<StoredMessage[]> {
  const { name, num_pending } = await manager.consumers.add(stream, {
    filter_subject: subject,
    deliver_policy: DeliverPolicy.StartSequence,
    opt_start_seq: after + 1,
    ack_policy: AckPolicy.None,
    mem_storage: true,
    inactive_threshold: 60e9,
  });
  const page: StoredMessage[] = [];
  if (num_pending > 0) {
    // The client's `fetch` cannot limit bytes without also stopping at 100 messages, and it throws on a full page.
    const pull = JSON.stringify({ batch: 1e6, max_bytes: PAGE_BYTES, no_wait: true });
    const replies = await nats.requestMany(`$JS.API.CONSUMER.MSG.NEXT.${stream}.${name}`, pull, {
      noMux: true,
      maxWait: PAGE_LIMIT_MS,
    });
    // A reply with no acknowledgement subject is the status that ends the page.
    for await (const { reply, data } of replies) {
      if (!reply) break;
      const { seq, pending } = deliveryOf(reply);
      page.push({ seq, data });
      if (pending === 0) break;
    }
  }
  await manager.consumers.delete(stream, name);
  // A second try finds out whether the messages were deleted meanwhile.
  if (num_pending > 0 && page.length === 0) throw new Error("The server delivered nothing");
  return page;
}

/** Reads `$JS.ACK.[<domain>.<account>.]<stream>.<consumer>.<deliveries>.<seq>.<consumer seq>.<time>.<pending>`. */
function deliveryOf(ackSubject: string): { seq: number; pending: number } {
  const tokens = ackSubject.split(".");
  const at = tokens.length === 9 ? 5 : 7;
  return { seq: Number(tokens[at]), pending: Number(tokens[at + 3]) };
}
