// Turns a definition in either spelling into one graph, and a table of its functions.
import * as z from "zod/mini";
import { runtimeError } from "../errors.ts";
import { MAX_TIMER_MS } from "../limits.ts";
import { PERMISSION_MODES } from "../permissions.ts";
import { checked, text } from "../schemas.ts";
import { isObject } from "../wire.ts";
import { type CallbackName, EACH, type Edge, type Graph, type Node, ONLY } from "./graph.ts";
import { CONTEXT_KEYS, FIELD_TYPES } from "./input.ts";
import type { FlowPermissions } from "./types.ts";

export const MAX_CONCURRENCY = 256;
const MAX_NESTING = 16;

type Callback = (...args: unknown[]) => unknown;

export interface CompiledFlow {
  name: string;
  graph: Graph;
  permissions?: FlowPermissions;
  title?: string | Callback;
  /** The short spelling's fields, which are checked and put beside the context. */
  input?: Record<string, string>;
  spreadsInput: boolean;
  /** By address. Each is called as a method of its node. */
  callbacks: Map<string, Partial<Record<CallbackName, Callback>>>;
}

const fn = z.custom<Callback>((value) => typeof value === "function", "must be a function");
const textOrFn = z.union([text, fn], { error: "must be a string or a function" });
const ms = z.optional(z.number().check(z.gte(0), z.lte(MAX_TIMER_MS)));
const flag = z.optional(z.boolean());
const named = z.record(z.string(), z.unknown());
const common = {
  timeoutMs: ms,
  heartbeatMs: ms,
  statusDetail: z.optional(z.string()),
  retry: z.optional(
    z.strictObject({ attempts: z.int().check(z.gte(1), z.lte(1000)), backoffMs: ms, maxBackoffMs: ms }),
  ),
};
// Ignoring one of these would run the step somewhere else than its author meant.
const here = { ...common, on: z.optional(z.never("is only for agent steps")) };
const inPlace = { ...here, worktree: z.optional(z.never("is only for agent and shell steps")) };
const fanOut = {
  ...inPlace,
  concurrency: z.optional(z.int().check(z.gte(1), z.lte(MAX_CONCURRENCY))),
  onFailure: z.optional(z.enum(["fail", "collect"])),
};

/** Other keys do not stop a run, as acpx ignores them. `flow check` reports them. */
const NODES = {
  agent: z.object({
    ...common,
    prompt: fn,
    parse: z.optional(fn),
    agent: z.optional(textOrFn),
    profile: z.optional(text),
    cwd: z.optional(textOrFn),
    session: z.optional(z.object({ handle: z.optional(text), isolated: flag })),
    on: z.optional(text),
    worktree: flag,
    decision: z.optional(
      z.object({
        choices: z.array(text).check(z.minLength(1)),
        field: text,
        reasks: z.int().check(z.gte(0), z.lte(10)),
        isLabel: z.boolean(),
      }),
    ),
  }),
  compute: z.object({ ...inPlace, run: fn }),
  function: z.object({ ...inPlace, run: fn }),
  shell: z.object({ ...here, exec: fn, parse: z.optional(fn), worktree: flag }),
  checkpoint: z.object({ ...inPlace, summary: z.optional(z.string()), run: z.optional(fn) }),
  parallel: z.object({ ...fanOut, branches: named }),
  map: z.object({ ...fanOut, over: fn, each: z.custom(isObject, "must be a step, or { steps, edges }") }),
};

const edge = z.union(
  [
    z.object({ from: text, to: text }),
    z.object({ from: text, switch: z.object({ on: text, cases: z.record(z.string(), text) }) }),
    z.tuple([text, text, z.optional(fn)]),
  ],
  { error: "must be { from, to }, { from, switch } or [from, to, condition?]" },
);
const shortGraph = z.object({ steps: named, edges: z.optional(z.array(edge)) });
const flowKeys = {
  run: z.optional(z.object({ title: z.optional(z.union([z.string(), fn])) })),
  permissions: z.optional(
    z.object({ requiredMode: z.enum(PERMISSION_MODES), requireExplicitGrant: flag, reason: z.optional(z.string()) }),
  ),
};
const fieldName = z.string().check(z.refine((name) => !CONTEXT_KEYS.includes(name)));
const fieldType = z.enum(Object.keys(FIELD_TYPES).flatMap((type) => [type, `${type}?`]));
const longFlow = z.object({ ...flowKeys, name: text, startAt: text, nodes: named, edges: z.array(edge) });
const shortFlow = z.extend(shortGraph, {
  ...flowKeys,
  id: text,
  input: z.optional(
    z.record(fieldName, fieldType, `must be field types by name, and no name may be one of ${CONTEXT_KEYS.join(", ")}`),
  ),
});

