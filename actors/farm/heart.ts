import type { LinkEvent } from "../../machines/member.ts";
import { failureOf } from "../../model/errors.ts";
import { type Heartbeat, HEARTBEAT_MS, LEASE_MS, type Presence } from "../../model/farm/presence.ts";
import type { Bus } from "../../transport/bus/bus.ts";
import { beat } from "../../transport/bus/hosts.ts";

export interface HeartOptions {
  bus: Bus;
  home: string;
  presence(): Presence;
  /** `sinceLastMs` is the time since the one before was stored. */
  onStored(beat: Heartbeat, sinceLastMs: number): void;
}

/** Stores this host's presence every second, and at once when it is asked to. One write is in flight. */
export class Heart {
  private readonly options: HeartOptions;
  private askers: (() => void)[] = [];
  private wake?: () => void;

  constructor(options: HeartOptions) {
    this.options = options;
  }

  /** Resolves once the presence as it is now has been stored. */
  tell(): Promise<void> {
    this.wake?.();
    return new Promise((resolve) => this.askers.push(resolve));
  }

  start(listener: (event: LinkEvent) => void): () => void {
    const over = new AbortController();
    void this.run(listener, over.signal);
    return () => {
      over.abort();
      this.wake?.();
    };
  }

  private async run(listener: (event: LinkEvent) => void, over: AbortSignal): Promise<void> {
    const { bus, home, onStored } = this.options;
    for (let lastStored = performance.now(); !over.aborted;) {
      const [sent, presence, told] = [performance.now(), this.options.presence(), this.askers.length];
      let pauseMs = HEARTBEAT_MS / 4;
      try {
        const revision = await bus.retry((link) => beat(link, home, presence, LEASE_MS / 2), 0);
        const now = performance.now();
        listener({ type: "beat", ageMs: now - sent });
        onStored({ home, revision, presence }, now - lastStored);
        for (const resolve of this.askers.splice(0, told)) resolve();
        [lastStored, pauseMs] = [now, this.askers.length > 0 ? 0 : sent + HEARTBEAT_MS - now];
      } catch (error) {
        // JetStream's own refusals, as of a full store, may pass. The bus's word on who we are does not.
        const { detailCode = "BUS_UNAVAILABLE" } = failureOf(error);
        if (detailCode !== "BUS_UNAVAILABLE") return listener({ type: "rejected", error });
      }
      await new Promise<void>((resolve) => {
        const timer = setTimeout(resolve, pauseMs);
        this.wake = () => resolve(clearTimeout(timer));
      });
    }
  }
}
