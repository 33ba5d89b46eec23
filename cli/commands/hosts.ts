import { listHosts } from "../../client/farm/hosts.ts";
import type { Context } from "../context.ts";
import { clipped } from "../../model/inert.ts";
import { table } from "../render/table.ts";

const HEADER = ["host", "role", "state", "agents", "waiting", "last contact", "pools", "offers", "at most", "roots"];

export async function hosts(context: Context): Promise<void> {
  const farm = await (await context.buses()).farm();
  const all = await listHosts(farm);
  const list = (values?: string[]) => (values?.length ? clipped(values.join(","), 60) : undefined);
  const rows = all.map(({ id, name, role, state, load, lastContact, offer }) => [
    name ?? id,
    role,
    state,
    load && `${load.agents}/${load.slots}${load.idle ? ` (${load.idle} idle)` : ""}`,
    load?.waiting,
    ago(farm.now() - Date.parse(lastContact)),
    list(offer?.pools),
    list(offer?.agents),
    offer?.maxPermissions,
    list(offer?.roots),
  ]);
  await context.output.result({
    json: all,
    text: rows.length > 0 ? table(HEADER, rows) : "No hosts have joined",
    quiet: all.flatMap(({ name }) => name ?? []),
  });
}

function ago(ms: number): string {
  const [unit, size] = (
    [
      ["d", 86_400_000],
      ["h", 3_600_000],
      ["min", 60_000],
    ] as const
  ).find(([, length]) => ms >= 2 * length) ?? ["s", 1000];
  return `${Math.max(0, Math.floor(ms / size))} ${unit} ago`;
}
