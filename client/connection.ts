import type { Tether } from "../model/commands.ts";
import type { Wanted } from "../model/farm/offer.ts";
import type { OutsideBus } from "../model/farm/outside-bus.ts";
import type { Bus } from "../transport/bus/bus.ts";
import type { SessionIndex } from "../transport/bus/session-index.ts";
import type { Home } from "../transport/system/home.ts";

/** How long a client waits for a bus that it has had. */
export const PATIENCE_MS = 60_000;

/** A client's connection to a bus: this host's own, or its farm's. Wherever it says `home`, a session's is meant. */
export interface Connection {
  /** Names the bus in cursors. */
  readonly id: string;
  readonly bus: Bus;
  /** Set for an outside cluster. */
  readonly outside?: OutsideBus;
  readonly index: SessionIndex;
  readonly state: Home;
  readonly progress: (line: string) => void;
  /** What a caller's environment is sealed to. */
  readonly sealKey: string;
  /** How many feeds are open. They give up when the supervisor is stopped on purpose. */
  waiting: number;
  /** The clock that inbox entries are dated by. */
  now(): number;
  /** How an owner in that home can tell that this process is still there. */
  tether(home: string): Tether;
  /** Brings `isLive` and `nameOf` up to date. */
  refresh(): Promise<void>;
  isLive(boot: string): boolean;
  /** The name of the host or pool, on a farm. */
  nameOf(home: string): string | undefined;
  /** Throws if the supervisor that is running is older. Absent on a farm, whose hosts are all new enough. */
  requireRelease?(oldest: string): void;
  /** Whether its sessions are this host's own, which take the caller's command and environment. */
  isOwnHome(home: string): Promise<boolean>;
  /** Throws the refusal that remote work would meet. With `now`, also if no host is up to run it. */
  requireOffer(home: string, wanted: Wanted, options?: { now: boolean }): Promise<void>;
  /** Refuses a prompt that the store has no room for. What is already queued is not affected. */
  requireRoom(bytes: number): Promise<void>;
  /** After storing a command, and with `quiet` while nothing comes of it: sees that somebody is there to run it. */
  ensureServed(home?: string, options?: { quiet: boolean }): Promise<void>;
  close(): Promise<void>;
}
