import { HEARTBEAT_MS } from "../../model/farm/presence.ts";
import type { Bus } from "../../transport/bus/bus.ts";
import { subjects } from "../../transport/bus/subjects.ts";

/** Longer than a cluster takes to choose a new leader, and a caller to find another server. */
const GONE_MS = 15_000;
const UNASKED_MS = 5000;

/** Whether callers on other hosts are still there. Their silence counts only while our own heartbeats succeed. */
export class Pulses {
  private readonly bus: Bus;
  private readonly watched = new Map<string, { silentMs: number; unaskedMs: number; unsubscribe(): void }>();

  constructor(bus: Bus) {
    this.bus = bus;
  }

  isPresent(caller: string): boolean {
    // It becomes part of a subject.
    if (!/^\w{1,64}$/.test(caller)) return false;
    if (!this.watched.has(caller)) {
      const onMessage = () => (watch.silentMs = 0);
      const watch = {
        silentMs: 0,
        unaskedMs: 0,
        unsubscribe: this.bus.subscribe({ subject: subjects.pulse(caller), onMessage }),
      };
      this.watched.set(caller, watch);
    }
    return Object.assign(this.watched.get(caller)!, { unaskedMs: 0 }).silentMs < GONE_MS;
  }

  tick(elapsedMs: number): void {
    const counted = Math.min(elapsedMs, HEARTBEAT_MS);
    for (const [caller, watch] of this.watched) {
      watch.silentMs += counted;
      if ((watch.unaskedMs += counted) > UNASKED_MS && this.watched.delete(caller)) watch.unsubscribe();
    }
  }
}
