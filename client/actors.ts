import { isUp } from "../model/farm/roster.ts";
import type { ActorNode } from "../model/supervision.ts";
import { decode, isOurs } from "../transport/bus/codec.ts";
import { subjects, tailOf } from "../transport/bus/subjects.ts";
import type { FarmConnection } from "./farm/connection.ts";
import type { LocalConnection } from "./local-connection.ts";

const ANSWER_MS = 1500;

export async function ownActors({ bus, record }: LocalConnection): Promise<ActorNode> {
  const reply = await bus.retry(({ nats }) =>
    nats.request(subjects.supervisor(record.host, "tree"), undefined, { timeout: 5000 }),
  );
  return decode<ActorNode>(reply.data);
}

/** By home: the actors that each host of the farm runs for it. One that does not answer in time is left out. */
export async function farmActors(farm: FarmConnection): Promise<Map<string, ActorNode>> {
  await farm.refresh();
  const trees = new Map<string, ActorNode>();
  const awaited = farm.roster.hosts.filter(isUp).map(({ home }) => home);
  if (awaited.length === 0) return trees;
  return new Promise((resolve) => {
    const finish = () => (clearTimeout(timer), unsubscribe(), resolve(trees));
    const timer = setTimeout(finish, ANSWER_MS);
    const unsubscribe = farm.bus.subscribe({
      subject: subjects.actors(">"),
      onMessage({ subject, data }) {
        if (isOurs(data)) trees.set(tailOf(subject), decode<ActorNode>(data));
        if (awaited.every((home) => trees.has(home))) finish();
      },
    });
    farm.bus.hint(subjects.rollCall);
  });
}
