import { DiscardPolicy, type StreamConfig } from "@nats-io/jetstream";
import { Kvm } from "@nats-io/kv";
import { runtimeError } from "../../model/errors.ts";
import { MIB } from "../../model/limits.ts";
import type { Bus, Link } from "./bus.ts";
import { HOSTS_BUCKET, INDEX_BUCKET, STREAMS, subjects } from "./subjects.ts";

export interface Provisions {
  /** Absent on an outside cluster, whose own limits apply. */
  storeBytes?: number;
  replicas?: number;
  farm?: boolean;
}

/** Creates the streams that are missing, and brings the others up to date. */
export const provision = (bus: Bus, provisions: Provisions): Promise<void> =>
  bus.retry((link) => provisionOn(link, provisions));

export async function provisionOn(link: Link, { storeBytes, replicas = 1, farm }: Provisions): Promise<void> {
  const { js, manager } = link;
  // Nothing is ever evicted: that would lose prompts and reset the log's fence. Clients stop admitting prompts at
  // `storeBytes`; the room above it is for the turns that were already acknowledged.
  const limits = { discard: DiscardPolicy.New, ...(storeBytes && { max_bytes: storeBytes * 2 + 256 * MIB }) };
  const streams: (Partial<StreamConfig> & { name: string })[] = [
    { name: STREAMS.inbox, republish: { src: "acp.in.>", dest: "acp.wake.>", headers_only: true } },
    { name: STREAMS.log, republish: { src: "acp.log.>", dest: "acp.ev.>" } },
  ];
  const existing: StreamConfig[] = [];
  for await (const { config } of manager.streams.list()) existing.push(config);
  const find = (name: string) => existing.find((config) => config.name === name);
  const foreign = streams.find(({ name, republish }) => find(name) && find(name)!.republish?.src !== republish!.src);
  if (foreign) {
    const hint = "Give acpbus a NATS account of its own.";
    throw runtimeError("BUS_IN_USE", `The bus has a stream ${foreign.name} that is not acpbus's.`, hint);
  }
  const bucket = { history: 1, replicas };
  await Promise.all([
    ...streams.map(async (stream) => {
      const [config, wanted] = [find(stream.name), { ...limits, subjects: [stream.republish!.src] }];
      if (!config) await manager.streams.add({ ...stream, ...wanted, num_replicas: replicas });
      else if (config.subjects[0] !== wanted.subjects[0] || (storeBytes && config.max_bytes !== limits.max_bytes))
        await manager.streams.update(stream.name, wanted);
    }),
    find(STREAMS.index) ?? new Kvm(js).create(INDEX_BUCKET, bucket),
  ]);
  if (!farm) return;
  // Members may not make streams. The hosts' bucket comes last, so whoever finds it finds everything.
  if (!find(STREAMS.bodies)) await (await import("./bodies.ts")).bodyBucket(link, replicas);
  const republish = { src: subjects.hosts("at.>"), dest: subjects.beats(">") };
  if (!find(STREAMS.hosts)) await new Kvm(js).create(HOSTS_BUCKET, { ...bucket, republish });
  const ours: string[] = Object.values(STREAMS);
  for (const { name, num_replicas } of existing)
    if (ours.includes(name) && num_replicas < replicas) await manager.streams.update(name, { num_replicas: replicas });
}
