import type { Caller } from "../../model/commands.ts";
import type { Offer } from "../../model/farm/offer.ts";
import type { Endpoint } from "../../model/farm/names.ts";
import type { OutsideBus } from "../../model/farm/outside-bus.ts";
import type { PermissionPolicy } from "../../model/permissions.ts";
import type { Webhook } from "../../model/webhooks.ts";
import type { Farm } from "../../transport/farm/membership.ts";

/** What a supervisor takes from the user's config. It is read again whenever that changes. */
export interface HostSettings {
  name: string;
  slots: number;
  farm?: Farm;
  /** The outside bus that its own flag, environment or config names. */
  ownBus?: OutsideBus;
  webhooks: Webhook[];
  metrics?: Endpoint;
  offered?: OfferedWork;
}

/** The offer, and what it takes to run remote work under it. */
export interface OfferedWork {
  offer: Offer;
  /** How many of each agent are started ahead. */
  warm: Record<string, number>;
  disableExec: boolean;
  /** This host's own command, environment and secrets for an agent. The same object each time. */
  launch(agent: string): Promise<{ caller: Caller; settleMs?: number }>;
  /** The host's rules for work in a directory. */
  policyAt(directory: string): Promise<PermissionPolicy | undefined>;
}

/** What a command hands to a supervisor that is already running, or that was started without it. It stays in memory. */
export interface Loan {
  env?: Record<string, string>;
  bus?: OutsideBus;
}
