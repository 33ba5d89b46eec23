import { farmActors, ownActors } from "../../client/actors.ts";
import type { HostActors } from "../../model/dashboard/api.ts";
import { isUp } from "../../model/farm/roster.ts";
import type { ActorNode } from "../../model/supervision.ts";
import type { Live } from "./live.ts";
import { namesOf } from "./rows.ts";

/** This host's whole tree, and of each other host what it runs for the farm. */
export async function hostActors(live: Live): Promise<HostActors[]> {
  const local = await live.local();
  const own = local && (await ownActors(local));
  const trees = own ? [withSessions(live, own.host!.name, own)] : [];
  if (!live.buses.membership) return trees;
  const farm = await live.buses.farm();
  const heard = await farmActors(farm);
  const others = farm.roster.hosts.filter((host) => isUp(host) && host.presence?.boot !== local?.record.boot);
  return [...trees, ...others.map(({ home, name }) => withSessions(live, name ?? home, heard.get(home)))];
}

/** A session's keeper has its key for an id. */
function withSessions({ boards }: Live, host: string, tree: ActorNode | undefined): HostActors {
  const sessions = (tree?.children ?? []).flatMap(({ id }) =>
    boards.flatMap(({ states }) => (states.has(id) ? [[id, namesOf(states.get(id)!)]] : [])),
  );
  return { host, tree, sessions: Object.fromEntries(sessions) };
}
