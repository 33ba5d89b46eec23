import type { Positions } from "../../model/bus-events.ts";
import type { Delivery } from "../../model/webhooks.ts";
import type { Bus } from "./bus.ts";
import { decode, encode } from "./codec.ts";
import { countSubjects, scan } from "./scan.ts";
import { STREAMS, subjects } from "./subjects.ts";

export type Stored = Delivery & { seq: number };

/** What one webhook has still to deliver, and how far it has read the logs. It is kept on the host's own bus. */
export class Outbox {
  private readonly bus: Bus;
  private readonly name: string;

  constructor(bus: Bus, name: string) {
    this.bus = bus;
    this.name = name;
  }

  async positions(): Promise<Positions> {
    const entry = await this.bus.retry(({ index }) => index.get(`hook.${this.name}`));
    return entry ? decode<{ positions: Positions }>(entry.value).positions : {};
  }

  async savePositions(positions: Positions): Promise<void> {
    await this.bus.retry(({ index }) => index.put(`hook.${this.name}`, encode({ positions })));
  }

  /** One that is put again moves to the end. */
  async put({ id, body, attempts, notBefore }: Delivery): Promise<void> {
    await this.bus.retry(({ index }) => index.put(this.key(id), encode({ id, body, attempts, notBefore })));
  }

  async *after(seq: number): AsyncGenerator<Stored> {
    for await (const page of scan(this.bus, STREAMS.index, subjects.index(this.key("*")), seq))
      yield* page.map((message) => ({ ...decode<Delivery>(message.data), seq: message.seq }));
  }

  async remove(id: string): Promise<void> {
    await this.bus.retry(({ manager }) =>
      manager.streams.purge(STREAMS.index, { filter: subjects.index(this.key(id)) }),
    );
  }

  async size(): Promise<number> {
    return (await countSubjects(this.bus, STREAMS.index, subjects.index(this.key("*")))).length;
  }

  private key(id: string): string {
    return `outbox.${this.name}.${id}`;
  }
}
