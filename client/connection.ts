import { runtimeError } from "../model/errors.ts";
import { PRODUCT } from "../model/product.ts";
import { compareVersions } from "../model/version.ts";
import { Bus } from "../transport/bus/bus.ts";
import { SessionIndex } from "../transport/bus/session-index.ts";
import { subjects } from "../transport/bus/subjects.ts";
import { type BusRecord, liveRecord, wasStopped } from "../transport/server/record.ts";
import { type Home, homeAt } from "../transport/system/home.ts";
import type { ConnectOptions } from "./options.ts";

const PATIENCE_MS = 60_000;

/** A client's connection to this host's bus. It starts the supervisor when there is none, and again if that dies. */
export class Connection {
  readonly home: Home;
  readonly bus = new Bus({ locate: () => this.locate(), patienceMs: PATIENCE_MS });
  readonly index = new SessionIndex(this.bus);
  readonly progress: (line: string) => void;
  record!: BusRecord;
  /** How many feeds are open. They give up when the supervisor is stopped on purpose. */
  waiting = 0;

  static async open(options: ConnectOptions = {}): Promise<Connection> {
    const connection = new Connection(options);
    await connection.bus.retry(async ({ nats }) => {
      const { host, version } = connection.record;
      nats.publish(subjects.supervisor(host, compareVersions(PRODUCT.version, version) > 0 ? "yield" : "touch"));
    });
    return connection;
  }

  private constructor({ home, onProgress }: ConnectOptions) {
    this.home = homeAt(home);
    this.progress = onProgress ?? (() => {});
  }

  /** The server can outlive its supervisor, or be about to stop, and an open connection shows neither. */
  async ensureServed(): Promise<void> {
    if (liveRecord(this.home)?.token === this.record.token) return;
    await this.bus.disconnect();
    await this.bus.retry(async () => {});
  }

  close(): Promise<void> {
    return this.bus.close();
  }

  private async locate(): Promise<BusRecord> {
    const live = liveRecord(this.home);
    if (live) return (this.record = live);
    if (this.waiting > 0 && wasStopped(this.home)) {
      const hint = "Queued prompts run when it next starts. `acpbus wait <requestId>` starts it, and follows one.";
      throw runtimeError("SUPERVISOR_STOPPED", "The supervisor was stopped.", hint);
    }
    const { ensureSupervisor } = await import("../transport/server/launch.ts");
    return (this.record = await ensureSupervisor(this.home, this.progress));
  }
}
