// A real nats-server in a folder of its own, started as the supervisor starts it.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, inject, onTestFinished, vi } from "vitest";
import { Bus, localAddress } from "../../transport/bus/bus.ts";
import { provision } from "../../transport/bus/provision.ts";
import { launchServer } from "../../transport/server/process.ts";
import { homeAt, makePrivateDirectory } from "../../transport/system/home.ts";
import { Nursery } from "../../transport/system/nursery.ts";
import { randomId } from "../../transport/system/random.ts";

// The watchdog runs the built CLI, which the source tree does not hold.
vi.mock("../../transport/system/self.ts", () => ({
  selfCommand: (...args) => [process.execPath, join(inject("dist"), "acpbus.cjs"), ...args],
}));

export const STORE_BYTES = 2 ** 30;

export class TestServer {
  readonly token = randomId(32);
  readonly bus = new Bus({ locate: async () => this.address(), patienceMs: 60_000 });
  private readonly home = homeAt(mkdtempSync(join(tmpdir(), "acpbus-server-")));
  private readonly nursery = new Nursery(randomId());
  private tree;
  port;

  /** Throws while the server is down: its last port may belong to anybody by then. */
  address() {
    if (!this.port) throw new Error("nats-server is not running");
    return localAddress(this);
  }

  async start() {
    const { home, nursery, token } = this;
    makePrivateDirectory(home.run);
    const tree = (this.tree = nursery.newTree());
    ({ port: this.port } = await launchServer({
      home,
      binary: inject("natsServer"),
      token,
      nursery,
      tree,
      onLog() {},
    }));
  }

  async stop(signal = "SIGKILL") {
    this.port = undefined;
    await this.tree.signal(signal);
    this.nursery.forget(this.tree);
  }

  async restart(signal?) {
    await this.stop(signal);
    await this.start();
  }

  /** Another client, closed when the test ends. */
  connect(options = {}) {
    const bus = new Bus({ locate: async () => this.address(), patienceMs: 60_000, ...options });
    onTestFinished(() => bus.close());
    return bus;
  }

  async dispose() {
    await this.bus.close();
    await this.stop();
    this.nursery.close();
    rmSync(this.home.root, { recursive: true, force: true });
  }
}

/** One provisioned server for all the tests of a file. */
export function useServer() {
  const server = new TestServer();
  beforeAll(async () => {
    await server.start();
    await provision(server.bus, { storeBytes: STORE_BYTES });
  });
  afterAll(() => server.dispose());
  return server;
}

export async function collect(iterable) {
  const items = [];
  for await (const item of iterable) items.push(item);
  return items;
}

export const range = (count) => Array.from({ length: count }, (_, index) => index);
