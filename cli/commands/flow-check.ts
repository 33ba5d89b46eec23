import type { Loaded } from "../../actors/flow/code.ts";
import { Lanes } from "../../actors/flow/lanes.ts";
import { runtimeError } from "../../model/errors.ts";
import { problemsOf } from "../../model/flow/check.ts";
import { mermaidOf } from "../../model/flow/mermaid.ts";
import { Nursery } from "../../transport/system/nursery.ts";
import { randomId } from "../../transport/system/random.ts";
import { currentUmask } from "../../transport/system/umask.ts";
import type { Context } from "../context.ts";
import { inert, inertLine } from "../../model/inert.ts";
import { flowFileOf } from "./flow-run.ts";

export async function check(context: Context): Promise<number> {
  const { name, graph } = await load(context);
  const problems = problemsOf(graph);
  const lines = problems.map(({ message }) => inertLine(message));
  await context.output.result({
    json: { action: "flow_check", flowName: name, ok: problems.length === 0, problems },
    text: lines.length > 0 ? lines : inertLine(`${name}: no problems`),
    quiet: lines,
  });
  return problems.length > 0 ? 1 : 0;
}

export async function graph(context: Context): Promise<void> {
  const { name, graph } = await load(context);
  const unknown = problemsOf(graph).find(({ kind }) => kind === "unknown_node");
  if (unknown) throw runtimeError("FLOW_INVALID", unknown.message, "`acpbus flow check` lists every problem.");
  const lines = mermaidOf(graph);
  await context.output.result({
    json: { action: "flow_graph", flowName: name, mermaid: lines.join("\n") },
    text: lines,
    quiet: lines,
  });
}

/** Runs the file's top level, and no step. */
async function load(context: Context): Promise<Loaded> {
  const [{ home, cwd, output }, nursery] = [context, new Nursery(randomId())];
  const place = { nursery, home, cwd, env: process.env as Record<string, string>, umask: currentUmask() };
  const lanes = new Lanes({
    ...place,
    flowPath: flowFileOf(context),
    onPrinted: (_, text) => output.stderr(inert(text)),
  });
  try {
    return await lanes.load({ probe: true }, new AbortController().signal);
  } finally {
    await lanes.close();
    nursery.close();
  }
}
