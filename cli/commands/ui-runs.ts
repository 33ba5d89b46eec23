import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { RunHandle } from "../../client/flows/runs.ts";
import type { RunOptions } from "../../gateways/dashboard/runs.ts";
import { runDirectoryAt } from "../../gateways/dashboard/runs/directory.ts";
import { usageError } from "../../model/errors.ts";
import { keyOfRun } from "../../model/flow/commands.ts";
import { storedJson } from "../../model/flow/events.ts";
import { parseJsonc } from "../config/parse.ts";
import { Context } from "../context.ts";
import { resumeOrder } from "../flow-launch.ts";

/** Also gives the page to open first, if the command names a run. */
export async function runOptionsOf(context: Context): Promise<RunOptions & { firstPage?: string }> {
  const { invocation, output, flags } = context;
  // A run goes on as a bare `flow resume` would take it on. This command's permissions and trust are not lent to it.
  const bare = new Context({ ...invocation, flags: { bus: flags.bus } }, output);
  return {
    ...(await namedRun(context)),
    resumeOrder: (run, answer) =>
      resumeOrder(bare, run, answer && storedJson(answer.as === "text" ? answer.text : jsonAnswer(answer.text)), false),
  };
}

async function namedRun(context: Context): Promise<{ firstPage?: string; runDirectory?: string }> {
  const [name] = context.args;
  if (name === undefined) return {};
  if (name !== "" && existsSync(name))
    return { firstPage: "/replay", runDirectory: await runDirectoryAt(resolve(name)) };
  if (!keyOfRun(name.trim()))
    throw usageError(`"${name}" is neither a directory nor the id of a flow run.`, "`acpbus flow list` shows the ids.");
  const { run } = await RunHandle.find(await (await context.buses()).local(), name.trim());
  return { firstPage: `/runs/${run.state.runId}` };
}

function jsonAnswer(text: string): unknown {
  if (text.trim() === "") throw usageError("The answer is empty.", "Give it JSON, such as {}.");
  return parseJsonc(text, { name: "The answer", code: "USAGE" });
}
