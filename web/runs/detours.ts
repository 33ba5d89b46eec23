import type { Link, Plan } from "../../model/dashboard/runs/plan.ts";

/** Dagre makes room in every row that a link passes, and its time grows with the square of that. */
const PASSED_ROWS = 400;

/** The longest links of a plan that has too many long ones, as when every step can fail to the last. They go around it. */
export function detoursOf({ steps, links }: Plan): Set<Link> {
  const onward = new Map(steps.map(({ id }) => [id, [] as string[]]));
  for (const { from, to } of links) onward.get(from)!.push(to);
  const [seen, finished] = [new Set<string>(), [] as string[]];
  function visit(id: string): void {
    if (seen.has(id)) return;
    seen.add(id);
    onward.get(id)!.forEach(visit);
    finished.push(id);
  }
  for (const { id } of steps) visit(id);

  // In this order, only a link that closes a loop leads to a step that has been placed.
  const [rows, placed] = [new Map(steps.map(({ id }) => [id, 0])), new Set<string>()];
  for (const id of finished.reverse()) {
    placed.add(id);
    for (const to of onward.get(id)!) if (!placed.has(to)) rows.set(to, Math.max(rows.get(to)!, rows.get(id)! + 1));
  }
  const passed = ({ from, to }: Link) => Math.max(Math.abs(rows.get(to)! - rows.get(from)!) - 1, 0);
  let total = 0;
  return new Set(
    links.toSorted((a, b) => passed(a) - passed(b)).filter((link) => (total += passed(link)) > PASSED_ROWS),
  );
}
