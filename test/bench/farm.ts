// A farm on loopback, with TLS: what it carries, how soon subscribers hear, and what more hosts cost.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Bus, localAddress } from "../../transport/bus/bus.ts";
import { beat } from "../../transport/bus/hosts.ts";
import { readRecord } from "../../transport/server/record.ts";
import { homeAt } from "../../transport/system/home.ts";
import { freePort } from "../support/free-port.ts";
import { median } from "./measure.ts";
import { processTrees } from "./processes.ts";
import { printed } from "./rows.ts";
import { Sandbox } from "./sandbox.ts";
import type { Finding, Study } from "./studies.ts";

const SESSIONS = 50;
const MANY_HOSTS = 1000;

const stateOf = (host: Sandbox) => homeAt(join(host.folder, ".acpbus"));
const recordOf = (host: Sandbox) => readRecord(stateOf(host));

async function load(host: Sandbox, job: string, options: object) {
  const script = join(import.meta.dirname, "farm-load.mjs");
  return JSON.parse((await host.node(script, dirname(host.client.script), job, JSON.stringify(options))).stdout);
}

/** The supervisor and its server, in MB. */
function memoryOf(host: Sandbox): number {
  const { supervisor, server } = recordOf(host);
  const own = processTrees([supervisor.pid]).filter(({ pid }) => pid === supervisor.pid || pid === server.pid);
  return own.reduce((sum, { rssKb }) => sum + rssKb / 1024, 0);
}

class Farm {
  readonly members: Sandbox[] = [];
  readonly remote;

  constructor(readonly hub: Sandbox) {
    this.remote = { agent: "fx", on: "ci", cwd: hub.folder };
  }

  static async with(hub: Sandbox, use: (farm: Farm) => Promise<Finding[]>): Promise<Finding[]> {
    const farm = new Farm(hub);
    await hub.cli("farm", "init", "--listen", `127.0.0.1:${await freePort()}`, "--name", "hub");
    try {
      return await use(farm);
    } finally {
      for (const member of farm.members) await member.remove();
    }
  }

  async add(role: string, offer?: object): Promise<Sandbox> {
    const host = new Sandbox(this.hub.client, this.hub.setup, { FIXTURE_STATE: join(this.hub.folder, "agent-state") });
    const name = `${role}-${this.members.push(host)}`;
    const config = {
      agents: { fx: { command: host.setup.agentCommand } },
      offer: offer && { agents: ["fx"], roots: [this.hub.folder], pools: ["ci"], ...offer },
    };
    mkdirSync(stateOf(host).root);
    writeFileSync(join(stateOf(host).root, "config.json"), JSON.stringify(config));
    const { stdout: invite } = await this.hub.cli("--format", "quiet", "farm", "invite", "--role", role);
    await host.cli("farm", "join", invite.trim(), "--name", name);
    return host;
  }

  on(host: Sandbox, ...args: string[]) {
    return host.cli("--on", "ci", "--cwd", this.hub.folder, "--format", "quiet", "fx", ...args);
  }
}

async function medianOf(count: number, sample: () => Promise<number>): Promise<number> {
  const samples = [];
  for (let round = 0; round < count; round++) samples.push(await sample());
  return median(samples);
}

const rateOf = (work: string, { rate }, floor?: number): Finding => ({ work, value: rate, unit: " a second", floor });

