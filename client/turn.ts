import { PassThrough } from "node:stream";
import type { RequestPermissionRequest, SessionUpdate } from "@agentclientprotocol/sdk";
import { type Answer, ANSWERS } from "../model/commands.ts";
import type { LogEvent } from "../model/events.ts";
import type { Outcome } from "../model/outcome.ts";
import type { PermissionQuestion } from "../model/permissions.ts";
import { messagesOf, textOf, updateOf } from "../model/wire.ts";
import type { Request } from "./request.ts";

/** Decides a permission request. With no answer, the policy and the mode decide. A throw refuses. */
export type PermissionHandler = (
  question: { kind: string; title: string; request: RequestPermissionRequest },
  context: { signal: AbortSignal },
) => Answer | undefined | Promise<Answer | undefined>;

export interface TurnResult extends Omit<Outcome, "value"> {
  /** The agent's whole answer. */
  text: string;
}

export interface TurnHooks {
  signal?: AbortSignal;
  onPermissionRequest?: PermissionHandler;
  /** The prompt has been handed to the agent. */
  onPrompted?(): void;
}

/** A stored prompt. Iterate over it for the agent's updates; it runs to its end whether or not you do. */
export class Turn implements AsyncIterable<SessionUpdate> {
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

  async *[Symbol.asyncIterator](): AsyncGenerator<SessionUpdate> {
    try {
      for await (const batch of this.batches.iterator({ destroyOnReturn: false })) yield* batch as SessionUpdate[];
      if (this.ended) await this.result;
    } finally {
      this.discardUpdates();
    }
  }

  private async run({ signal, onPermissionRequest, onPrompted }: TurnHooks): Promise<TurnResult> {
    const over = new AbortController();
    const settle = (promise: Promise<unknown>) => void Promise.allSettled([promise]);
    let text = "";
    const take = (event: LogEvent) => {
      if (event.type === "turn.prompted") onPrompted?.();
      else if (event.type === "permission.asked" && event.question.request && onPermissionRequest)
        settle(this.answer(event.question, onPermissionRequest, over.signal));
      else if (event.type === "wire" && event.from === "agent") {
        const updates = messagesOf(event).flatMap((message) => updateOf(message) ?? []);
        for (const update of updates)
          if (update.sessionUpdate === "agent_message_chunk") text += textOf(update.content);
        if (this.batches.writable) this.batches.write(updates);
      }
    };
    try {
      return { ...(await this.request.follow((events) => events.forEach(take), signal)), text };
    } finally {
      this.ended = true;
      this.batches.end();
      if (onPermissionRequest) over.abort();
    }
  }

  private async answer(
    { id, kind, title, request }: PermissionQuestion,
    decide: PermissionHandler,
    signal: AbortSignal,
  ): Promise<void> {
    let answer: Answer | undefined = "reject_once";
    try {
      answer = await decide({ kind, title, request: request! }, { signal });
    } finally {
      if (!signal.aborted)
        await this.request.answer(
          id,
          answer && (ANSWERS.includes(answer) ? answer : "reject_once"),
          "the caller's callback",
        );
    }
  }
}
