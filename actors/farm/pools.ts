import { setTimeout as sleep } from "node:timers/promises";
import { refusalOf } from "../../model/farm/offer.ts";
import { Peers } from "../../model/farm/peers.ts";
import type { Heartbeat } from "../../model/farm/presence.ts";
import { poolHome, poolOf, sessionOfKey } from "../../model/homes.ts";
import { type SessionState, unknownSession } from "../../model/session.ts";
import type { Bus } from "../../transport/bus/bus.ts";
import { lastBeat, listenForBeats, takeCensus } from "../../transport/bus/hosts.ts";
import { Inbox } from "../../transport/bus/inbox.ts";
import { SessionIndex } from "../../transport/bus/session-index.ts";
import { type Hint, listenForWork } from "../supervisor/hints.ts";
import type { Host } from "../supervisor/host.ts";
import type { Heart } from "./heart.ts";

/** How long each better-placed member is given to say that it has taken a session. */
const RANK_STEP_MS = 75;
const RANKS = 4;
const SWEEP_EVERY_MS = 5000;

/**
 * Takes this host's share of its pools' sessions. Nobody assigns them: each member queues an unowned session for a slot
 * of its own, the best placed first, and drops it on hearing that another has it. If two claim, the log's fence decides.
 */
export class Pools {
  /** What this host lists in its heartbeat. */
  readonly announced = new Set<string>();
  private readonly host: Host;
  private readonly bus: Bus;
  private readonly self: string;
  private readonly heart: Heart;
  private readonly peers = new Peers();
  private readonly queued = new Map<string, { since: number }>();
  private pools: string[] = [];
  private listeners: (() => void)[] = [];

  constructor(host: Host, bus: Bus, self: string, heart: Heart) {
    [this.host, this.bus, this.self, this.heart] = [host, bus, self, heart];
  }

  /** Leaves the pools that it was in. */
  join(pools: string[]): void {
    const { bus, host } = this;
    for (const stop of this.listeners.splice(0)) stop();
    for (const key of this.queued.keys()) this.drop(key);
    this.pools = pools;
    if (pools.length === 0) return;
    const recount = () => takeCensus(bus).then(({ beats }) => beats.forEach((beat) => this.observe(beat)));
    const listeners = (this.listeners = [
      listenForBeats(
        bus,
        (beat) => this.observe(beat),
        () => void recount().catch(() => {}),
      ),
    ]);
    // Each member must know the others, and they it, before it can tell its own rank.
    Promise.all([recount(), this.heart.tell()]).then(() => {
      if (listeners.length === 0) return;
      const onHint = (hint: Hint) => this.consider(hint);
      listeners.push(...pools.map((pool) => listenForWork(bus, poolHome(pool), onHint, host.onError, SWEEP_EVERY_MS)));
    }, host.onError);
  }

  onOwnBeat(beat: Heartbeat, sinceLastMs: number): void {
    this.observe(beat);
    for (const key of this.peers.tick(sinceLastMs)) this.consider({ key });
  }

  async announce(key: string): Promise<void> {
    this.announced.add(key);
    await this.heart.tell();
  }

  letGo(key: string): void {
    if (this.announced.delete(key)) void this.heart.tell();
  }

  /** Heartbeats reach us only as hints, so the stored one is read before anything is taken from a host. */
  async isHeld(key: string, { owner }: SessionState): Promise<boolean> {
    if (!owner || owner.host === this.self) return false;
    const beat = await this.bus.retry((link) => lastBeat(link, owner.host));
    if (beat) this.observe(beat);
    else this.peers.forget(owner.host);
    return this.peers.isHeldBy(owner, key);
  }

  private observe(beat: Heartbeat): void {
    const released = this.peers.observe(beat);
    if (beat.home !== this.self)
      for (const key of beat.presence.owns) if (this.peers.isOwnedElsewhere(key, this.self)) this.drop(key);
    for (const key of released) this.consider({ key });
  }

  private consider({ key, upTo, isControl }: Hint): void {
    const { host } = this;
    if (host.owns(key)) return host.send({ type: "wake", key, upTo });
    if (!host.takesWork || !this.pools.includes(poolOf(sessionOfKey(key).home) ?? "")) return;
    if ((this.queued.has(key) && !isControl) || this.peers.isOwnedElsewhere(key, this.self)) return;
    const place = this.queued.get(key) ?? { since: performance.now() };
    this.queued.set(key, place);
    this.queue({ key, upTo, isControl }, place).catch((error) => {
      this.drop(key);
      host.onError(error);
    });
  }

  private async queue({ key, upTo, isControl }: Hint, place: { since: number }): Promise<void> {
    const { host, bus } = this;
    const session = sessionOfKey(key);
    // Taken off the queue first, so that a hint which comes during the read is not lost with it.
    if (upTo === undefined) {
      this.queued.delete(key);
      if (!(await new Inbox(bus, session, "").next())) return this.queued.has(key) ? undefined : this.release(key);
      if (this.queued.has(key) && !isControl) return;
      this.queued.set(key, place);
    }
    const state = (await new SessionIndex(bus).summary(key)) ?? unknownSession(session.id, session.home);
    const rank = this.peers.candidatesFor(state).indexOf(this.self);
    const isDelegated = host.slots.hasLoans && (await new Inbox(bus, session, "").next())?.isDelegated;
    if (rank > 0) await sleep(Math.min(rank, RANKS) * RANK_STEP_MS);
    if (this.queued.get(key) !== place) return;
    if (rank < 0 || !host.takesWork || this.peers.isOwnedElsewhere(key, this.self)) return this.drop(key);
    const take = () => {
      this.queued.delete(key);
      host.send({ type: "wake", key });
    };
    // Neither a cancel, a refusal nor the end of a turn that was cut off may wait for a slot.
    const needsAgent = !isControl && !state.owner && !refusalOf("", host.settings.offered?.offer, state.spec);
    host.slots.request(key, take, { since: place.since, isDelegated });
    if (!needsAgent && this.queued.has(key)) take();
  }

  private drop(key: string): void {
    if (this.queued.delete(key)) this.release(key);
  }

  private release(key: string): void {
    if (!this.host.owns(key)) this.host.slots.release(key);
  }
}
