import { isListed } from "../../client/sessions.ts";
import { familyOf, outline, type Relative } from "../../model/family.ts";
import { type SessionState, totalUsage } from "../../model/session.ts";
import { addTotals, NO_USAGE, TOKEN_KINDS, type UsageTotals } from "../../model/usage.ts";
import type { Context } from "../context.ts";
import { everySession } from "../find-session.ts";
import { clipped } from "../../model/inert.ts";
import { table } from "../render/table.ts";
import { describeCost, tokenCell } from "../render/usage.ts";

const GROUPINGS = ["agent", "session", "day"] as const;
const COLUMNS = {
  input: "inputTokens",
  output: "outputTokens",
  cached: "cachedReadTokens",
  total: "totalTokens",
} as const;

type Row = { labels: Record<string, string | null> } & UsageTotals;

export async function usage(context: Context): Promise<void> {
  const states = (await everySession(context, (state) => isListed(state) || isInTree(state))).map(({ state }) => state);
  const groups = { agent: new Map<string, Row>(), session: new Map<string, Row>(), day: new Map<string, Row>() };
  let total = NO_USAGE;
  for (const { spec, usage: days } of states) {
    for (const [day, spent] of Object.entries(days)) {
      const labels = {
        agent: { agent: spec.agent },
        session: { session: spec.id, agent: spec.agent, name: spec.name ?? null },
        day: { day },
      };
      for (const by of GROUPINGS) {
        const key = Object.values(labels[by])[0]!;
        groups[by].set(key, { labels: labels[by], ...addTotals(groups[by].get(key) ?? NO_USAGE, spent) });
      }
      total = addTotals(total, spent);
    }
  }
  const shown = context.flags.by ? [context.flags.by] : GROUPINGS;
  const rowsBy = (by: (typeof GROUPINGS)[number]) =>
    (by === "session" ? [...groups[by]] : [...groups[by]].sort(([a], [b]) => a.localeCompare(b))).map(([, row]) => row);
  const json = Object.fromEntries(
    shown.map((by) => [`${by}s`, rowsBy(by).map((row) => ({ ...row.labels, ...jsonOf(row) }))]),
  );
  const tree = shown.includes("session") ? treeOf(states) : [];
  const treeRows = outline(tree).map(({ item, branch }) => ({
    ...item,
    labels: { delegation: branch + item.labels.session, agent: item.labels.agent!, name: item.labels.name! },
  }));
  const tables = [...shown.map(rowsBy), ...(tree.length > 0 ? [treeRows] : [])];
  await context.output.result({
    json: { action: "usage", ...json, ...(tree.length > 0 && { tree: tree.map(jsonOfBranch) }), total: jsonOf(total) },
    text:
      total === NO_USAGE
        ? "No usage yet"
        : tables.flatMap((rows, index) => [...(index > 0 ? [""] : []), ...tableOf(rows)]),
    quiet: tokenCell(total.tokens, "totalTokens") ?? "-",
  });
}

const isInTree = ({ delegated, forParents }: SessionState) => Boolean(delegated?.turns || forParents);

/** A parent with all that it spent itself, and under it what each child spent for it. */
function treeOf(states: SessionState[]): Relative<Row>[] {
  const rowOf = ({ spec }: SessionState, usage: UsageTotals, parent: string | null) => ({
    ...usage,
    labels: { session: spec.id, agent: spec.agent, name: spec.name ?? null, parent },
  });
  const shares = states.flatMap((state) =>
    Object.entries(state.forParents ?? {}).map(([parent, share]) => ({ parent, share, state })),
  );
  const children = new Set(shares.map(({ state }) => state.spec.id));
  const byId = new Map(states.map((state) => [state.spec.id, state]));
  const roots = [...new Map(shares.map(({ parent, share }) => [parent, share.agent]))].filter(
    ([id]) => !children.has(id),
  );
  const rows = [
    // A parent that ran outside the bus has left no record of its own.
    ...roots.map(([id, agent]) =>
      byId.has(id)
        ? rowOf(byId.get(id)!, totalUsage(byId.get(id)!), null)
        : { ...NO_USAGE, labels: { session: id, agent, name: null, parent: null } },
    ),
    ...shares.map(({ parent, share, state }) => rowOf(state, share, parent)),
  ];
  return familyOf<Row>(
    rows,
    ({ labels }) => labels.session!,
    ({ labels }) => labels.parent ?? undefined,
  );
}

const jsonOfBranch = ({ item, children }: Relative<Row>): object => ({
  ...item.labels,
  ...jsonOf(item),
  children: children.map(jsonOfBranch),
});

function jsonOf({ turns, tokens, cost }: UsageTotals) {
  const counts = Object.fromEntries(TOKEN_KINDS.map((kind) => [kind, tokens?.[kind] ?? null]));
  return { turns, ...counts, partial: tokens?.partial ?? false, cost: cost ?? null };
}

function tableOf(rows: Row[]): string[] {
  const header = [...Object.keys(rows[0]!.labels), "turns", ...Object.keys(COLUMNS), "cost"];
  const cells = ({ labels, turns, tokens, cost }: Row) => [
    ...Object.values(labels).map((label) => label && clipped(label, 40)),
    turns,
    ...Object.values(COLUMNS).map((kind) => tokenCell(tokens, kind) ?? "unknown"),
    describeCost(cost) ?? "unknown",
  ];
  return table(header, rows.map(cells));
}
