import { existsSync } from "node:fs";
import { deleteRun, listRuns, RunHandle } from "../../client/flows/runs.ts";
import { flowHappenings } from "../../model/bus-events.ts";
import { failureOf } from "../../model/errors.ts";
import type { FlowEvent } from "../../model/flow/events.ts";
import type { Run } from "../../model/flow/run.ts";
import { activityOf } from "../../model/session.ts";
import { isoTime } from "../../model/time.ts";
import { numberFlag } from "../arguments.ts";
import type { Context } from "../context.ts";
import { clipped, inertLine } from "../../model/inert.ts";
import { describeStep, secondsOf } from "../render/step-list.ts";
import { fields, table } from "../render/table.ts";
import { describeCost, describeTokens, tokenCell } from "../render/usage.ts";
import { followRun, reportRun } from "../show-run.ts";

const DAY_MS = 86_400_000;

const busOf = async (context: Context) => (await context.buses()).local();
const runsOf = async (context: Context) => (existsSync(context.home.store) ? listRuns(await busOf(context)) : []);
const handleOf = async (context: Context, onEvent?: (event: FlowEvent, run: Run) => void) =>
  RunHandle.find(await busOf(context), context.args[0]!.trim(), onEvent);

export async function list(context: Context): Promise<void> {
  const runs = await runsOf(context);
  const rows = runs.map(({ runId, status, usage, runTitle, waitingOn, error }) => [
    runId,
    status,
    tokenCell(usage?.tokens, "totalTokens"),
    describeCost(usage?.cost),
    clipped([runTitle, waitingOn && `at ${waitingOn}`, error].filter(Boolean).join(": "), 80) || undefined,
  ]);
  await context.output.result({
    json: runs,
    text: rows.length > 0 ? table(["run", "status", "tokens", "cost", "about"], rows) : "No flow runs",
    quiet: runs.map(({ runId }) => runId),
  });
}

export async function show(context: Context): Promise<void> {
  const { run, directory: runDir } = await handleOf(context);
  const {
    runId,
    flowName,
    runTitle,
    flowPath,
    status,
    statusDetail,
    waitingOn,
    startedAt,
    finishedAt,
    usage,
    steps,
    outputs,
  } = run.state;
  const running = [...run.open.values()].map(({ attemptId, nodeId, nodeType, at }) => ({
    attemptId,
    nodeId,
    nodeType,
    startedAt: isoTime(at),
  }));
  const rows = [
    ...steps.map((step) => [
      step.attemptId,
      step.nodeType,
      step.outcome,
      secondsOf(step),
      tokenCell(step.usage?.tokens, "totalTokens"),
      describeCost(step.usage?.cost),
      step.error && clipped(step.error, 80),
    ]),
    ...running.map(({ attemptId, nodeType }) => [
      attemptId,
      nodeType,
      status === "running" ? "running" : "open",
      null,
      null,
      null,
      null,
    ]),
  ];
  const facts = {
    runId,
    flow: flowName,
    title: runTitle,
    flowPath,
    status,
    statusDetail,
    waitingOn,
    startedAt,
    finishedAt,
    tokens: usage?.tokens && describeTokens(usage.tokens),
    cost: describeCost(usage?.cost),
    runDir,
  };
  await context.output.result({
    json: { action: "flow_run", ...run.state, running, runDir },
    text: [
      ...fields(facts),
      "",
      ...table(["step", "type", "outcome", "time", "tokens", "cost", "error"], rows),
      "",
      JSON.stringify(outputs, null, 2),
    ],
    quiet: status,
  });
}

export async function watch(context: Context): Promise<number> {
  const { output } = context;
  const isLive = output.format === "text" && process.stderr.isTTY;
  const print = (event: FlowEvent, { state }: Run) => {
    if (output.format === "json")
      return output.write(
        flowHappenings(event)
          .map((told) => `${JSON.stringify({ at: isoTime(event.at), runId: state.runId, ...told })}\n`)
          .join(""),
      );
    if (output.format === "quiet") return;
    if (event.type === "step.ended") return output.write(`${describeStep(state.steps.at(-1)!)}\n`);
    if (event.type === "step.started" && !isLive) return output.write(`${inertLine(`… ${event.nodeId}`)}\n`);
  };
  const handle = await handleOf(context, print);
  if (!handle.run.ending)
    await (isLive ? followRun(context, handle) : handle.follow(({ type }) => type === "flow.ended", print));
  return reportRun(context, handle);
}

export async function cancel(context: Context): Promise<void> {
  const handle = await handleOf(context);
  const cancelled = await handle.giveUp();
  const { runId, status } = handle.run.state;
  const text = cancelled ? `cancelled ${runId}` : `nothing to cancel: the run is ${status}`;
  await context.output.result({
    json: { action: "flow_cancel_result", runId, cancelled, status },
    text,
    quiet: status,
  });
}

export async function prune(context: Context): Promise<void> {
  const dryRun = context.flags["dry-run"] === true;
  const cutoff = Date.now() - (numberFlag(context.flags, "older-than") ?? 0) * DAY_MS;
  // The others can still be resumed. `flow cancel` gives one up.
  const old = (await runsOf(context)).filter(
    ({ status, finishedAt }) => (status === "completed" || status === "cancelled") && Date.parse(finishedAt!) <= cutoff,
  );
  const pruned = old.map(({ runId }) => runId);
  for (const runId of dryRun ? [] : pruned) {
    await closeSessionsOf(context, runId);
    await deleteRun(await busOf(context), runId);
  }
  await context.output.result({
    json: { action: "flow_runs_pruned", dryRun, count: pruned.length, pruned },
    text: [
      `${dryRun ? "[DRY RUN] Would prune" : "Pruned"} ${pruned.length} run${pruned.length === 1 ? "" : "s"}`,
      ...pruned.map((runId) => `  ${runId}`),
    ],
    quiet: pruned,
  });
}

/** Those on other hosts are left, since a host may be down. */
async function closeSessionsOf(context: Context, runId: string): Promise<void> {
  // A prune that was cut off may have deleted the log already.
  const handle = await RunHandle.find(await busOf(context), runId).catch((error) =>
    failureOf(error).detailCode === "FLOW_RUN_NOT_FOUND" ? undefined : Promise.reject(error),
  );
  for (const { on, acpxRecordId } of handle?.run.bindings.values() ?? []) {
    const session = on ? undefined : await (await context.buses()).byId(acpxRecordId);
    const state = await session?.refresh();
    // Somebody may have carried the conversation on.
    if (state && activityOf(state, () => true) === "dormant") await session!.close();
  }
}
