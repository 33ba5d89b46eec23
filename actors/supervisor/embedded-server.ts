import { join } from "node:path";
import type { Logger } from "pino";
import type { BusPort } from "../../machines/bus.ts";
import type { Life } from "../../machines/keeper.ts";
import { Bus } from "../../transport/bus/bus.ts";
import { provision } from "../../transport/bus/provision.ts";
import { findServerBinary } from "../../transport/server/binary.ts";
import { noteServerVersion, readHost } from "../../transport/server/host.ts";
import { launchServer } from "../../transport/server/process.ts";
import { type BusRecord, publishRecord } from "../../transport/server/record.ts";
import type { Home } from "../../transport/system/home.ts";
import type { Nursery } from "../../transport/system/nursery.ts";
import { identify, isRunning } from "../../transport/system/process-table.ts";
import { randomId } from "../../transport/system/random.ts";

export interface EmbeddedServerOptions {
  home: Home;
  nursery: Nursery;
  log: Logger;
  identity: Omit<BusRecord, "server" | "port" | "token">;
  progress(line: string): void;
}

/** The embedded nats-server across its restarts, and the supervisor's own connection to it. */
export class EmbeddedServer {
  /** Waits out a restart: the turns that are running carry on once the server is back. */
  readonly bus = new Bus({ locate: async () => this.locate(), patienceMs: Infinity });
  private readonly options: EmbeddedServerOptions;
  private record?: BusRecord;

  constructor(options: EmbeddedServerOptions) {
    this.options = options;
  }

  advertise(): void {
    publishRecord(this.options.home, this.record!);
  }

  newLife(): Life<BusPort> {
    const { home, nursery, log, identity, progress } = this.options;
    const tree = nursery.newTree();
    let binary: { path: string; version: string };
    let report: Parameters<BusPort["onExit"]>[0] | undefined;
    let over = false;
    const port: BusPort = {
      async locate() {
        const minimumVersion = readHost(home)?.serverVersion;
        binary = await findServerBinary({
          cacheDir: join(home.cache, "nats"),
          env: process.env,
          progress,
          minimumVersion,
        });
      },
      launch: async () => {
        const token = randomId(32);
        noteServerVersion(home, binary.version);
        const onLog = (line: string) =>
          log[/\[(ERR|FTL|WRN)\]/.test(line) ? "warn" : "debug"]({ source: "nats-server" }, line);
        const { child, port } = await launchServer({ home, binary, token, nursery, tree, onLog });
        child.once("exit", (code, signal) => report?.({ type: "exited", exit: { code, signal } }));
        this.record = { ...identity, port, token, server: { ...identify(child.pid!), version: binary.version } };
      },
      provision: async () => {
        await provision(this.bus, identity.storeBytes);
        if (over) return;
        this.advertise();
        log.info({ busPid: this.record!.server.pid, serverVersion: binary.version }, "bus is up");
      },
      onExit(listener) {
        report = listener;
        return () => (report = undefined);
      },
      terminate: () => tree.signal("SIGTERM"),
    };
    return {
      input: port,
      async release() {
        over = true;
        await tree.signal("SIGKILL");
        nursery.forget(tree);
      },
    };
  }

  private locate(): BusRecord {
    if (!this.record || !isRunning(this.record.server)) throw new Error("nats-server is not running");
    return this.record;
  }
}
