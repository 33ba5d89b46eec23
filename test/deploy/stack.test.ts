// One stack for the whole file. The tests run in order, and the later ones take parts of it away.
import { jetstreamManager } from "@nats-io/jetstream";
import { connect } from "@nats-io/transport-node";
import { afterAll, beforeAll, expect, onTestFailed, test } from "vitest";
import { STREAMS } from "../../transport/bus/subjects.ts";
import { Sandbox, succeeded } from "../support/sandbox.ts";
import { plainServices, up } from "./plain-stack.ts";
import { Project } from "./project.ts";

const project = new Project();
const operator = new Sandbox();
let services, servers, workers, pool;

const ask = async (...args) => (await succeeded(operator.acpbus(["--format", "quiet", ...args]))).trim();
const onPool = (...args) => ask(...pool, "demo", ...args);

function showLogsOnFailure() {
  onTestFailed(() => {
    for (const [name, { running }] of Object.entries(services))
      console.error(name, running?.output.stderr.slice(-3000));
  });
}

async function streams() {
  const nats = await connect({
    servers: servers.map((server) => server.translate("127.0.0.1:4222")),
    token: project.secrets.ACPBUS_BUS_TOKEN,
    tls: { ca: project.read("deploy/tls/ca.pem") },
  });
  try {
    return await (await jetstreamManager(nats)).streams.list().next();
  } finally {
    await nats.close();
  }
}

beforeAll(async () => {
  project.makeSecrets();
  services = await plainServices(project);
  servers = Object.values(services).filter(({ definition }) => definition.image);
  workers = Object.values(services).filter(({ definition }) => definition.build);
  Object.assign(operator.env, {
    ACPBUS_BUS: servers.map((server) => server.translate("tls://127.0.0.1:4222")).join(","),
    ACPBUS_BUS_CA: project.path("deploy/tls/ca.pem"),
    ACPBUS_BUS_TOKEN: project.secrets.ACPBUS_BUS_TOKEN,
  });
  pool = ["--on", "default", "--cwd", workers[0].translate("/workspace")];
});

afterAll(async () => {
  await Promise.all(Object.values(services ?? {}).map((service) => service.stop("SIGKILL")));
  await Promise.all([operator, ...Object.values(services ?? {}).map(({ box }) => box)].map((box) => box.dispose()));
  project.remove();
});

test("three servers and two workers pass their health checks only once they run", async () => {
  showLogsOnFailure();
  expect([servers.length, workers.length]).toEqual([3, 2]);
  expect(await Promise.all([servers[0].isHealthy(), workers[0].isHealthy()])).toEqual([false, false]);
  await up(services);
  const hosts = JSON.parse(await succeeded(operator.acpbus(["--format", "json", "hosts"])));
  expect(hosts).toMatchObject([
    { name: "worker-1", state: "online", offer: { pools: ["default"] } },
    { name: "worker-2", state: "online", offer: { pools: ["default"] } },
  ]);
});

test("the pool answers an operator outside, and a command inside a worker", async () => {
  showLogsOnFailure();
  expect(await onPool("exec", "echo from outside")).toBe("from outside");
  const inside = workers[0].exec([
    "acpbus",
    "--format",
    "quiet",
    "--on",
    "default",
    "demo",
    "exec",
    "echo from inside",
  ]);
  expect(await succeeded(inside)).toBe("from inside\n");
});

test("every stream has three replicas, on servers that sync each write", async () => {
  const replicas = (await streams()).map(({ config }) => [config.name, config.num_replicas]);
  expect(Object.fromEntries(replicas)).toEqual(Object.fromEntries(Object.values(STREAMS).map((name) => [name, 3])));
  for (const server of servers) {
    const { jetstream, cluster, ...facts } = await (await fetch(server.translate("http://127.0.0.1:8222/varz"))).json();
    expect(jetstream.config.sync_always).toBe(true);
    expect(facts).toMatchObject({ auth_required: true, tls_required: true });
    expect(cluster).toMatchObject({ tls_required: true, tls_verify: true });
  }
});

test("a session moves to the other worker with the agent's own history", async () => {
  showLogsOnFailure();
  await onPool("sessions", "new");
  expect(await onPool("remember the first worker")).toBe("remembered");
  const metrics = await Promise.all(
    workers.map((worker) => succeeded(worker.exec(["acpbus", "supervisor", "metrics"]))),
  );
  const owner = workers[metrics.findIndex((text) => /^acpbus_agents\{state="idle"\} 1$/m.test(text))];
  expect((await owner.stop()).code).toBe(0);
  expect(await owner.isHealthy()).toBe(false);
  expect(await onPool("recall")).toBe("the first worker");
});

test("the pool still answers after the server that leads the log is killed", async () => {
  showLogsOnFailure();
  const { leader } = (await streams()).find(({ config }) => config.name === STREAMS.log).cluster;
  await services[leader].stop("SIGKILL");
  expect(await onPool("echo still here ; recall")).toBe("still here\nthe first worker");
});

test("no server or worker has logged a secret", () => {
  for (const { running } of Object.values(services)) {
    const log = running.output.stdout + running.output.stderr;
    expect(log).toMatch(/Server is ready|joined the farm's bus/);
    for (const secret of Object.values(project.secrets)) expect(log).not.toContain(secret);
  }
});
