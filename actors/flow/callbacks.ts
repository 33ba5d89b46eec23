import { isDeepStrictEqual } from "node:util";
import { deserialize, serialize } from "node:v8";
import { messageOf, runtimeError } from "../../model/errors.ts";
import { compileFlow, type CompiledFlow } from "../../model/flow/compile.ts";
import { type FlowEvent, jsonOf, type Stored } from "../../model/flow/events.ts";
import type { Graph } from "../../model/flow/graph.ts";
import { checkInput } from "../../model/flow/input.ts";
import { Run, type Scope } from "../../model/flow/run.ts";
import { formatBytes, MAX_MESSAGE_BYTES } from "../../model/limits.ts";
import { isObject } from "../../model/wire.ts";
import type { Call, CallOptions, Loaded, Purpose } from "./code.ts";

const revive = (value: Stored): unknown => (value.exact ? deserialize(value.exact) : jsonOf(value));

export function store(value: unknown): Stored {
  let json: string | undefined;
  try {
    json = JSON.stringify(value);
  } catch (error) {
    throw runtimeError(
      "FLOW_OUTPUT_INVALID",
      `The value cannot be stored: ${messageOf(error)}`,
      "Return something that JSON can hold.",
    );
  }
  if (json === undefined) return {};
  if (json.length > MAX_MESSAGE_BYTES)
    throw runtimeError(
      "FLOW_OUTPUT_INVALID",
      `The value is larger than the limit of ${formatBytes(MAX_MESSAGE_BYTES)}.`,
      "Write it to a file, and return the path.",
    );
  try {
    return typeof value === "string" || isDeepStrictEqual(JSON.parse(json), value)
      ? { json }
      : { json, exact: serialize(value) };
  } catch {
    // It holds a function, which only this process can have.
    return { json };
  }
}

/** A flow's functions, in the process that has loaded them, with its own fold of the run for their context. */
export class Callbacks {
  private readonly flow: CompiledFlow;
  private readonly flowPath?: string;
  private readonly services: Record<string, unknown>;
  /** What was returned last. The steps after it get that very object, as in acpx, for as long as the process lasts. */
  private last?: { json?: string; value: unknown };
  private readonly run = new Run((stored) => this.read(stored));

  constructor(definition: unknown, flowPath?: string, services: Record<string, unknown> = {}) {
    [this.flow, this.flowPath, this.services] = [compileFlow(definition), flowPath, services];
  }

  async describe({ input: stored, probe }: Purpose): Promise<Omit<Loaded, "digest">> {
    const { name, graph, permissions, title: given, input: spec } = this.flow;
    if (!stored) return { name, graph: probe ? await this.withChoices(graph) : graph, permissions };
    const input = revive(stored);
    if (spec) checkInput(spec, input);
    const title = typeof given === "function" ? await given({ input, flowName: name, flowPath: this.flowPath }) : given;
    return { name, graph, permissions, title: (typeof title === "string" && title.trim()) || undefined };
  }

  tell(event: FlowEvent): void {
    this.run.apply(event);
  }

  async call({ address, name, scope, first, acts }: Call, { signal, runShell }: CallOptions): Promise<Stored> {
    const { state } = this.run;
    const place = this.run.scopes.get(scope)!;
    const context = {
      ...(this.flow.spreadsInput && isObject(state.input) && state.input),
      input: state.input,
      outputs: visible(place, "outputs"),
      results: visible(place, "results"),
      state,
      services: this.services,
      signal,
      ...place.each,
      ...(acts && { runShell }),
    };
    const value = await this.flow.callbacks.get(address)![name]!(...(first ? [revive(first), context] : [context]));
    if (name === "when") return store(Boolean(value));
    const stored = store(value);
    if (name === "run" || name === "parse") this.last = { json: stored.json, value };
    return stored;
  }

  private read(stored: Stored): unknown {
    const { last } = this;
    if (!last || last.json !== stored.json) return revive(stored);
    this.last = undefined;
    return last.value;
  }

  /** Tries each condition after a decision on each label, where it does not look at its context. */
  private async withChoices(graph: Graph): Promise<Graph> {
    const edges = graph.edges.map(async (edge) => {
      const { decision } = graph.nodes[edge.from] ?? {};
      const when = edge.when && this.flow.callbacks.get(edge.when)!.when!;
      if (!when || when.length > 1 || !decision?.isLabel) return edge;
      const verdicts = await Promise.allSettled(decision.choices.map(async (choice) => when(choice)));
      const chosen = decision.choices.filter(
        (_, index) => verdicts[index]!.status === "fulfilled" && verdicts[index]!.value,
      );
      return { ...edge, chosen };
    });
    const nodes = Object.entries(graph.nodes).map(async ([name, node]) => {
      const inner = Object.entries(node.branches ?? {}).map(async ([key, branch]) => [
        key,
        await this.withChoices(branch),
      ]);
      return [name, { ...node, branches: node.branches && Object.fromEntries(await Promise.all(inner)) }];
    });
    return { ...graph, edges: await Promise.all(edges), nodes: Object.fromEntries(await Promise.all(nodes)) };
  }
}

function visible(scope: Scope, part: "outputs" | "results"): Record<string, unknown> {
  return scope.parent ? { ...visible(scope.parent, part), ...scope[part] } : scope[part];
}
