import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Life } from "../../machines/keeper.ts";
import type { LinkEvent, MemberInput, MemberPort } from "../../machines/member.ts";
import type { Tether, Work } from "../../model/commands.ts";
import { messageOf } from "../../model/errors.ts";
import type { Owner } from "../../model/events.ts";
import { HEARTBEAT_MS, type Presence } from "../../model/farm/presence.ts";
import { hostHome, isFarmHome, isPool } from "../../model/homes.ts";
import { PRODUCT } from "../../model/product.ts";
import type { SessionSpec } from "../../model/session.ts";
import type { Bus } from "../../transport/bus/bus.ts";
import { encode } from "../../transport/bus/codec.ts";
import { takeCensus } from "../../transport/bus/hosts.ts";
import { subjects } from "../../transport/bus/subjects.ts";
import { farmBus } from "../../transport/farm/farm-bus.ts";
import type { Farm } from "../../transport/farm/membership.ts";
import { hasDiskRoom } from "../../transport/system/home.ts";
import { listenForWork } from "../supervisor/hints.ts";
import type { Host } from "../supervisor/host.ts";
import { sweepOneShots } from "../supervisor/kept-one-shots.ts";
import type { Owners } from "../supervisor/owners.ts";
import type { Site } from "../supervisor/site.ts";
import { admitRemote, realPath } from "./admission.ts";
import { Heart } from "./heart.ts";
import { Pools } from "./pools.ts";
import { Pulses } from "./pulses.ts";

const SWEEP_EVERY_MS = 10_000;
const TROUBLE_LOG_MS = 30_000;
const SHOW_EVERY_MS = 100;
/** So many fit one message. */
const SHOWN_ACTORS = 600;

/** This host on a farm's bus: the member machine's effects, and the site of the sessions that it owns there. */
export class FarmLink implements MemberPort, Site {
  readonly bus: Bus;
  readonly rivals: Pools;
  private readonly host: Host;
  private readonly owners: Owners;
  private readonly farm: Farm;
  private readonly home: string;
  private readonly heart: Heart;
  private readonly pulses: Pulses;
  private clockOffset = 0;
  private phase: "joining" | "serving" | "leaving" | "gone" = "joining";
  private lastShown = -Infinity;
  private lastTrouble = -Infinity;

  constructor(host: Host, owners: Owners, farm: Farm) {
    [this.host, this.owners, this.farm] = [host, owners, farm];
    const home = (this.home = hostHome(farm.kind === "member" ? farm.id : host.id));
    const bus = (this.bus =
      farm.kind === "hub"
        ? host.bus
        : farmBus(farm, { patienceMs: Infinity, onTrouble: (error) => this.report(error) }));
    this.pulses = new Pulses(bus);
    this.heart = new Heart({
      bus,
      home,
      presence: () => this.presence(),
      onStored: (beat, sinceLastMs) => {
        this.pulses.tick(sinceLastMs);
        this.rivals.onOwnBeat(beat, sinceLastMs);
      },
    });
    this.rivals = new Pools(host, bus, home, this.heart);
  }

  life(): Life<MemberInput> {
    const release = async () => {
      if (this.owners.farm === this) this.owners.farm = undefined;
      this.host.metrics.farmConnected = false;
      if (this.bus !== this.host.bus) await this.bus.close();
    };
    return { input: { port: this }, release };
  }

  get owner(): Owner {
    return this.host.ownerAs(this.home);
  }

  now(): number {
    return Date.now() + this.clockOffset;
  }

  isPresent(tether: Tether): boolean {
    return "pulse" in tether && this.pulses.isPresent(tether.pulse);
  }

  admit(work: Work, spec: SessionSpec): ReturnType<Site["admit"]> {
    return admitRemote(this.host, work, spec);
  }

  connect = async (): Promise<void> => {
    ({ clockOffset: this.clockOffset } = await takeCensus(this.bus));
    this.host.log.info({ home: this.home }, "joined the farm's bus");
  };

  serve = (listener: (event: LinkEvent) => void): (() => void) => {
    const { host, bus } = this;
    [this.phase, this.owners.farm, host.metrics.farmConnected] = ["serving", this, true];
    const stops = [
      this.heart.start(listener),
      listenForWork(
        bus,
        this.home,
        ({ key, upTo }) => this.phase === "serving" && host.send({ type: "wake", key, upTo }),
        host.onError,
        SWEEP_EVERY_MS,
      ),
      ...(this.farm.kind === "outside" ? [sweepOneShots(bus, join(host.home.run, "swept-farm"), host.onError)] : []),
      bus.subscribe({ subject: subjects.rollCall, onMessage: () => this.showActors() }),
      () => this.rivals.join([]),
    ];
    this.offerChanged();
    return () => stops.forEach((stop) => stop());
  };

  /** Pooled sessions are handed back, to be placed again by the offer as it is now. */
  offerChanged(): void {
    if (this.phase !== "serving") return;
    this.tellOwners("drain", isPool);
    this.rivals.join(this.host.settings.offered?.offer.pools ?? []);
    void this.heart.tell();
  }

  suspend(): void {
    this.host.metrics.farmConnected = false;
    this.host.log.warn("cut off from the farm; the agents of pooled sessions are suspended");
    this.tellOwners("suspend", isPool);
  }

  resume(): void {
    this.host.metrics.farmConnected = true;
    this.host.log.info("back in touch with the farm");
    this.tellOwners("resume", isPool);
  }

  leave = async (): Promise<void> => {
    this.phase = "leaving";
    this.rivals.join([]);
    this.owners.farm = undefined;
    this.tellOwners("stop", isFarmHome);
    await this.host.until(({ owners }) => ![...owners].some(isFarmHome));
    this.phase = "gone";
    await Promise.race([this.heart.tell(), sleep(HEARTBEAT_MS, undefined, { ref: false })]);
  };

  private tellOwners(type: "drain" | "suspend" | "resume" | "stop", matches: (key: string) => boolean): void {
    for (const key of this.host.owned.filter(matches)) this.host.send({ type: "tellOwner", key, event: { type } });
  }

  /** The host's own sessions, flows and webhooks are not the farm's to see. */
  private showActors(): void {
    if (performance.now() - this.lastShown < SHOW_EVERY_MS) return;
    this.lastShown = performance.now();
    const tree = this.host.actors();
    const children = tree.children
      .filter(({ id }) => isFarmHome(id) || id.startsWith("member-"))
      .slice(0, SHOWN_ACTORS);
    this.bus.hint(subjects.actors(this.home), encode({ ...tree, children }));
  }

  private presence(): Presence {
    const { settings, boot, slots, takesWork, storeBytes, home } = this.host;
    const offer = settings.offered?.offer;
    return {
      name: settings.name,
      boot,
      version: PRODUCT.version,
      state: this.phase === "gone" ? "stopped" : takesWork && this.phase === "serving" ? "serving" : "draining",
      // Callers may know a root by its real path.
      offer: offer && {
        ...offer,
        roots: [...new Set([...offer.roots, ...offer.roots.map((root) => realPath(root, home))])],
      },
      load: slots.load,
      owns: this.phase === "gone" ? [] : [...this.rivals.announced],
      storeBytes: this.farm.kind === "hub" ? (hasDiskRoom(home) ? storeBytes : 0) : undefined,
    };
  }

  private report(error: unknown): void {
    if (performance.now() - this.lastTrouble < TROUBLE_LOG_MS) return;
    this.lastTrouble = performance.now();
    this.host.log.warn(`the farm's bus does not answer: ${messageOf(error)}`);
  }
}
