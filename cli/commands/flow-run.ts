import { resolve } from "node:path";
import { RunHandle } from "../../client/flows/runs.ts";
import { failureOf, usageError } from "../../model/errors.ts";
import type { FlowOrder } from "../../model/flow/commands.ts";
import { storedJson } from "../../model/flow/events.ts";
import { MIB } from "../../model/limits.ts";
import type { Context } from "../context.ts";
import { inputOf, launchFor, resumeOrder } from "../flow-launch.ts";
import { followRun, reportRun } from "../show-run.ts";
import { EXIT_INTERRUPTED } from "../show-turn.ts";
import { readUserFile } from "../user-files.ts";
import { requireDirectory } from "../work-options.ts";

const MAX_FLOW_BYTES = 16 * MIB;

/** The file is read only to see that it can be. */
export function flowFileOf({ args }: Context): string {
  const name = resolve(args[0]!);
  readUserFile({ name, code: "RUNTIME" }, MAX_FLOW_BYTES);
  return name;
}

export async function run(context: Context): Promise<number> {
  const { flags, cwd } = context;
  requireDirectory({ cwd, flags: {} });
  const [flowPath, input = storedJson({})] = [flowFileOf(context), await inputOf(context)];
  const launch = await launchFor(context, !flags["no-wait"]);
  const handle = new RunHandle(await (await context.buses()).local());
  return carryOut(context, handle, { kind: "start", legs: 0, launch, flowPath, cwd, input });
}

export async function resume(context: Context): Promise<number> {
  const { args, flags } = context;
  const answer = await inputOf(context);
  const handle = await RunHandle.find(await (await context.buses()).local(), args[0]!.trim());
  const { run } = handle;
  if (run.state.status === "running") {
    if (answer)
      throw usageError(
        "The run is going, and waits at no checkpoint.",
        `\`acpbus flow watch ${run.state.runId}\` follows it.`,
      );
    // A run whose supervisor died looks like this too, until the new one has found the step that was cut off.
    if (flags["no-wait"] && (await handle.staysGoing())) return announce(context, handle);
    if (!run.ending && (await followRun(context, handle, { leg: run.leg.id, legs: run.leg.count - 1 })).interrupted)
      return EXIT_INTERRUPTED;
    if (run.ending!.status !== "interrupted") return reportRun(context, handle);
  }
  if (run.state.status === "completed" && !answer) return reportRun(context, handle);
  const order = await resumeOrder(context, run, answer, !flags["no-wait"]);
  try {
    return await carryOut(context, handle, order);
  } catch (error) {
    const failure = failureOf(error);
    if (failure.detailCode === "FLOW_ALREADY_RESUMED" && !answer) return resume(context);
    return context.output.failure({ ...failure, hint: failure.hint?.replace("<runId>", run.state.runId) });
  }
}

async function carryOut(context: Context, handle: RunHandle, order: FlowOrder): Promise<number> {
  if (context.flags["no-wait"]) {
    await handle.begin(order);
    return announce(context, handle);
  }
  const leg = await handle.order(order);
  const { interrupted } = await followRun(context, handle, { leg, legs: order.legs });
  const code = handle.run.ending ? await reportRun(context, handle) : 0;
  return interrupted ? EXIT_INTERRUPTED : code;
}

async function announce({ output }: Context, { run, directory: runDir }: RunHandle): Promise<number> {
  const { runId, flowName, runTitle, flowPath } = run.state;
  await output.result({
    json: { action: "flow_run_started", runId, flowName, runTitle, flowPath, status: "running", runDir },
    text: `[started] ${runId}`,
    quiet: runId,
  });
  return 0;
}
