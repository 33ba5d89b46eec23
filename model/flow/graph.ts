// A flow as plain data: what is left of either spelling once its functions are taken out.
import type { FlowEdge, RetryPolicy } from "./types.ts";

export type CallbackName = "run" | "exec" | "prompt" | "parse" | "cwd" | "agent" | "over" | "when";

export interface Node {
  kind: "agent" | "compute" | "function" | "shell" | "checkpoint" | "parallel" | "map";
  /** Where its functions are kept. */
  address: string;
  /** Options that its kind does not have. */
  ignored?: string[];
  calls: CallbackName[];
  timeoutMs?: number;
  heartbeatMs?: number;
  statusDetail?: string;
  retry?: RetryPolicy;
  agent?: string;
  cwd?: string;
  session?: { handle?: string; isolated?: boolean };
  on?: string;
  worktree?: boolean;
  /** For a decision. With `isLabel`, its output is the choice itself. */
  decision?: { choices: string[]; field: string; reasks: number; isLabel: boolean };
  summary?: string;
  /** A map has one, under `EACH`. */
  branches?: Record<string, Graph>;
  concurrency?: number;
  onFailure?: "fail" | "collect";
}

/** `when` is the address of a condition. `chosen` lists the labels of a decision for which it holds, where that is known. */
export type Edge = FlowEdge & { when?: string; chosen?: string[] };

export interface Graph {
  startAt: string;
  nodes: Record<string, Node>;
  edges: Edge[];
}

export const EACH = "each";
/** The name of the node in a branch that is one step. */
export const ONLY = "";

const NODE_TYPES: Partial<Record<Node["kind"], string>> = { agent: "acp", function: "action", shell: "action" };

export const nodeTypeOf = ({ kind }: Node): string => NODE_TYPES[kind] ?? kind;

export const targetsOf = (edge: Edge): string[] => ("to" in edge ? [edge.to] : Object.values(edge.switch.cases));

/** How a step is named outside its branch, as `review[codex]` or `fix[3].test`. */
export const nodeIdOf = (prefix: string, name: string): string =>
  prefix && name ? `${prefix}.${name}` : prefix || name;

const outgoing = new WeakMap<Graph, Map<string, Edge[]>>();

export function edgesFrom(graph: Graph, name: string): Edge[] {
  if (!outgoing.has(graph)) {
    const edges = new Map<string, Edge[]>();
    for (const edge of graph.edges) if (!edges.get(edge.from)?.push(edge)) edges.set(edge.from, [edge]);
    outgoing.set(graph, edges);
  }
  return outgoing.get(graph)!.get(name) ?? [];
}
