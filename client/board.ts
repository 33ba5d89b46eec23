import { setImmediate, setTimeout as sleep } from "node:timers/promises";
import { isFlowKey } from "../model/flow/commands.ts";
import { sessionKey } from "../model/homes.ts";
import type { SessionState } from "../model/session.ts";
import { endOfLog } from "../transport/bus/event-reader.ts";
import { EVERY_SESSION, MessageFollower } from "../transport/bus/follow.ts";
import { inboxSizes } from "../transport/bus/inbox.ts";
import { tailOf } from "../transport/bus/subjects.ts";
import type { Connection } from "./connection.ts";
import { keepServed } from "./events.ts";

/** A session that streams is read again no more often than this. */
const REREAD_MS = 150;
/** For what leaves no record: a queued prompt, a host's heartbeat, a summary that is deleted after its tombstone. */
const POLL_MS = 1000;
const READS_AT_ONCE = 100;

/** The state of every session on one bus, kept current. */
export class Board {
  readonly connection: Connection;
  /** By key. */
  readonly states = new Map<string, SessionState>();
  inboxes = new Map<string, number>();
  isLoading = true;
  /** Counts the records of flow runs, so that a reader can tell when to look at them again. */
  flowRecords = 0;
  private readonly onChange: () => void;
  private readonly stale = new Set<string>();
  private recent = new Set<string>();
  private wake?: () => void;

  constructor(connection: Connection, onChange: () => void) {
    this.connection = connection;
    this.onChange = onChange;
  }

  /** Goes on until `signal` aborts or the bus fails. */
  async run(signal: AbortSignal): Promise<void> {
    const { connection } = this;
    const follower = new MessageFollower(connection.bus, EVERY_SESSION, await endOfLog(connection.bus));
    signal.addEventListener("abort", () => follower.close());
    try {
      await Promise.all([this.hear(follower), this.load(signal), this.reread(signal), this.poll(signal)]);
    } finally {
      follower.close();
    }
  }

  private async hear(follower: MessageFollower): Promise<void> {
    for await (const page of follower) {
      for (const { subject } of page) this.stale.add(tailOf(subject));
      this.wake?.();
    }
  }

  private async load(signal: AbortSignal): Promise<void> {
    for await (const page of this.connection.index.summaries()) {
      for (const state of page) {
        const key = sessionKey(state.spec);
        this.keep(key, state);
        // Only a summary that names an owner can lag behind its log.
        if (state.owner) this.stale.add(key);
      }
      this.wake?.();
      this.onChange();
      await setImmediate(undefined, { signal });
    }
    this.isLoading = false;
    this.onChange();
  }

  private async reread(signal: AbortSignal): Promise<void> {
    for (;;) {
      if (this.stale.size === 0) await new Promise<void>((resolve) => (this.wake = resolve));
      const keys = [...this.stale];
      this.stale.clear();
      for (const key of keys) this.recent.add(key);
      await this.read(keys);
      await sleep(REREAD_MS, undefined, { signal });
    }
  }

  private async poll(signal: AbortSignal): Promise<void> {
    for (let earlier = new Set<string>(); ; await sleep(POLL_MS, undefined, { signal })) {
      await Promise.all([keepServed(this.connection), this.connection.refresh()]);
      const settled = [...earlier].filter((key) => !this.recent.has(key));
      [earlier, this.recent] = [this.recent, new Set()];
      await this.read(settled);
    }
  }

  private keep(key: string, state: SessionState): void {
    if (state.seq >= (this.states.get(key)?.seq ?? 0)) this.states.set(key, state);
  }

  private async read(keys: string[]): Promise<void> {
    const { bus, index } = this.connection;
    const readOne = async (key: string) => {
      if (isFlowKey(key)) return void this.flowRecords++;
      const state = await index.state(key);
      if (state) this.keep(key, state);
      else this.states.delete(key);
    };
    for (let start = 0; start < keys.length; start += READS_AT_ONCE)
      await Promise.all(keys.slice(start, start + READS_AT_ONCE).map(readOne));
    this.inboxes = await inboxSizes(bus);
    this.onChange();
  }
}
