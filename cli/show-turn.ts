import type { Request } from "../client/request.ts";
import { ERROR_CODES, messageOf } from "../model/errors.ts";
import type { LogEvent } from "../model/events.ts";
import { failureOfOutcome, type Outcome } from "../model/outcome.ts";
import { allows } from "../model/permissions.ts";
import type { Context } from "./context.ts";
import { inert } from "../model/inert.ts";
import { describeRuling } from "./render/question.ts";
import { messageRenderer, trafficRenderer } from "./render/turn.ts";
import { describeCost, describeTokens } from "./render/usage.ts";
import { WaitingLine } from "./render/waiting-line.ts";

export const EXIT_INTERRUPTED = 130;

export const WAITING_FOR_SLOT = "waiting for a slot on the host";

export interface ShowOptions {
  /** The turn is this command's own: Ctrl-C cancels it, and its questions are asked here. */
  owned: boolean;
  /** Set for a turn of a stored session. */
  sessionId?: string;
}

/** Prints a turn as it happens, and gives its exit code. */
export async function showTurn(
  context: Context,
  start: () => Promise<Request>,
  { owned, sessionId }: ShowOptions,
): Promise<number> {
  const { output, flags } = context;
  const renderer = messageRenderer(output.format);
  const render = trafficRenderer(renderer, output.format, flags["suppress-reads"] === true);
  const waiting =
    output.format === "text" && process.stderr.isTTY && process.stdout.isTTY ? new WaitingLine() : undefined;
  const report = (error: unknown) => output.note(messageOf(error));
  let interrupted = false;
  let atLineStart = true;
  let label = "queued";

  // In place before the prompt is stored, so that no Ctrl-C can leave it running.
  const onInterrupt = () => {
    if (interrupted || !owned) process.exit(EXIT_INTERRUPTED);
    interrupted = true;
    started.then((request) => request.cancel()).catch(report);
  };
  process.on("SIGINT", onInterrupt);
  const started = start();
  const questions =
    owned && output.canAsk ? new (await import("./ask.ts")).TerminalQuestions(started, report) : undefined;

  async function print(events: LogEvent[]): Promise<void> {
    waiting?.hide();
    let text = "";
    for (const event of events) {
      if (event.type === "wire") text += render(event);
      else if (event.type === "agent.stderr" && flags.verbose) output.stderr(inert(event.text));
      else if (event.type === "turn.started") label = "starting the agent";
      else if (event.type === "agent.deferred") output.progress(WAITING_FOR_SLOT);
      else if (event.type === "agent.notice") output.note(event.text);
      else if (event.type === "turn.steered" && event.taken) output.banner("the prompt has joined the running turn");
      else if (event.type === "turn.prompted") label = "working";
      else if (event.type === "permission.asked" && !event.question.forParent) {
        if (process.stdout.isTTY) text += renderer.endLine();
        await output.write(text);
        text = "";
        const { id, title } = event.question;
        label = "waiting for approval";
        if (questions) questions.ask(event.question);
        else output.progress(`waiting for approval of "${title}": acpbus approvals allow ${id}`);
      } else if (event.type === "permission.decided") {
        questions?.withdraw(event.id);
        label = "working";
        if (!allows(event.answer) && event.by.source !== "cancel")
          text += renderer.notice?.(describeRuling(event)) ?? "";
      }
    }
    await output.write(text);
    if (text) atLineStart = text.endsWith("\n");
    if (atLineStart && !questions?.isAsking) waiting?.show(label);
  }

  try {
    waiting?.show(label);
    const outcome = await (await started).follow(print);
    waiting?.hide();
    await output.write(renderer.end(outcome));
    const code = await conclude(context, outcome, sessionId);
    return interrupted ? EXIT_INTERRUPTED : code;
  } finally {
    waiting?.stop();
    questions?.withdrawAll();
    process.off("SIGINT", onInterrupt);
  }
}

async function conclude({ output }: Context, outcome: Outcome, sessionId: string | undefined): Promise<number> {
  const { format } = output;
  if (format === "quiet" && outcome.usage) output.note(`tokens: ${describeTokens(outcome.usage)}`);
  if (format === "quiet" && outcome.cost)
    output.note(`cost: ${describeCost({ [outcome.cost.currency]: outcome.cost.amount })}`);
  const failure = failureOfOutcome(outcome);
  if (!failure) return 0;
  // The agent's own error and a denial are in the turn's output already, except in quiet format.
  if (format !== "quiet" && (failure.agentError || (failure.code === "PERMISSION_DENIED" && !outcome.error)))
    return ERROR_CODES[failure.code].exit;
  const generic = sessionId && failure.code === "RUNTIME" ? "QUEUE_RUNTIME_PROMPT_FAILED" : undefined;
  return output.failure({ ...failure, detailCode: failure.detailCode ?? generic }, sessionId);
}
