import type { Role } from "../../model/farm/names.ts";
import type { Offer } from "../../model/farm/offer.ts";
import { type Host, isUp } from "../../model/farm/roster.ts";
import { isoTime } from "../../model/time.ts";
import type { FarmConnection } from "./connection.ts";

export interface HostInfo {
  id: string;
  /** Absent for an invite that has not been used. */
  name?: string;
  role?: Role | "hub";
  state: Host["state"];
  lastContact: string;
  version?: string;
  offer?: Offer;
  /** `agents` includes the `idle` ones. `waiting` counts sessions with no slot. */
  load?: { slots: number; agents: number; idle: number; waiting: number };
}

export async function listHosts(farm: FarmConnection): Promise<HostInfo[]> {
  await farm.count();
  const hosts = farm.roster.hosts.map((host) => {
    const { home, name, role, state, lastContact, presence } = host;
    const load = isUp(host) ? presence?.load : undefined;
    const id = home.slice(home.indexOf(".") + 1);
    return {
      id,
      name,
      role,
      state,
      lastContact: isoTime(lastContact),
      version: presence?.version,
      offer: presence?.offer,
      load,
    };
  });
  return hosts.sort(
    (a, b) => Number(!a.name) - Number(!b.name) || (a.name ?? "").localeCompare(b.name ?? "", "en", { numeric: true }),
  );
}
