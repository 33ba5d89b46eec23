import { addTotals, NO_USAGE, TOKEN_KINDS, type UsageTotals } from "../../model/usage.ts";
import type { Context } from "../context.ts";
import { everySession } from "../find-session.ts";
import { clipped } from "../render/inert.ts";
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
  const states = (await everySession(context, () => true)).map(({ state }) => state);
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
  await context.output.result({
    json: { action: "usage", ...json, total: jsonOf(total) },
    text:
      total === NO_USAGE
        ? "No usage yet"
        : shown.flatMap((by, index) => [...(index > 0 ? [""] : []), ...tableOf(rowsBy(by))]),
    quiet: tokenCell(total.tokens, "totalTokens") ?? "-",
  });
}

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
