import { runtimeError } from "../errors.ts";
import { type Edge, edgesFrom, type Graph, type Node } from "./graph.ts";
import type { FlowNodeResult } from "./state.ts";

export const SWITCH_PATH = /^\$(output|result)?\.(.+)$/s;

/** Whether the graph has somewhere to go after this step has failed. */
export function handlesFailure(graph: Graph, name: string): boolean {
  return edgesFrom(graph, name).some((edge) => "switch" in edge && edge.switch.on.startsWith("$result."));
}

/** The node that comes next, or nothing at the end of the graph. `holds` runs a condition. */
export async function nextNode(
  graph: Graph,
  name: string,
  result: FlowNodeResult,
  holds: (address: string) => Promise<boolean>,
): Promise<string | undefined> {
  const edges = edgesFrom(graph, name);
  for (const edge of edges) {
    if ("switch" in edge) return caseOf(edge, graph.nodes[name]!, result);
    if (!edge.when || (await holds(edge.when))) return edge.to;
  }
  // A loop's way back is often its only edge, so having none that holds is an end, as having no edge is.
  return undefined;
}

function caseOf(
  { switch: { on, cases } }: Extract<Edge, { switch: unknown }>,
  { decision }: Node,
  result: FlowNodeResult,
): string {
  const [, source, path] = SWITCH_PATH.exec(on)!;
  const output = decision?.isLabel ? { [decision.field]: result.output } : result.output;
  const value = path!
    .split(".")
    .reduce<unknown>(
      (from, key) => (from as Record<string, unknown> | undefined)?.[key],
      source === "result" ? result : output,
    );
  if (!["string", "number", "boolean"].includes(typeof value))
    throw runtimeError(
      "FLOW_NO_CASE",
      `Flow switch value must be scalar for ${on}`,
      `Check the output of ${result.nodeId}.`,
    );
  if (Object.hasOwn(cases, String(value))) return cases[String(value)]!;
  const cause = result.error
    ? `${result.nodeId} failed: ${result.error}`
    : `Its cases are ${Object.keys(cases).join(", ")}.`;
  throw runtimeError("FLOW_NO_CASE", `No flow switch case for ${on}=${JSON.stringify(value)}`, cause);
}
