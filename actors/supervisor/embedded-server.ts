import { EventEmitter, once } from "node:events";
import { join } from "node:path";
import type { Logger } from "pino";
import type { BusPort } from "../../machines/bus.ts";
import type { Life } from "../../machines/keeper.ts";
import { runtimeError } from "../../model/errors.ts";
import { parseEndpoint } from "../../model/farm/names.ts";
import { Bus, localAddress } from "../../transport/bus/bus.ts";
import { provision } from "../../transport/bus/provision.ts";
import { type Hub, readHub } from "../../transport/farm/membership.ts";
import { findServerBinary } from "../../transport/server/binary.ts";
import { type ServerSettings, writeServerConfig } from "../../transport/server/config.ts";
import { noteServerVersion, readHost } from "../../transport/server/host.ts";
import { launchServer } from "../../transport/server/process.ts";
import { type BusRecord, publishRecord } from "../../transport/server/record.ts";
import type { Home } from "../../transport/system/home.ts";
import type { Nursery } from "../../transport/system/nursery.ts";
import { identify, isRunning, signalProcess } from "../../transport/system/process-table.ts";
import { randomId } from "../../transport/system/random.ts";

export interface EmbeddedServerOptions {
  home: Home;
  nursery: Nursery;
  log: Logger;
  identity: Omit<BusRecord, "server" | "port" | "token">;
  progress(line: string): void;
}

const RELOAD_LIMIT_MS = 10_000;
const WILDCARDS: Record<string, string> = { "0.0.0.0": "127.0.0.1", "::": "[::1]" };

/** The embedded nats-server across its restarts, and the supervisor's own connection to it. */
export class EmbeddedServer {
  /** Waits out a restart: the turns that are running carry on once the server is back. */
  readonly bus = new Bus({ locate: async () => localAddress(this.locate()), patienceMs: Infinity });
  private readonly options: EmbeddedServerOptions;
  private readonly events = new EventEmitter();
  private record?: BusRecord;
  private settings?: ServerSettings;

  constructor(options: EmbeddedServerOptions) {
    this.options = options;
  }

  get isHub(): boolean {
    return this.settings?.hub !== undefined;
  }

  /** It listens elsewhere than the farm's file says. */
  get isStale(): boolean {
    const [wanted, running] = [readHub(this.options.home), this.settings?.hub];
    return wanted?.listen !== running?.listen || wanted?.certificate !== running?.certificate;
  }

  /** Resolves when the server is back after `begin` has ended it. */
  async restart(begin: () => void): Promise<void> {
    const up = once(this.events, "up");
    begin();
    await up;
  }

  /** Resolves once the server has let in the members that are new, and cut off those that have gone. */
  async reloadUsers(): Promise<void> {
    const settings = this.settings!;
    writeServerConfig({ ...settings, hub: { ...settings.hub!, members: readHub(settings.home)!.members } });
    const reloaded = once(this.events, "reloaded", { signal: AbortSignal.timeout(RELOAD_LIMIT_MS) });
    signalProcess(this.locate().server.pid, "SIGHUP");
    await reloaded.catch(() => {
      throw runtimeError(
        "BUS_RELOAD_FAILED",
        "nats-server did not take the new list of members.",
        "See `acpbus supervisor logs`.",
      );
    });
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
    let exited: Promise<unknown> | undefined;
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
        const onLog = (line: string) => {
          // The passwords are random, and in a file that only this user can read.
          log[/\[(ERR|FTL|WRN)\](?! Plaintext passwords)/.test(line) ? "warn" : "debug"](
            { source: "nats-server" },
            line,
          );
          if (line.includes("[INF] Reloaded server configuration")) this.events.emit("reloaded");
        };
        const hub = readHub(home);
        this.settings = { home, binary, token, hub };
        const { child, port } = await launchServer({ ...this.settings, nursery, tree, onLog });
        exited = once(child, "exit").then(([code, signal]) => report?.({ type: "exited", exit: { code, signal } }));
        const server = { ...identify(child.pid!), version: binary.version };
        this.record = { ...identity, port, token, server, hub: hub && wayIn(hub) };
      },
      provision: async () => {
        await provision(this.bus, { storeBytes: identity.storeBytes, farm: this.isHub });
        if (over) return;
        this.advertise();
        this.events.emit("up");
        log.info({ busPid: this.record!.server.pid, serverVersion: binary.version }, "bus is up");
      },
      onExit(listener) {
        report = listener;
        return () => (report = undefined);
      },
      async terminate() {
        await tree.signal("SIGTERM");
        await exited;
        nursery.forget(tree);
      },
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

/** How this host's own clients reach a bus that is open to a farm. */
function wayIn({ listen, certificate }: Hub): BusRecord["hub"] {
  return { host: WILDCARDS[parseEndpoint(listen)!.host] ?? listen.slice(0, listen.lastIndexOf(":")), certificate };
}
