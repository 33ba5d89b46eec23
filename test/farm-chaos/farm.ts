// Three clustered servers and three workers, set up as a user would set them up.
import { randomBytes } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { makeCertificate } from "../../transport/farm/certificate.ts";
import { CLUSTERED_SERVER_ENV } from "../support/clustered-server.ts";
import { repoRoot } from "../support/tools.ts";
import { formCluster, serverConfig } from "./cluster.ts";
import { addressOf, Network, SERVERS, WORKERS } from "./network.ts";
import { Service } from "./service.ts";

export const POOL = "ci";
export const AGENT = "fx";

export type Farm = Awaited<ReturnType<typeof startFarm>>;

export async function startFarm({ folder, dist, server }) {
  const directory = (name: string) => {
    mkdirSync(join(folder, name), { recursive: true, mode: 0o700 });
    return join(folder, name);
  };
  const write = (file: string, text: string) => {
    writeFileSync(file, text, { mode: 0o600 });
    return file;
  };
  const network = new Network(directory("network"));
  await network.build();

  const { certificate, key } = await makeCertificate(SERVERS.map(addressOf));
  const tls = { cert_file: write(join(folder, "ca.pem"), certificate), key_file: write(join(folder, "key.pem"), key) };
  const token = randomBytes(24).toString("hex");
  const bus = { url: SERVERS.map((name) => `tls://${addressOf(name)}:4222`), token, tls: { ca: tls.cert_file } };
  const [work, cli] = [directory("work"), [process.execPath, join(dist, "acpbus.cjs")]];
  const makeHome = (name: string, config = {}) => {
    write(join(directory(name), "config.json"), JSON.stringify({ hostName: name, bus, ...config }));
    return directory(name);
  };

  const services: Record<string, Service> = {};
  const crashes: string[] = [];
  const serviceOn = (name: string, argv: string[], env?: object) => {
    const onCrash = (how: string) => crashes.push(`${name} ${how} at ${new Date().toISOString()}`);
    const log = join(folder, `${name}.log`);
    return (services[name] = new Service({ command: network.command(name, argv), env, log, onCrash }));
  };
  const servers = SERVERS.map((name) => {
    const config = write(join(folder, `${name}.conf`), serverConfig(name, directory(name), tls, token));
    return serviceOn(name, [server, "-c", config], CLUSTERED_SERVER_ENV);
  });
  await formCluster(servers);
  for (const name of WORKERS) {
    const home = makeHome(name, {
      agents: { [AGENT]: { argv: [process.execPath, join(repoRoot, "test/fixtures/agent.mjs")] } },
      offer: { agents: [AGENT], roots: [work], pools: [POOL], slots: 8 },
    });
    const env = { ACPBUS_HOME: home, ACPBUS_NATS_SERVER: server, FIXTURE_STATE: directory("conversations") };
    serviceOn(name, [...cli, "supervisor", "run"], env).start();
  }

  const { connect } = await import(join(dist, "index.js"));
  const clientHome = makeHome("client");
  return {
    network,
    services,
    crashes,
    bus,
    work,
    ledger: write(join(folder, "ledger"), ""),
    homeOf: directory,
    connect: () => connect({ home: clientHome, bus }),
    cli: { argv: cli, env: { ...process.env, ACPBUS_HOME: clientHome } },
  };
}
