// A flow's graph, with only what is needed to draw it.
import { nodeIdOf } from "../../flow/graph.ts";
import { isObject, objectsIn } from "../../wire.ts";

export interface Plan {
  steps: PlanStep[];
  /** At most one from any step to any other. */
  links: Link[];
}

export interface PlanStep {
  /** Unique in the flow. It is the step's own id, with `*` for the index of a map's item: `fix[*].test`. */
  id: string;
  name: string;
  kind: string;
  agent?: string;
  isRetried?: boolean;
  branches?: { name: string; plan: Plan }[];
}

export interface Link {
  from: string;
  to: string;
  label?: string;
  /** It may be taken after a failure. */
  onResult?: boolean;
}

/** Where a step that ran belongs. `owner` is the id of the `parallel` or `map` around it, and `lane` that of its branch. */
export interface Location {
  step: PlanStep;
  plan: Plan;
  owner?: string;
  lane: string;
}

export const NO_PLAN: Plan = { steps: [], links: [] };
export const MAX_DRAWN_STEPS = 1000;
const MAX_DEPTH = 32;
const KINDS = new Map(Object.entries({ acp: "agent", function: "action" }));

export const stringOf = (value: unknown): string | undefined => (typeof value === "string" ? value : undefined);
const entriesOf = (value: unknown) => Object.entries(isObject(value) ? value : {});

/** Reads a `Graph` or a run directory's `flow.json`, and leaves out what makes no sense. */
export function planOf(graph: unknown, prefix = "", depth = 0): Plan {
  if (!isObject(graph) || depth > MAX_DEPTH) return NO_PLAN;
  const steps = entriesOf(graph.nodes).map(([name, node]) => stepOf(isObject(node) ? node : {}, name, prefix, depth));
  const ids = new Map<unknown, string>(steps.map(({ name, id }) => [name, id]));
  const links = new Map<string, Link>();
  const conditional = new Set<unknown>();
  function link(source: unknown, target: unknown, label?: string, onResult?: boolean) {
    const [from, to] = [ids.get(source), ids.get(target)];
    if (from === undefined || to === undefined) return;
    const known = links.get(linkKey(from, to))?.label;
    links.set(linkKey(from, to), { from, to, label: known && label ? `${known}, ${label}` : label, onResult });
  }
  for (const { from, to, when, hasCondition, switch: choice } of objectsIn(graph.edges)) {
    if (isObject(choice))
      for (const [value, target] of entriesOf(choice.cases))
        link(from, target, value, stringOf(choice.on)?.startsWith("$result."));
    else if (when || hasCondition) {
      link(from, to, "if");
      conditional.add(from);
    } else link(from, to, conditional.has(from) ? "else" : undefined);
  }
  // The layout begins with the first step, and takes a link back to it for a loop.
  steps.sort((a, b) => Number(b.name === graph.startAt) - Number(a.name === graph.startAt));
  return { steps, links: [...links.values()] };
}

function stepOf(node: Record<string, unknown>, name: string, prefix: string, depth: number): PlanStep {
  const id = nodeIdOf(prefix, name);
  const type = stringOf(node.kind ?? node.actionExecution ?? node.nodeType) ?? "step";
  const kind = node.decision ? "decision" : (KINDS.get(type) ?? type);
  const branches = entriesOf(node.branches).map(([branch, graph]) => ({
    name: branch,
    plan: planOf(graph, `${id}[${kind === "map" ? "*" : branch}]`, depth + 1),
  }));
  return {
    id,
    name,
    kind,
    agent: stringOf(node.agent ?? node.profile),
    isRetried: node.retry ? true : undefined,
    branches: branches.length > 0 ? branches : undefined,
  };
}

export const linkKey = (from: string, to: string): string => JSON.stringify([from, to]);

export const everyStep = ({ steps }: Plan): PlanStep[] =>
  steps.flatMap((step) => [step, ...(step.branches ?? []).flatMap(({ plan }) => everyStep(plan))]);

const byName = new WeakMap<Plan, Map<string, PlanStep>>();

/** Finds the step that an id such as `fix[3].test` means. Names may themselves hold dots and brackets. */
export function locate(plan: Plan, nodeId: string, lane = "", owner?: string): Location | undefined {
  if (!byName.has(plan)) byName.set(plan, new Map(plan.steps.map((step) => [step.name, step])));
  const steps = byName.get(plan)!;
  const start = lane.length + Number(lane !== "" && nodeId[lane.length] === ".");
  const step = steps.get(nodeId.slice(start));
  if (step) return { step, plan, owner, lane };
  for (let open = nodeId.indexOf("[", start); open >= 0; open = nodeId.indexOf("[", open + 1)) {
    const { kind, branches = [] } = steps.get(nodeId.slice(start, open)) ?? {};
    const fanOut = nodeId.slice(0, open);
    for (const branch of branches) {
      const inner = `${fanOut}[${kind === "map" ? Number.parseInt(nodeId.slice(open + 1)) : branch.name}]`;
      const found = nodeId.startsWith(inner) && locate(branch.plan, nodeId, inner, fanOut);
      if (found) return found;
    }
  }
  return undefined;
}
