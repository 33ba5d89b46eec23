import type { Tether } from "../../model/commands.ts";
import { AcpbusError } from "../../model/errors.ts";
import type { Wanted } from "../../model/farm/offer.ts";
import { HEARTBEAT_MS } from "../../model/farm/presence.ts";
import { isUp, type Roster } from "../../model/farm/roster.ts";
import { hostHome, isFarmHome } from "../../model/homes.ts";
import { isoTime } from "../../model/time.ts";
import type { Bus } from "../../transport/bus/bus.ts";
import { type Census, takeCensus } from "../../transport/bus/hosts.ts";
import { SessionIndex } from "../../transport/bus/session-index.ts";
import { subjects } from "../../transport/bus/subjects.ts";
import { farmBus } from "../../transport/farm/farm-bus.ts";
import { busIdOf, type Farm } from "../../transport/farm/membership.ts";
import type { Home } from "../../transport/system/home.ts";
import { randomId } from "../../transport/system/random.ts";
import { diskFull, refusal, StoreGauge } from "../admission.ts";
import { type Connection, PATIENCE_MS } from "../connection.ts";
import type { LocalConnection } from "../local-connection.ts";

/** For the first connection. A cluster may be choosing a leader; a hub is either there or not. */
const FIRST_PATIENCE_MS = { member: 2000, outside: 10_000 };
/** Between two censuses, for a client that sends prompts without a pause. */
const ROSTER_MS = 3000;

interface Surroundings {
  state: Home;
  progress(line: string): void;
  local(): Promise<LocalConnection>;
}

/** A client's connection to its farm's bus. On the hub that is the local one. */
export class FarmConnection implements Connection {
  readonly farm: Farm;
  readonly id: string;
  readonly bus: Bus;
  readonly index: SessionIndex;
  readonly state: Home;
  readonly progress: (line: string) => void;
  private readonly surroundings: Surroundings;
  private readonly gauge: StoreGauge;
  /** This host's supervisor, where it has a part in this connection's work. */
  private local?: LocalConnection;
  private attachedBoot?: string;
  private census!: Census & { at: number };
  private counting?: Promise<void>;
  private pulse?: { id: string; timer: NodeJS.Timeout };
  private readonly noted = new Set<string>();
  private feeds = 0;

  static async open(farm: Farm, surroundings: Surroundings): Promise<FarmConnection> {
    const local = farm.kind === "hub" ? await surroundings.local() : undefined;
    const connection = new FarmConnection(farm, surroundings, local);
    try {
      if (farm.kind !== "hub") await connection.bus.retry(async () => {}, FIRST_PATIENCE_MS[farm.kind]);
      await connection.count();
      return connection;
    } catch (error) {
      await connection.close();
      throw error;
    }
  }

  private constructor(farm: Farm, surroundings: Surroundings, local?: LocalConnection) {
    [this.farm, this.surroundings, this.local] = [farm, surroundings, local];
    ({ state: this.state, progress: this.progress } = surroundings);
    this.bus = farm.kind === "hub" ? local!.bus : farmBus(farm, { patienceMs: PATIENCE_MS });
    this.id = farm.kind === "hub" ? local!.id : busIdOf(farm);
    this.index = new SessionIndex(this.bus);
    this.gauge = new StoreGauge(this.bus);
  }

  get outside(): Connection["outside"] {
    return this.farm.kind === "outside" ? this.farm.bus : undefined;
  }

  get roster(): Roster {
    return this.census.roster;
  }

  get sealKey(): string {
    return this.local?.sealKey ?? "";
  }

  get waiting(): number {
    return this.feeds;
  }

  set waiting(count: number) {
    if (this.local) this.local.waiting += count - this.feeds;
    this.feeds = count;
  }

  /** Has this host's supervisor serve the outside bus, and gives the home of its own sessions there. */
  async attach(): Promise<string> {
    const local = (this.local ??= await this.surroundings.local());
    await local.ensureServed();
    if (this.farm.kind === "outside" && this.attachedBoot !== local.record.boot) {
      await local.ask("reload", { bus: this.farm.bus });
      this.attachedBoot = local.record.boot;
    }
    return hostHome(local.record.host);
  }

  now(): number {
    return Date.now() + this.census.clockOffset;
  }

  tether(home: string): Tether {
    if (!isFarmHome(home) && this.local) return this.local.tether();
    const id = this.pulse?.id ?? randomId();
    this.pulse ??= { id, timer: setInterval(() => this.bus.hint(subjects.pulse(id)), HEARTBEAT_MS).unref() };
    return { pulse: id };
  }

  async refresh(): Promise<void> {
    if (performance.now() - this.census.at > HEARTBEAT_MS) await this.count();
  }

  count(): Promise<void> {
    return (this.counting ??= takeCensus(this.bus)
      .then((census) => void (this.census = { ...census, at: performance.now() }))
      .finally(() => (this.counting = undefined)));
  }

  isLive(boot: string): boolean {
    return this.local?.isLive(boot) || this.roster.isLive(boot);
  }

  nameOf(home: string): string {
    return this.roster.nameOf(home);
  }

  async isOwnHome(home: string): Promise<boolean> {
    return !isFarmHome(home) || (this.farm.kind === "outside" && home === (await this.attach()));
  }

  async requireOffer(home: string, wanted: Wanted, { now = false } = {}): Promise<void> {
    const check = () => {
      if (!this.roster.willing(home, wanted).some(({ state }) => state === "online") && now)
        throw refusal(
          "HOST_UNAVAILABLE",
          `${this.absence(home)}.`,
          "`acpbus hosts` shows which are up. On a host that is not, run `acpbus supervisor start`.",
        );
    };
    try {
      if (performance.now() - this.census.at > ROSTER_MS) await this.count();
      check();
    } catch (error) {
      if (!(error instanceof AcpbusError) || error.failure.origin !== "queue") throw error;
      // The offer may be newer than what we know.
      await this.count();
      check();
    }
  }

  async requireRoom(bytes: number): Promise<void> {
    if (this.farm.kind === "hub") return this.local!.requireRoom(bytes);
    // An outside cluster refuses for itself.
    const limit = this.roster.hosts.find(({ role }) => role === "hub")?.presence?.storeBytes;
    if (limit === 0) throw diskFull("the hub's store");
    if (limit) await this.gauge.require(bytes, limit);
  }

  async ensureServed(home?: string, { quiet = false } = {}): Promise<void> {
    const isOwn = this.farm.kind === "outside" && this.local && home === hostHome(this.local.record.host);
    if (isOwn) return void (await this.attach());
    if (this.farm.kind === "hub") await this.local!.ensureServed();
    if (!home || !isFarmHome(home)) return;
    if (quiet) await this.refresh();
    const hosts = this.roster.serving(home);
    if (hosts.length === 0 && quiet) throw new AcpbusError(this.roster.departure(home));
    if (hosts.some(isUp)) this.noted.delete(home);
    else if (!this.noted.has(home)) {
      this.noted.add(home);
      this.progress(`${this.absence(home)}. Its queue runs when it is back.`);
    }
  }

  async close(): Promise<void> {
    clearInterval(this.pulse?.timer);
    if (this.farm.kind !== "hub") await this.bus.close();
  }

  private absence(home: string): string {
    const hosts = this.roster.serving(home);
    const last = Math.max(0, ...hosts.map(({ lastContact }) => lastContact));
    return `${this.roster.describe(home)} ${hosts.some(isUp) ? "takes no new work now" : `is not up, and was last heard at ${isoTime(last)}`}`;
  }
}
