// A farm on loopback. Each host is a sandbox of its own, and all share one workspace.
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { connect } from "@nats-io/transport-node";
import { test as baseTest, expect, inject } from "vitest";
import { pinned } from "../../transport/bus/bus.ts";
import { subjects } from "../../transport/bus/subjects.ts";
import { freePort } from "./free-port.ts";
import { jsonLines, Sandbox, succeeded } from "./sandbox.ts";

export const printedSoFar = ({ output: { stdout } }) => jsonLines(stdout.slice(0, stdout.lastIndexOf("\n") + 1));

export class FarmHost extends Sandbox {
  readonly name;

  constructor(farm, name) {
    super();
    this.name = name;
    Object.assign(this, { project: farm.workspace });
    this.env.FIXTURE_STATE = join(farm.shared, "agent-state");
  }

  /** The fixture agent is known by the name `fx`. */
  configure({ offer, ...rest } = {}) {
    const agents = { fx: { argv: [...this.agentCommand, ...this.agentFlags] } };
    this.writeConfig({ agents, ...rest, offer: offer && { agents: ["fx"], roots: [this.project], ...offer } });
  }

  /** This host, with each command on the fixture agent sent to a host or pool. */
  on(target) {
    const run = (args, options) => this.acpbus(["--on", target, "fx", ...args], options);
    return Object.assign(Object.create(this), { run });
  }

  /** The JSON that a command with no agent prints. */
  async ask(...args) {
    return JSON.parse(await succeeded(this.acpbus(["--format", "json", ...args])));
  }

  async hostNamed(name) {
    return (await this.ask("hosts")).find((host) => host.name === name);
  }

  /** Starts `events`, and resolves once it follows. */
  async follow(...flags) {
    const running = this.acpbus(["events", ...flags]);
    await expect.poll(() => running.output.stderr).toContain("following events");
    const seen = () => printedSoFar(running);
    const stop = () => (running.child.kill("SIGTERM"), running);
    return { running, seen, stop };
  }

  get membership() {
    return JSON.parse(readFileSync(join(this.state, "farm.json"), "utf8"));
  }

  /** A plain NATS connection with this member's credential. */
  plainClient(options) {
    const { address, id, secret, certificate } = this.membership;
    return connect({
      servers: address,
      user: id,
      pass: secret,
      tls: pinned(certificate),
      inboxPrefix: subjects.replies(id),
      reconnect: false,
      ...options,
    });
  }

  async library() {
    const client = await (await import(join(inject("dist"), "index.js"))).connect({ home: this.state });
    this.clients.push(client);
    return client;
  }

  readonly clients = [];

  async dispose() {
    for (const client of this.clients) await client.close();
    this.signal(
      this.processes().map(({ pid }) => pid),
      "SIGCONT",
    );
    await super.dispose();
  }
}

export class Farm {
  readonly shared = realpathSync(mkdtempSync(join(tmpdir(), "acpbus-farm-")));
  readonly workspace = join(this.shared, "work");
  readonly hosts = [];
  readonly hub;
  address;

  constructor() {
    mkdirSync(this.workspace);
    this.hub = this.host("hub");
  }

  /** A host that has joined nothing. */
  host(name, config?) {
    const host = new FarmHost(this, name);
    host.configure(config);
    this.hosts.push(host);
    return host;
  }

  async open() {
    this.address ??= `127.0.0.1:${await freePort()}`;
    await this.hub.ask("farm", "init", "--listen", this.address, "--name", "hub");
    return this.hub;
  }

  async invite(role) {
    if (!this.address) await this.open();
    return (await succeeded(this.hub.acpbus(["--format", "quiet", "farm", "invite", "--role", role]))).trim();
  }

  async join(role, host) {
    await host.ask("farm", "join", await this.invite(role), "--name", host.name);
    return host;
  }

  worker(name, offer = {}, config = {}) {
    return this.join("worker", this.host(name, { offer: { pools: ["ci"], ...offer }, ...config }));
  }

  member(role) {
    return this.join(role, this.host(role));
  }
}

export const test = baseTest.extend({
  farm: async ({ task }, use) => {
    const farm = new Farm();
    await use(farm);
    if (task.result?.state === "fail") for (const host of farm.hosts) console.error(host.name, host.logTail());
    // The hub goes last, so that the others can say goodbye.
    const ends = await Promise.allSettled(farm.hosts.slice(1).map((host) => host.dispose()));
    await farm.hub.dispose();
    rmSync(farm.shared, { recursive: true, force: true });
    for (const { reason } of ends) if (reason) throw reason;
  },
});
