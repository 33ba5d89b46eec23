import { joinCommandLine } from "../../command-line.ts";
import { type FlowEvent, jsonOf, type Stored } from "../../flow/events.ts";
import type { Run } from "../../flow/run.ts";
import { addTotals, NO_USAGE } from "../../usage.ts";
import { planOf } from "./plan.ts";
import { readable, type Recording, type StepRecord } from "./recording.ts";

const textOf = (stored?: Stored) => (stored?.json === undefined ? undefined : () => readable(jsonOf(stored)));

/** Gives the fold of a run's log into `recording`. Its `run` has already been told of the event. */
export function logFold(recording: Recording): (event: FlowEvent, run: Run) => void {
  const { head, own, steps } = recording;
  let checkpoint: StepRecord | undefined;
  return (event, run) => {
    const { at } = event;
    switch (event.type) {
      case "flow.started": {
        const { runId, flowName, runTitle, flowPath, input } = event.spec;
        Object.assign(head, { runId, flowName, runTitle, flowPath });
        own.texts.input = textOf(input);
        break;
      }
      case "flow.resumed":
        if (checkpoint) checkpoint.texts.answer = textOf(event.answer);
        break;
      case "flow.printed":
        own.texts.printed = `${own.texts.printed ?? ""}${event.text}`;
        break;
      case "flow.ended": {
        const { status, error, waitingOn } = run.ending!;
        recording.add({ type: "stopped", at, status, waitingOn: event.waitingOn?.nodeId });
        head.error = error && { message: error.message, hint: error.hint?.replace("<runId>", head.runId) };
        head.waitingOn = waitingOn && { nodeId: waitingOn.nodeId, summary: waitingOn.summary };
        checkpoint = waitingOn && steps.get(run.scopes.get(waitingOn.scope)!.last!.result.attemptId);
        break;
      }
      case "step.started": {
        const { attemptId, nodeId } = event;
        const { each, parent } = run.scopes.get(event.scope)!;
        const items = each === parent?.each ? undefined : parent?.spread?.branches.length;
        recording.add({ type: "started", at, attemptId, nodeId, items });
        if (each && steps.has(attemptId)) steps.get(attemptId)!.texts.item = () => readable(each.item);
        break;
      }
      case "step.ended":
        recording.add({ type: "ended", at, attemptId: event.attemptId, outcome: event.ending.outcome });
        break;
      default:
    }
    if ("version" in event) {
      recording.add({ type: "began", at });
      recording.plan = planOf(event.version.graph);
    }
    if ("attemptId" in event && steps.has(event.attemptId)) describe(steps.get(event.attemptId)!, event);
    head.usage = run.state?.usage;
  };
}

function describe(step: StepRecord, event: FlowEvent): void {
  const { texts } = step;
  if (event.type === "step.acting" && event.command)
    texts.command = joinCommandLine([event.command.command, ...event.command.args]);
  else if (event.type === "step.acted") {
    const { stdout, stderr, exitCode } = event.result;
    [texts.stdout, texts.stderr, step.exitCode] = [stdout, stderr, exitCode ?? undefined];
  } else if (event.type === "step.prompted") {
    texts.prompt ??= event.prompt;
    step.agent = event.binding.agentName;
    step.turns.push({ id: event.binding.acpxRecordId, requestId: event.requestId });
  } else if (event.type === "step.replied") {
    texts.reply = event.text.trim();
    step.usage = addTotals(step.usage ?? NO_USAGE, event.usage);
  } else if (event.type === "step.ended") {
    const { output, error, worktree } = event.ending;
    [texts.output, texts.patch] = [textOf(output), worktree?.patch];
    step.error = error && { message: error.message };
  }
}
