import { AckPolicy, DeliverPolicy } from "@nats-io/jetstream";
import { usageError } from "../../model/errors.ts";
import { API_ERRORS, type Bus, isApiError } from "./bus.ts";
import { EVERY_SESSION } from "./follow.ts";
import { pull, type Pulled } from "./scan.ts";
import { STREAMS, subjects } from "./subjects.ts";

/** What a copy that has died was holding goes to another after this long. A live one keeps saying that it is at work. */
const ACK_WAIT_MS = 5000;
const WAIT_MS = 1000;
const LARGEST_BATCH = 512;
/** A reader that is slower than this takes one message at a time, which leaves the rest to its other copies. */
const QUICK_MS = 20;
const REMEMBERED = 4 * LARGEST_BATCH;

const consumerName = (name: string) => `events-${name}`;

/** A named place in the log that the server keeps. Readers with one name share its messages. */
export class Durable {
  private readonly bus: Bus;
  private readonly name: string;
  private held: Pulled[] = [];
  /** A reader that was blocked for long is sent again what it then went on to finish. */
  private readonly finished = new Set<number>();

  constructor(bus: Bus, name: string) {
    this.bus = bus;
    this.name = name;
  }

  /** Makes it if it is new. `filter` is what its readers keep: one that differed would swallow the others' events. */
  async open(filter: string, after: number): Promise<void> {
    const durable_name = consumerName(this.name);
    const { config } = await this.bus.retry(({ manager }) =>
      manager.consumers.info(STREAMS.log, durable_name).catch((error) => {
        if (!isApiError(error, API_ERRORS.consumerNotFound)) throw error;
        return manager.consumers
          .add(STREAMS.log, {
            durable_name,
            description: filter,
            filter_subject: subjects.log(EVERY_SESSION),
            deliver_policy: DeliverPolicy.StartSequence,
            opt_start_seq: after + 1,
            ack_policy: AckPolicy.Explicit,
            ack_wait: ACK_WAIT_MS * 1e6,
            max_ack_pending: 65_536,
          })
          .catch((refusal) => manager.consumers.info(STREAMS.log, durable_name).catch(() => Promise.reject(refusal)));
      }),
    );
    if (config.description === filter) return;
    throw usageError(
      `The subscription "${this.name}" has other filters: ${config.description}`,
      `Use those, or remove it with \`acpbus events --durable ${this.name} --forget\`.`,
      "DURABLE_FILTER_DIFFERS",
    );
  }

  /** A message is done with once the next is asked for, unless it was put off. The rest are given back at the end. */
  async *messages(signal: AbortSignal, onQuiet?: () => Promise<void>): AsyncGenerator<Pulled> {
    const working = setInterval(() => this.answer(this.held, "+WPI"), ACK_WAIT_MS / 4).unref();
    try {
      for (let batch = 1; !signal.aborted;) {
        const request = batch > 1 ? { batch, no_wait: true } : { batch, expires: WAIT_MS * 1e6 };
        this.held = await this.bus.retry((link) => pull(link, STREAMS.log, consumerName(this.name), request));
        if (this.held.length === 0 && batch === 1) await onQuiet?.();
        const [began, hasMore] = [Date.now(), this.held.at(-1)?.pending];
        for (let message; (message = this.held[0]) && !signal.aborted;) {
          if (!this.finished.has(message.seq)) yield message;
          if (this.held[0] === message) this.finish(message);
        }
        batch = hasMore && Date.now() - began < QUICK_MS ? Math.min(batch * 2, LARGEST_BATCH) : 1;
      }
    } finally {
      clearInterval(working);
      this.answer(this.held.splice(0), "-NAK");
      await this.bus.flush();
    }
  }

  /** The message that was given last comes again later, and the others go on meanwhile. */
  putOff(pauseMs: (deliveries: number) => number): void {
    const message = this.held.shift()!;
    this.answer([message], `-NAK ${JSON.stringify({ delay: Math.round(pauseMs(message.deliveries)) * 1e6 })}`);
  }

  /** Says whether there was one. */
  async remove(): Promise<boolean> {
    return this.bus.retry(({ manager }) =>
      manager.consumers.delete(STREAMS.log, consumerName(this.name)).catch((error) => {
        if (!isApiError(error, API_ERRORS.consumerNotFound)) throw error;
        return false;
      }),
    );
  }

  private finish(message: Pulled): void {
    this.answer(this.held.splice(0, 1), "+ACK");
    if (this.finished.add(message.seq).size > REMEMBERED) this.finished.delete(this.finished.values().next().value!);
  }

  private answer(messages: Pulled[], word: string): void {
    for (const { reply } of messages) this.bus.hint(reply, word);
  }
}

/** Every durable subscription has finished with the log up to here. */
export function durableFloor(bus: Bus): Promise<number> {
  return bus.retry(async ({ manager }) => {
    let floor = Infinity;
    for await (const { config, ack_floor, num_pending, num_ack_pending } of manager.consumers.list(STREAMS.log))
      if (config.durable_name && num_pending + num_ack_pending > 0) floor = Math.min(floor, ack_floor.stream_seq);
    return floor;
  });
}
