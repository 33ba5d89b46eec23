import type { RunHandle } from "../client/flows/runs.ts";
import { messageOf } from "../model/errors.ts";
import type { FlowEvent } from "../model/flow/events.ts";
import type { Run } from "../model/flow/run.ts";
import { TerminalQuestions } from "./ask.ts";
import type { Context } from "./context.ts";
import { inert } from "../model/inert.ts";
import { StepList } from "./render/step-list.ts";
import { fields } from "./render/table.ts";
import { EXIT_INTERRUPTED } from "./show-turn.ts";

/** Follows a run to the end of a leg, showing its steps and what its code prints. Ctrl-C cancels a leg that is our own. */
export async function followRun(
  context: Context,
  handle: RunHandle,
  own?: { leg: string; legs: number },
): Promise<{ interrupted: boolean }> {
  const { output } = context;
  const steps = output.format === "text" && process.stderr.isTTY ? new StepList(handle.run) : undefined;
  const report = (error: unknown) => output.note(messageOf(error));
  let interrupted = false;
  const onInterrupt = () => {
    if (interrupted || !own) process.exit(EXIT_INTERRUPTED);
    interrupted = true;
    handle.cancel(own.legs + 1).catch(report);
  };
  const show = async (event: FlowEvent) => {
    if (event.type === "step.ended") steps?.ended();
    else if (event.type === "step.prompted" && own && output.canAsk && !event.binding.on)
      askDuring(context, event.binding.acpxRecordId, event.requestId, steps).catch(report);
    else if (event.type === "flow.printed") {
      steps?.erase();
      // Only text format has room on stdout for it.
      if (event.stream === "stderr" || output.format !== "text")
        output.stderr(process.stderr.isTTY ? inert(event.text) : event.text);
      else await output.write(process.stdout.isTTY ? inert(event.text) : event.text);
    }
  };
  process.on("SIGINT", onInterrupt);
  try {
    await handle.follow((event) => event.type === "flow.ended" && (!own || event.leg === own.leg), show, own?.leg);
  } catch (error) {
    if (!interrupted) throw error;
  } finally {
    steps?.stop();
    process.off("SIGINT", onInterrupt);
  }
  return { interrupted };
}

let asking: Promise<unknown> = Promise.resolve();

/** Puts a turn's permission questions to the person at the terminal. */
async function askDuring(context: Context, sessionId: string, requestId: string, steps?: StepList): Promise<void> {
  const session = (await (await context.buses()).byId(sessionId))!;
  const request = session.request(requestId);
  const questions = new TerminalQuestions(Promise.resolve(request), (error) => context.output.note(messageOf(error)));
  const decided = new Map<string, () => void>();
  await request
    .follow((events) => {
      for (const event of events) {
        if (event.type === "permission.decided") decided.get(event.id)?.();
        if (event.type !== "permission.asked" || event.question.forParent) continue;
        const { id } = event.question;
        const over = new Promise<void>((resolve) => decided.set(id, resolve)).then(() => void decided.delete(id));
        // Parallel steps share one terminal.
        asking = asking.then(async () => {
          if (!decided.has(id)) return;
          steps?.pauseUntil(over);
          questions.ask(event.question);
          await over;
          questions.withdraw(id);
        });
      }
    })
    .finally(() => decided.forEach((resolve) => resolve()));
}

/** Prints how a run stands, as acpx does, and gives the exit code. */
export async function reportRun({ output }: Context, { run, directory: runDir }: RunHandle): Promise<number> {
  const { runId, flowName, runTitle, flowPath, status, statusDetail, waitingOn, outputs, sessionBindings } = run.state;
  const error = run.ending?.error;
  if (error) return output.failure({ ...error, hint: hintFor(run) });
  const shown = { runId, flow: flowName, title: runTitle, status, runDir, statusDetail, waitingOn };
  await output.result({
    json: {
      action: "flow_run_result",
      runId,
      flowName,
      runTitle,
      flowPath,
      status,
      statusDetail,
      waitingOn,
      runDir,
      outputs,
      sessionBindings,
    },
    text: [
      ...fields(Object.fromEntries(Object.entries(shown).filter(([, value]) => value !== undefined))),
      JSON.stringify(outputs, null, 2),
    ],
    quiet: runId,
  });
  return 0;
}

function hintFor({ ending, state: { runId, steps } }: Run): string {
  const step = steps.at(-1)?.outcome === "ok" ? undefined : steps.at(-1);
  const { hint = "" } = ending!.error!;
  return hint.includes("<runId>")
    ? hint.replace("<runId>", runId)
    : `${hint} The run stopped${step ? ` at step ${step.nodeId}` : ""}. To continue it: acpbus flow resume ${runId}`.trim();
}
