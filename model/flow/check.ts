import { nearest } from "../spelling.ts";
import { type Edge, edgesFrom, type Graph, type Node, targetsOf } from "./graph.ts";
import { SWITCH_PATH } from "./route.ts";

export interface Problem {
  /** The flow cannot start. Any other problem shows only if a run comes to it. */
  fatal: boolean;
  kind: "unknown_node" | "bad_edge" | "unreachable" | "missing_case" | "unknown_case" | "unknown_option";
  message: string;
}

export function problemsOf(graph: Graph, within = ""): Problem[] {
  const names = Object.keys(graph.nodes);
  const found: Problem[] = [];
  const report = (kind: Problem["kind"], message: string) =>
    found.push({
      fatal: kind === "unknown_node" || kind === "bad_edge",
      kind,
      message: `${message}${within && ` (in ${within})`}`,
    });
  const requireNode = (name: string, role: string) => {
    if (Object.hasOwn(graph.nodes, name)) return;
    const guess = found.length < 20 && names.length > 0 && nearest(name, names);
    report("unknown_node", `Flow ${role}: ${name}${guess && guess.edits <= 2 ? `. Did you mean ${guess.word}?` : ""}`);
  };
  requireNode(graph.startAt, "starts at an unknown node");
  for (const edge of graph.edges) {
    requireNode(edge.from, "edge references unknown from-node");
    for (const target of targetsOf(edge)) requireNode(target, "edge references unknown to-node");
    if ("switch" in edge && !SWITCH_PATH.test(edge.switch.on))
      report(
        "bad_edge",
        `The switch after ${edge.from} is on "${edge.switch.on}", which does not begin with $., $output. or $result.`,
      );
  }
  const reached = new Set([graph.startAt]);
  for (const name of reached) for (const target of edgesFrom(graph, name).flatMap(targetsOf)) reached.add(target);
  for (const [name, node] of Object.entries(graph.nodes)) {
    const edges = edgesFrom(graph, name);
    if (edges.slice(0, -1).some(({ when }) => !when) || (edges.length > 1 && edges.some((edge) => "switch" in edge)))
      report(
        "bad_edge",
        `Node ${name} has an edge that would never be taken. To run several steps at once, use parallel()`,
      );
    if (!reached.has(name)) report("unreachable", `No edge leads to node ${name}`);
    for (const option of node.ignored ?? []) report("unknown_option", `Node ${name} has an unknown option: ${option}`);
    const handled = choicesHandled(node, edges);
    for (const choice of (handled && node.decision!.choices) || [])
      if (!handled!.includes(choice)) report("missing_case", `Decision ${name} has no edge for "${choice}"`);
    for (const choice of handled ?? [])
      if (!node.decision!.choices.includes(choice))
        report("unknown_case", `Decision ${name} has a case for "${choice}", which is not a choice`);
    const [first] = edges;
    if (first && "switch" in first && first.switch.on === "$result.outcome" && !Object.hasOwn(first.switch.cases, "ok"))
      report("missing_case", `The switch after ${name} has no case for "ok"`);
    for (const [branch, inner] of Object.entries(node.branches ?? {}))
      found.push(...problemsOf(inner, `${within && `${within}.`}${name}[${branch}]`));
  }
  return found;
}

/** Nothing where the node is no decision, or its edges do not go by its choice alone. */
function choicesHandled({ decision }: Node, edges: Edge[]): string[] | undefined {
  const [first] = edges;
  if (!decision || !first) return undefined;
  if ("switch" in first)
    return [`$.${decision.field}`, `$output.${decision.field}`].includes(first.switch.on)
      ? Object.keys(first.switch.cases)
      : undefined;
  return edges.every(({ chosen }) => chosen) ? edges.flatMap(({ chosen }) => chosen!) : undefined;
}