export const farmStudies: Study[] = [
  {
    work: "farm: one host's turns and subscribers",
    async run(host) {
      const scope = { agent: host.setup.agentCommand };
      const turns = () => load(host, "turns", { ...scope, sessions: SESSIONS });
      const alone = await turns();
      const subscriber = spawn(host.setup.node, [host.client.script, "events"], { env: { HOME: host.folder } });
      await once(subscriber.stderr, "data");
      subscriber.kill("SIGSTOP");
      const stalled = await turns().finally(() => subscriber.kill("SIGKILL"));
      const { p50, p99 } = await load(host, "latency", { ...scope, updates: 10_000 });
      return [
        rateOf("Turns across 50 sessions through the library, one host", alone, 1000),
        rateOf("The same with a stalled subscriber", stalled),
        { work: "From the agent to a subscriber at 1,000 updates a second, median", value: p50, unit: " ms" },
        { work: "The same, 99th percentile", value: p99, unit: " ms", limit: 10 },
      ];
    },
  },
  {
    work: "farm: 1 to 10 workers",
    run: (hub) =>
      Farm.with(hub, async (farm) => {
        const findings = [];
        for (const count of [1, 2, 5, 10]) {
          while (farm.members.length < count) await farm.add("worker", {});
          const label = `${count} worker${count > 1 ? "s" : ""}`;
          findings.push(
            rateOf(
              `Turns across 50 sessions on a pool of ${label}`,
              await load(hub, "turns", { ...farm.remote, sessions: SESSIONS }),
            ),
            {
              work: `Memory of the hub and ${label} after that, agents left out`,
              value: [hub, ...farm.members].reduce((sum, host) => sum + memoryOf(host), 0),
              unit: " MB",
            },
          );
        }
        return findings;
      }),
  },
  {
    work: "farm: commands and takeover",
    run: (hub) =>
      Farm.with(hub, async (farm) => {
        const workers = [await farm.add("worker", { warm: 1 })];
        const operator = await farm.add("operator");
        const saying = async (...args: string[]) => printed(await farm.on(operator, ...args, "echo hi"), "hi\n");
        const exec = await medianOf(7, () => sleep(400).then(() => saying("exec")));
        const { p99 } = await load(operator, "latency", { ...farm.remote, updates: 10_000 });
        await farm.on(operator, "sessions", "new");
        const prompt = await medianOf(11, () => saying("prompt"));
        workers.push(await farm.add("worker", {}));
        process.kill(recordOf(workers[0]).supervisor.pid, "SIGKILL");
        const takeover = await saying("prompt");
        return [
          { work: "A warm prompt with `--on`", value: prompt, unit: " ms" },
          { work: "`exec --on`, with an agent started ahead", value: exec, unit: " ms" },
          {
            work: "From a worker's agent to a subscriber on another host, 99th percentile",
            value: p99,
            unit: " ms",
            limit: 10,
          },
          {
            work: "From a worker's death to an answer from its successor",
            value: takeover / 1000,
            unit: " s",
            limit: 10,
          },
        ];
      }),
  },
  {
    work: "farm: heartbeats of 1,000 hosts",
    run: (hub) =>
      Farm.with(hub, async (farm) => {
        const worker = await farm.add("worker", {});
        const bus = new Bus({ locate: async () => localAddress(recordOf(hub)), patienceMs: 0 });
        const offer = { agents: ["other"], roots: ["/srv/work"], pools: ["ci"], maxPermissions: "approve-reads" };
        const beatAll = (round: number) =>
          Array.from({ length: MANY_HOSTS }, async (_, index) => {
            await sleep(round * 1000 + (index * 1000) / MANY_HOSTS);
            const owns = [0, 1, 2, 3].map((slot) => `pool.ci.${String(index * 4 + slot).padStart(16, "0")}`);
            const presence = {
              name: `h${index}`,
              boot: "boot",
              version: "0",
              state: "serving",
              offer,
              owns,
              load: { slots: 4, agents: 4, idle: 0, waiting: 0 },
            };
            await bus.retry((link) => beat(link, `host.${index}`, presence, 10_000));
          });
        const pids = [recordOf(hub).server.pid, recordOf(worker).supervisor.pid];
        const before = pids.map(cpuMs);
        await Promise.all([0, 1, 2, 3, 4].flatMap(beatAll)).finally(() => bus.close());
        const [server, member] = pids.map((pid, index) => (cpuMs(pid) - before[index]) / 50);
        await farm.on(hub, "sessions", "new");
        return [
          {
            work: "With the heartbeats of 1,000 simulated hosts: the server's share of a core",
            value: server,
            unit: "%",
          },
          { work: "The same: each pool member's share of a core", value: member, unit: "%" },
          {
            work: "The same: a warm prompt with `--on`",
            value: await medianOf(5, async () => (await farm.on(hub, "echo hi")).ms),
            unit: " ms",
          },
        ];
      }),
  },
];

/** Linux counts in hundredths of a second. */
function cpuMs(pid: number): number {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1].split(" ").slice(11, 13);
  return (Number(user) + Number(system)) * 10;
}
