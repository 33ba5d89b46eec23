import type { Verbs } from "../actors/supervisor/control.ts";
import type { Tether } from "../model/commands.ts";
import { runtimeError } from "../model/errors.ts";
import { isFarmHome } from "../model/homes.ts";
import { PRODUCT } from "../model/product.ts";
import { compareVersions } from "../model/version.ts";
import { Bus, localAddress } from "../transport/bus/bus.ts";
import { seal } from "../transport/bus/seal.ts";
import { SessionIndex } from "../transport/bus/session-index.ts";
import { subjects } from "../transport/bus/subjects.ts";
import { embeddedBusId } from "../transport/farm/membership.ts";
import { type BusRecord, liveRecord, wasStopped } from "../transport/server/record.ts";
import { hasDiskRoom, type Home, homeAt } from "../transport/system/home.ts";
import { identify } from "../transport/system/process-table.ts";
import { diskFull, StoreGauge } from "./admission.ts";
import { type Connection, PATIENCE_MS } from "./connection.ts";
import type { ConnectOptions } from "./options.ts";

/** Shorter than a supervisor stays after the command that was checked for last. */
const SERVED_MS = 50;

/** A client's connection to this host's bus. It starts the supervisor when there is none, and again if that dies. */
export class LocalConnection implements Connection {
  readonly state: Home;
  readonly bus = new Bus({ locate: async () => localAddress(await this.locate()), patienceMs: PATIENCE_MS });
  readonly index = new SessionIndex(this.bus);
  readonly progress: (line: string) => void;
  record!: BusRecord;
  waiting = 0;
  private lastChecked = -Infinity;
  private readonly gauge = new StoreGauge(this.bus);

  static async open(options: ConnectOptions = {}): Promise<LocalConnection> {
    const connection = new LocalConnection(options);
    await connection.bus.retry(async () => connection.greet());
    return connection;
  }

  private constructor({ home, onProgress }: ConnectOptions) {
    this.state = homeAt(home);
    this.progress = onProgress ?? (() => {});
  }

  get id(): string {
    return embeddedBusId(this.record.host);
  }

  get sealKey(): string {
    return this.record.sealKey;
  }

  now = Date.now;
  tether = (): Tether => identify(process.pid);
  async refresh(): Promise<void> {}
  isLive = (boot: string): boolean => boot === this.record.boot;
  /** A farm that has been closed leaves its sessions in the store. */
  nameOf = (home: string): string | undefined => (isFarmHome(home) ? home : undefined);
  isOwnHome = async (home: string): Promise<boolean> => !isFarmHome(home);
  async requireOffer(): Promise<void> {}

  async requireRoom(bytes: number): Promise<void> {
    if (!hasDiskRoom(this.state, bytes)) throw diskFull(this.state.store);
    await this.gauge.require(bytes, this.record.storeBytes);
  }

  /** The server can outlive its supervisor, or be about to stop, and an open connection shows neither. */
  async ensureServed(): Promise<void> {
    if (performance.now() - this.lastChecked < SERVED_MS) return;
    this.lastChecked = performance.now();
    if (liveRecord(this.state)?.token === this.record.token) return;
    await this.bus.disconnect();
    await this.bus.retry(async () => {});
  }

  /** Restarts the supervisor's idle period, or asks an older one to make way. */
  greet(): void {
    this.bus.hint(subjects.supervisor(this.record.host, this.isOutdated ? "yield" : "touch"));
  }

  async ask<Verb extends keyof Verbs>(
    verb: Verb,
    request: Parameters<Verbs[Verb]>[0],
  ): Promise<Awaited<ReturnType<Verbs[Verb]>>> {
    this.requireRelease("0.2.0");
    const { call } = await import("../transport/bus/calls.ts");
    return call<never>(this.bus, subjects.supervisor(this.record.host, verb), {
      sealed: seal(request, this.sealKey, verb),
    });
  }

  requireRelease(oldest: string): void {
    const { version } = this.record;
    if (compareVersions(version, oldest) >= 0) return;
    const message = `The running supervisor is release ${version}, which cannot do this.`;
    throw runtimeError("SUPERVISOR_OUTDATED", message, "Run `acpbus supervisor stop`, and try again.");
  }

  close(): Promise<void> {
    return this.bus.close();
  }

  private get isOutdated(): boolean {
    return compareVersions(PRODUCT.version, this.record.version) > 0;
  }

  private async locate(): Promise<BusRecord> {
    const live = liveRecord(this.state);
    if (live) return (this.record = live);
    if (this.waiting > 0 && wasStopped(this.state)) {
      // A client that waits for ever neither gives up nor undoes the stop.
      if (this.bus.patienceMs === Infinity) throw new Error("the supervisor is stopped");
      const hint = "Queued prompts run when it next starts. `acpbus wait <requestId>` starts it, and follows one.";
      throw runtimeError("SUPERVISOR_STOPPED", "The supervisor was stopped.", hint);
    }
    const { ensureSupervisor } = await import("../transport/server/launch.ts");
    return (this.record = await ensureSupervisor(this.state, this.progress));
  }
}
