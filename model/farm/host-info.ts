import type { Role } from "./names.ts";
import type { Offer } from "./offer.ts";

/** A member of a farm, as `hosts` shows it. */
export interface HostInfo {
  id: string;
  /** Absent for an invite that has not been used. */
  name?: string;
  /** Absent on an outside cluster, where NATS's own accounts decide. */
  role?: Role | "hub";
  /** `joined`: it has never run a supervisor for the farm. */
  state: "online" | "draining" | "offline" | "joined" | "invited";
  lastContact: string;
  version?: string;
  offer?: Offer;
  /** `agents` includes the `idle` ones. `waiting` counts sessions with no slot. */
  load?: { slots: number; agents: number; idle: number; waiting: number };
}
