import { rmSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { addressOf, SERVERS } from "./network.ts";
import type { Service } from "./service.ts";

const FORMING_MS = 12_000;
const TRIES = 5;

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

/** New 2.10 servers that start in the same instant may leave one of them out of JetStream for good. */
export async function formCluster(servers: Service[], stores: string[]): Promise<void> {
  for (let tries = 0; tries < TRIES; tries++) {
    for (const server of servers) server.start();
    for (const deadline = Date.now() + FORMING_MS; Date.now() < deadline; await sleep(100))
      if ((await Promise.all(SERVERS.map(leadsAll))).includes(true)) return;
    console.log("The servers did not form a cluster of three, and are started afresh");
    await Promise.all(servers.map((server) => server.kill()));
    for (const store of stores) rmSync(store, { recursive: true, force: true });
  }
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
