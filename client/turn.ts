import { PassThrough } from "node:stream";
import type { RequestPermissionRequest } from "@agentclientprotocol/sdk";
import { AnswerText } from "../model/answer-text.ts";
import { checkedContent, type Elicitation, type FormContent } from "../model/elicitation.ts";
import { type Answer, ANSWERS } from "../model/commands.ts";
import type { LogEvent } from "../model/events.ts";
import type { Outcome } from "../model/outcome.ts";
import type { PermissionQuestion } from "../model/permissions.ts";
import { messagesOf, type Update, updateOf } from "../model/wire.ts";
import type { Request } from "./request.ts";

/** Decides a permission request. With no answer, the policy and the mode decide. A throw refuses. */
export type PermissionHandler = (
  question: { kind: string; title: string; request: RequestPermissionRequest },
  context: { signal: AbortSignal },
) => Answer | undefined | Promise<Answer | undefined>;

/** Gives a form's answers, or for a link `{}` to say that the person has agreed to visit it. Nothing, or a throw, declines. */
export type ElicitationHandler = (
  elicitation: Elicitation,
  context: { signal: AbortSignal },
) => FormContent | undefined | Promise<FormContent | undefined>;

export interface TurnResult extends Omit<Outcome, "value"> {
  /** The agent's whole answer. */
  text: string;
}

export interface TurnHooks {
  signal?: AbortSignal;
  onPermissionRequest?: PermissionHandler;
  onElicitation?: ElicitationHandler;
  /** The prompt has been handed to the agent. */
  onPrompted?(): void;
}

/** A stored prompt. Iterate over it for the agent's updates; it runs to its end whether or not you do. */
export class Turn implements AsyncIterable<Update> {
  readonly requestId: string;
  /** Resolves for a failed turn too. It rejects only when the turn can no longer be followed. */
  readonly result: Promise<TurnResult>;
  private readonly request: Request;
  private readonly batches = new PassThrough({ objectMode: true });
  private ended = false;

  /** @internal */
  constructor(request: Request, hooks: TurnHooks = {}) {
    this.request = request;
    this.requestId = request.id;
    this.result = this.run(hooks);
    // A caller that only iterates gets the error from there.
    void Promise.allSettled([this.result]);
  }

  /** A queued turn never runs; a running one is stopped. `result` tells how it ended. */
  async cancel(): Promise<void> {
    if (!this.ended) await this.request.cancel();
  }

  /** Stops keeping updates for iteration. The turn and its `result` go on. */
  discardUpdates(): void {
    this.batches.end().resume();
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Update> {
    try {
      for await (const batch of this.batches.iterator({ destroyOnReturn: false })) yield* batch as Update[];
      if (this.ended) await this.result;
    } finally {
      this.discardUpdates();
    }
  }

  private async run({ signal, onPrompted, ...handlers }: TurnHooks): Promise<TurnResult> {
    const open = new Map<string, AbortController>();
    const answer = new AnswerText();
    const take = (event: LogEvent) => {
      if (event.type === "turn.prompted") onPrompted?.();
      else if (event.type === "permission.asked" && !event.question.forParent) {
        const withdrawal = new AbortController();
        open.set(event.question.id, withdrawal);
        void Promise.allSettled([this.answer(event.question, handlers, withdrawal.signal)]);
      } else if (event.type === "permission.decided") {
        open.get(event.id)?.abort();
        open.delete(event.id);
      } else if (event.type === "wire" && event.from === "agent") {
        const updates = messagesOf(event).flatMap((message) => updateOf(message) ?? []);
        for (const update of updates) answer.addUpdate(update);
        if (this.batches.writable) this.batches.write(updates);
      }
    };
    try {
      return { ...(await this.request.follow((events) => events.forEach(take), signal)), text: answer.text };
    } finally {
      this.ended = true;
      this.batches.end();
      for (const withdrawal of open.values()) withdrawal.abort();
    }
  }

  private async answer(
    { id, kind, title, request, elicitation }: PermissionQuestion,
    { onPermissionRequest, onElicitation }: TurnHooks,
    signal: AbortSignal,
  ): Promise<void> {
    if (!(request && onPermissionRequest) && !(elicitation && onElicitation)) return;
    let answer: Answer | undefined = "reject_once";
    let content: FormContent | undefined;
    try {
      if (request) answer = await onPermissionRequest!({ kind, title, request }, { signal });
      else {
        const given = await onElicitation!(elicitation!, { signal });
        content = given && checkedContent(elicitation!, given);
        if (content) answer = "allow_once";
      }
    } finally {
      const known = answer && (ANSWERS.includes(answer) ? answer : "reject_once");
      if (!signal.aborted) await this.request.answer(id, known, "the caller's callback", content);
    }
  }
}
