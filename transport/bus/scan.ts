import { AckPolicy, DeliverPolicy, type StreamInfo } from "@nats-io/jetstream";
import { MIB } from "../../model/limits.ts";
import type { Bus, Link } from "./bus.ts";

export interface StoredMessage {
  subject: string;
  seq: number;
  data: Uint8Array;
}

/** A message from a consumer. `reply` acknowledges it, `turn` counts from 1, and `pending` counts those that follow. */
export type Pulled = StoredMessage & { reply: string; deliveries: number; turn: number; pending: number };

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
  const message = await bus.retry((link) => getNext(link, stream, subject, after));
  return message ? { subject: message.subject, seq: message.seq, data: message.data } : undefined;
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

/** In a cluster, a replica that has no leader answers from what it last knew. */
export async function streamInfo({ manager }: Link, stream: string, subjectsFilter?: string): Promise<StreamInfo> {
  const info = await manager.streams.info(stream, subjectsFilter ? { subjects_filter: subjectsFilter } : undefined);
  if (info.config.num_replicas > 1 && !info.cluster?.leader) throw new Error("its servers have no leader");
  return info;
}

/** How many messages each subject that matches holds. */
export async function countSubjects(bus: Bus, stream: string, filter: string): Promise<[string, number][]> {
  const { state } = await bus.retry((link) => streamInfo(link, stream, filter));
  return Object.entries(state.subjects ?? {});
}

function getNext({ manager }: Link, stream: string, subject: string, after: number) {
  const query = { seq: after + 1, next_by_subj: subject };
  return manager.streams.getMessage(stream, query);
}

async function readPage(link: Link, stream: string, subject: string, after: number): Promise<StoredMessage[]> {
  const { name, num_pending } = await link.manager.consumers.add(stream, {
    filter_subject: subject,
    deliver_policy: DeliverPolicy.StartSequence,
    opt_start_seq: after + 1,
    ack_policy: AckPolicy.None,
    mem_storage: true,
    inactive_threshold: 60e9,
  });
  const pulled = num_pending > 0 ? await pull(link, stream, name, { batch: 1e6, no_wait: true }) : [];
  // Between servers a message can be lost, so the page ends at the first that is missing.
  const page = pulled.filter(({ turn }, index) => turn === index + 1);
  await link.manager.consumers.delete(stream, name);
  // In a cluster the consumer may be on a replica that lags, so only the leader can say that there is nothing.
  if (page.length === 0 && (await getNext(link, stream, subject, after)))
    throw new Error("The server delivered nothing");
  return page;
}

/** The client's `fetch` cannot limit bytes without also stopping at 100 messages, and it throws on a full page. */
export async function pull(
  { nats }: Link,
  stream: string,
  consumer: string,
  request: { batch: number; no_wait?: boolean; expires?: number },
): Promise<Pulled[]> {
  const replies = await nats.requestMany(
    `$JS.API.CONSUMER.MSG.NEXT.${stream}.${consumer}`,
    JSON.stringify({ ...request, max_bytes: PAGE_BYTES }),
    { noMux: true, maxWait: PAGE_LIMIT_MS },
  );
  const page: Pulled[] = [];
  let expected = request.batch;
  for await (const { subject, reply, data, headers } of replies) {
    if (reply) {
      const delivery = deliveryOf(reply);
      page.push({ subject, reply, data, ...delivery });
      if (delivery.pending === 0 && delivery.deliveries === 1) break;
    } else {
      // This is the status that ends the page. In a cluster it can overtake the messages, but it says how many there are.
      const unused = headers?.get("Nats-Pending-Messages");
      expected = unused ? request.batch - Number(unused) : 0;
    }
    if (page.length >= expected) break;
  }
  return page;
}

/** Reads `$JS.ACK.[<domain>.<account>.]<stream>.<consumer>.<deliveries>.<seq>.<consumer seq>.<time>.<pending>`. */
function deliveryOf(ackSubject: string) {
  const tokens = ackSubject.split(".");
  const [deliveries = 0, seq = 0, turn = 0, , pending = 0] = tokens.slice(tokens.length === 9 ? 4 : 6).map(Number);
  return { deliveries, seq, turn, pending };
}
