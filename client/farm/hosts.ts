import type { HostInfo } from "../../model/farm/host-info.ts";
import { isUp } from "../../model/farm/roster.ts";
import { isoTime } from "../../model/time.ts";
import type { FarmConnection } from "./connection.ts";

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
