import { setTimeout as sleep } from "node:timers/promises";
import { addressOf, SERVERS } from "./network.ts";
import type { Service } from "./service.ts";

const FORMING_MS = 60_000;

export function serverConfig(name: string, store: string, tls: object, token: string): string {
  const address = addressOf(name);
  const routes = SERVERS.filter((peer) => peer !== name).map((peer) => `nats://${addressOf(peer)}:6222`);
  const config = {
    server_name: name,
    listen: `${address}:4222`,
    http: `${address}:8222`,
    tls,
    authorization: { token },
    jetstream: { store_dir: store },
    cluster: { name: "chaos", listen: `${address}:6222`, routes },
  };
  return JSON.stringify(config, null, 2);
}

export async function formCluster(servers: Service[]): Promise<void> {
  for (const server of servers) server.start();
  for (const deadline = Date.now() + FORMING_MS; Date.now() < deadline; await sleep(100))
    if ((await Promise.all(SERVERS.map(leadsAll))).includes(true)) return;
  throw new Error("The servers do not form a cluster.");
}

async function leadsAll(name: string): Promise<boolean> {
  try {
    const { meta_cluster: meta } = await (await fetch(`http://${addressOf(name)}:8222/jsz`)).json();
    return meta.leader === name && meta.cluster_size === SERVERS.length;
  } catch {
    // It is not listening yet.
    return false;
  }
}