const invalid = (what: string) => (problem: string) =>
  runtimeError("FLOW_INVALID", `Invalid ${what} definition: ${problem}`, "See docs/flows.md in the acpbus package.");

export function compileFlow(definition: unknown): CompiledFlow {
  const callbacks: CompiledFlow["callbacks"] = new Map();
  const register = (own: Partial<Record<CallbackName, Callback>>) =>
    String(callbacks.set(String(callbacks.size + 1), own).size);

  function graphOf(
    nodes: Record<string, unknown>,
    edges: z.infer<typeof edge>[],
    depth: number,
    startAt = Object.keys(nodes)[0],
  ): Graph {
    if (startAt === undefined || depth > MAX_NESTING)
      throw invalid("flow")(startAt === undefined ? "it has no steps" : `it is nested deeper than ${MAX_NESTING}`);
    return {
      startAt,
      nodes: Object.fromEntries(Object.entries(nodes).map(([name, node]) => [name, nodeOf(name, node, depth)])),
      edges: edges.map((given): Edge =>
        Array.isArray(given) ? { from: given[0], to: given[1], when: given[2] && register({ when: given[2] }) } : given,
      ),
    };
  }

  function branchOf(given: unknown, depth: number): Graph {
    if (isObject(given) && "nodeType" in given) return graphOf({ [ONLY]: given }, [], depth);
    const { steps, edges = [] } = checked(shortGraph, given, invalid("branch"));
    return graphOf(inOrder(steps), edges, depth);
  }

  function nodeOf(name: string, given: unknown, depth: number): Node {
    const type = isObject(given) ? String(given.nodeType) : "";
    const kind = (
      type === "acp" ? "agent" : type !== "action" ? type : "exec" in (given as object) ? "shell" : "function"
    ) as Node["kind"];
    if (!Object.hasOwn(NODES, kind) || name === "__proto__")
      throw invalid("flow")(`"${name}" is not a step: make it with acp(), compute(), shell() or their like`);
    const { profile, branches, each, ...options }: Record<string, unknown> = checked(
      NODES[kind],
      given,
      invalid(`${type} node${name && ` "${name}"`}`),
    );
    const ignored = Object.keys(given as object).filter((key) => key !== "nodeType" && !(key in NODES[kind].shape));
    const entries = Object.entries(options);
    const functions = entries.flatMap(([key, value]) =>
      typeof value === "function" ? [[key as CallbackName, (value as Callback).bind(given)] as const] : [],
    );
    const inner = Object.entries(each ? { [EACH]: each } : (branches ?? {}));
    return {
      ...(profile !== undefined && { agent: profile as string }),
      ...Object.fromEntries(entries.filter(([, value]) => typeof value !== "function" && value !== undefined)),
      ...(ignored.length > 0 && { ignored }),
      kind,
      address: register(Object.fromEntries(functions)),
      calls: functions.map(([key]) => key),
      ...((each || branches) !== undefined && {
        branches: Object.fromEntries(inner.map(([key, branch]) => [key, branchOf(branch, depth + 1)])),
      }),
    };
  }

  if (isObject(definition) && ("steps" in definition || "id" in definition) && !("nodes" in definition)) {
    const { id, input, steps, edges = [], run, permissions } = checked(shortFlow, definition, invalid("flow"));
    return {
      name: id,
      graph: graphOf(inOrder(steps), edges, 0),
      permissions,
      title: run?.title,
      input,
      spreadsInput: true,
      callbacks,
    };
  }
  const { name, startAt, nodes, edges, run, permissions } = checked(longFlow, definition, invalid("flow"));
  return {
    name,
    graph: graphOf(nodes, edges, 0, startAt),
    permissions,
    title: run?.title,
    spreadsInput: false,
    callbacks,
  };
}

/** JavaScript moves keys that are whole numbers to the front, so which step was written first would be lost. */
function inOrder(steps: Record<string, unknown>): Record<string, unknown> {
  const number = Object.keys(steps).find((name) => /^\d+$/.test(name));
  if (number !== undefined) throw invalid("flow")(`the step "${number}" needs a name that is not a number`);
  return steps;
}
