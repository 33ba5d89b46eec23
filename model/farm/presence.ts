import * as z from "zod/mini";
import { poolOf } from "../homes.ts";
import { PERMISSION_MODES } from "../permissions.ts";
import { NAME, ROLES } from "./names.ts";

export const HEARTBEAT_MS = 1000;
/** A pooled owner whose heartbeats have failed for this long suspends its agents. */
export const LEASE_MS = 5000;
/** A host whose heartbeat has stood still for this long is taken for dead. */
export const SILENCE_MS = 7000;

const name = z.string().check(z.regex(NAME));
const strings = z.array(z.string());

/** What a host says of itself in each heartbeat. It comes from another machine, so it is checked. */
export const presenceSchema = z.object({
  name,
  boot: z.string(),
  version: z.string(),
  state: z.enum(["serving", "draining", "stopped"]),
  offer: z.optional(
    z.object({ agents: strings, roots: strings, pools: strings, maxPermissions: z.enum(PERMISSION_MODES) }),
  ),
  load: z.object({ slots: z.number(), agents: z.number(), idle: z.number(), waiting: z.number() }),
  /** The keys of the pooled sessions that it owns, or is about to claim. */
  owns: strings,
  /** From the hub: how much the farm's store may hold. */
  storeBytes: z.optional(z.number()),
});

/** The hub's word on who is in the farm. An invite that has not been used has no name. */
export const membersSchema = z.object({
  members: z.array(
    z.object({ id: z.string(), role: z.enum([...ROLES, "hub"]), name: z.optional(name), since: z.number() }),
  ),
});

export type Presence = z.infer<typeof presenceSchema>;
export type Load = Presence["load"];
export type Member = z.infer<typeof membersSchema>["members"][number];

export interface Heartbeat {
  home: string;
  revision: number;
  presence: Presence;
}

/** Whether sessions of that home are this host's to run. */
export function serves(host: { home: string; presence?: Presence }, home: string): boolean {
  const pool = poolOf(home);
  return pool ? Boolean(host.presence?.offer?.pools.includes(pool)) : host.home === home;
}
