import { DiscardPolicy, type StreamConfig } from "@nats-io/jetstream";
import { Kvm } from "@nats-io/kv";
import { MIB } from "../../model/limits.ts";
import type { Bus } from "./bus.ts";
import { INDEX_BUCKET, STREAMS, subjects } from "./subjects.ts";

/** Creates the streams that are missing, and applies the store's size limit. */
export async function provision(bus: Bus, storeBytes: number): Promise<void> {
  // Nothing is ever evicted: that would lose prompts and reset the log's fence. Clients stop admitting prompts at
  // `storeBytes`; the room above it is for the turns that were already acknowledged.
  const limits = { discard: DiscardPolicy.New, max_bytes: storeBytes * 2 + 256 * MIB };
  const streams: (Partial<StreamConfig> & { name: string })[] = [
    {
      name: STREAMS.inbox,
      subjects: [subjects.inbox("*", "*")],
      republish: { src: "acp.in.>", dest: "acp.wake.>", headers_only: true },
      ...limits,
    },
    { name: STREAMS.log, subjects: [subjects.log("*")], republish: { src: "acp.log.>", dest: "acp.ev.>" }, ...limits },
  ];
  await bus.retry(async ({ js, manager }) => {
    const existing = await manager.streams.list().next();
    const find = (name: string) => existing.find(({ config }) => config.name === name)?.config;
    await Promise.all([
      ...streams.map(async (stream) => {
        const config = find(stream.name);
        if (!config) await manager.streams.add(stream);
        else if (config.max_bytes !== limits.max_bytes) await manager.streams.update(stream.name, limits);
      }),
      find(STREAMS.index) ?? new Kvm(js).create(INDEX_BUCKET, { history: 1 }),
    ]);
  });
}
