import type { Request } from "../../client/request.ts";
import { AnswerText } from "../../model/answer-text.ts";
import type { Failure } from "../../model/errors.ts";
import type { LogEvent } from "../../model/events.ts";
import { failureOfOutcome, type Outcome } from "../../model/outcome.ts";
import { allows, describeDecider } from "../../model/permissions.ts";
import { mergedMessagesOf, updateOf } from "../../model/wire.ts";
import { type Job, nextFor } from "./job.ts";
import { oneLine, pageOf, type Reply } from "./reply.ts";

const MAX_REFUSALS = 10;
const REFUSED_HINT = "A tool call cannot raise permissions. Tell the user what was refused.";

export class TurnJob implements Job {
  readonly ended: Promise<unknown>;
  onProgress?: Job["onProgress"];
  protected readonly request: Request;
  private readonly answer = new AnswerText();
  private readonly refused: string[] = [];
  private outcome?: Outcome;

  constructor(request: Request) {
    this.request = request;
    this.ended = request
      .follow((events) => events.forEach((event) => this.take(event)))
      .then((outcome) => (this.outcome = outcome));
  }

  report(offset?: number, size?: number): Reply {
    const [requestId, { outcome, refused }] = [this.request.id, this];
    const { status = "running", stopReason, usage, cost } = outcome ?? {};
    const page = pageOf(this.answer.text, offset, size);
    const isPlain = status === "completed" && stopReason === "end_turn" && page.text !== "";
    const remarks = [
      ...refused.map((what) => `[refused: ${what}]`),
      ...(isPlain ? [] : [`[${status === "completed" ? stopReason : status}]`]),
    ];
    return {
      text: [page.text, ...remarks].filter(Boolean).join("\n"),
      data: { requestId, status, stopReason, ...page, usage, cost, refused: refused.length > 0 ? refused : undefined },
      next: nextFor(requestId, outcome !== undefined, page.nextOffset),
      failure: outcome && withNextStep(failureOfOutcome(outcome)),
    };
  }

  async cancel(): Promise<boolean> {
    if (this.outcome) return false;
    await this.request.cancel();
    return true;
  }

  release(): void {
    this.request.detach();
  }

  private take(event: LogEvent): void {
    if (event.type === "wire" && event.from === "agent") {
      for (const update of mergedMessagesOf(event).map(updateOf)) {
        const news = update?.sessionUpdate === "tool_call" ? `tool: ${update.title}` : this.answer.addUpdate(update);
        if (news) this.onProgress?.(news);
      }
    } else if (event.type === "agent.deferred") this.onProgress?.("waiting for a slot on the host");
    else if (event.type === "agent.notice") this.onProgress?.(event.text);
    else if (event.type === "turn.prompted") this.onProgress?.("working");
    else if (event.type === "permission.asked")
      this.onProgress?.(`waiting for approval ${event.question.id}: ${event.question.title}`);
    else if (event.type === "permission.decided" && !allows(event.answer) && event.by.source !== "cancel") {
      const what = `${oneLine(event.title)} (${oneLine(describeDecider(event.by))})`;
      if (this.refused.length < MAX_REFUSALS) this.refused.push(what);
    }
  }
}

/** It is followed to its end whoever waits, since its session is to be closed then. */
export class OneShotJob extends TurnJob {
  override release(): void {
    this.onProgress = undefined;
  }
}

const withNextStep = (failure: Failure | undefined) =>
  failure?.code === "PERMISSION_DENIED" ? { ...failure, hint: failure.hint ?? REFUSED_HINT } : failure;
