import { randomUUID } from "node:crypto";
import type { ContentBlock, RequestPermissionResponse, ToolCall } from "@agentclientprotocol/sdk";
import { isMaterial } from "../../model/material.ts";
import { type DemoSession, KEPT_CHARACTERS } from "./session.ts";
import {
  type Outcome,
  PERMISSION_OPTIONS,
  textBlock,
  type ToolChange,
  unawaited,
  unlessAborted,
  type Update,
  type Wire,
} from "./wire.ts";

type RunStep = (turn: Turn, text: string) => Promise<void>;
type QueuedStep = { text: string; prompt: ContentBlock[] };

const STEP_SEPARATOR = " ; ";

/** The work from a prompt to its stop reason, with the prompts inserted meanwhile. */
export class Turn {
  readonly session: DemoSession;
  readonly wire: Wire;
  readonly afterEnd: { delayMs: number; work(): Promise<void> }[] = [];
  /** The prompt that the current step came from. */
  prompt: ContentBlock[] = [];
  state: "running" | "requires_action" = "running";
  ended?: Promise<Outcome>;
  readonly #cancelled = new AbortController();
  readonly #abandoned = new AbortController();
  readonly signal = this.#cancelled.signal;
  /** Aborts when the client's answers are no longer awaited. */
  readonly abandoned = this.#abandoned.signal;
  #queued: QueuedStep[] = [];
  #wake?: () => void;
  #message?: { messageId: string; text: string };
  #lineIsOpen = false;
  #inputTokens = 0;
  #outputTokens = 0;

  constructor(session: DemoSession, wire: Wire) {
    this.session = session;
    this.wire = wire;
  }

  /** Adds a prompt to the conversation, and returns its message's id. Its steps come next, and cut a sleep short. */
  insert(prompt: ContentBlock[], idempotencyKey?: string): string {
    // A quoted transcript or a list of files is for reading, and must not be taken for steps.
    const script = prompt
      .flatMap((block) => (block.type === "text" && !isMaterial(block) ? [block.text] : []))
      .join("\n");
    const messageId = `message-${randomUUID()}`;
    this.endMessage();
    this.session.record({ role: "user", messageId, text: script, idempotencyKey });
    unawaited(this.send({ sessionUpdate: "user_message", messageId, content: prompt }));
    this.#inputTokens += countWords(script);
    this.#queued = this.#queued.concat(script.split(STEP_SEPARATOR).map((text) => ({ text, prompt })));
    this.#wake?.();
    return messageId;
  }

  start(runStep: RunStep): Promise<Outcome> {
    this.session.turn = this;
    return (this.ended = this.#run(runStep));
  }

  cancel(): void {
    this.#cancelled.abort();
    this.#wake?.();
  }

  abandon(): void {
    this.cancel();
    this.#abandoned.abort();
  }

  /** Nothing is awaited before the first step or after the last, so no insertion can fall between. */
  async #run(runStep: RunStep): Promise<Outcome> {
    const own = this.#queued.splice(0).reverse();
    let failure: { error: unknown } | undefined;
    this.#report("running");
    try {
      for (let step; !this.signal.aborted && (step = this.#queued.shift() ?? own.pop());) {
        this.prompt = step.prompt;
        await runStep(this, step.text);
      }
    } catch (error) {
      failure = { error };
    }
    const [inputTokens, outputTokens] = [this.#inputTokens, this.#outputTokens];
    const usage = { inputTokens, outputTokens, totalTokens: inputTokens + outputTokens };
    // ACP wants a cancelled turn to end as cancelled, whatever the cancellation broke.
    const outcome: Outcome = this.signal.aborted
      ? { stopReason: "cancelled", usage }
      : { stopReason: failure ? "error" : "end_turn", usage, ...failure };
    this.endMessage();
    this.session.turn = undefined;
    unawaited(this.send({ sessionUpdate: "state_update", state: "idle", ...outcome }));
    if (outcome.stopReason === "end_turn") this.#scheduleLateWork();
    return outcome;
  }

  #scheduleLateWork(): void {
    for (const { delayMs, work } of this.afterEnd) {
      // Unreferenced, so that it does not keep the process alive once stdin has ended.
      setTimeout(() => this.session.closed || unawaited(work().then(() => this.endMessage())), delayMs).unref();
    }
  }

  #report(state: Turn["state"]): void {
    this.state = state;
    unawaited(this.send({ sessionUpdate: "state_update", state }));
  }

  async sleep(ms: number): Promise<void> {
    let timer: NodeJS.Timeout | undefined;
    await new Promise<void>((wake) => (timer = setTimeout((this.#wake = wake), ms)));
    clearTimeout(timer);
  }

  send(update: Update): Promise<void> {
    return this.wire.send(this.session.id, update);
  }

  /** Starts on a new line if an earlier step left one open, and otherwise sends exactly `text`. */
  say(text: string): Promise<void> {
    const chunk = this.#lineIsOpen ? `\n${text}` : text;
    const message = (this.#message ??= { messageId: `message-${randomUUID()}`, text: "" });
    if (message.text.length <= KEPT_CHARACTERS) message.text += chunk.slice(0, KEPT_CHARACTERS + 1);
    this.#lineIsOpen = chunk !== "" && !chunk.endsWith("\n");
    this.#outputTokens += countWords(text);
    return this.wire.say(this.session.id, message.messageId, chunk);
  }

  /** Says `draft` as a message of its own, then replaces that message. */
  revise(draft: string, text: string): Promise<void> {
    const final = this.#lineIsOpen ? `\n${text}` : text;
    this.endMessage();
    unawaited(this.say(draft));
    const { messageId } = Object.assign(this.#message!, { text: final });
    this.#lineIsOpen = !final.endsWith("\n");
    this.#outputTokens += countWords(text);
    return this.send({ sessionUpdate: "agent_message", messageId, content: [textBlock(final)] });
  }

  endMessage(): void {
    if (this.#message) this.session.record({ role: "agent", ...this.#message });
    this.#message = undefined;
  }

  async startTool(tool: Omit<ToolCall, "toolCallId">): Promise<ToolCall> {
    const call: ToolCall = { toolCallId: `tool-${randomUUID()}`, status: "in_progress", ...tool };
    this.endMessage();
    await this.send({ sessionUpdate: "tool_call", ...call });
    return call;
  }

  updateTool({ toolCallId }: ToolCall, change: ToolChange): Promise<void> {
    return this.send({ sessionUpdate: "tool_call_update", toolCallId, ...change });
  }

  /** The chosen option's id, or `cancelled`. */
  async askPermission(about: object, withdrawAfterMs?: number): Promise<string> {
    const params = { ...about, options: PERMISSION_OPTIONS };
    const answer = await this.askUser<RequestPermissionResponse>("session/request_permission", params, withdrawAfterMs);
    return answer.outcome.outcome === "selected" ? answer.outcome.optionId : "cancelled";
  }

  async askUser<Answer>(method: string, params: object, withdrawAfterMs?: number): Promise<Answer> {
    this.signal.throwIfAborted();
    this.#report("requires_action");
    try {
      return await this.request<Answer>(method, params, withdrawAfterMs);
    } finally {
      if (!this.signal.aborted) this.#report("running");
    }
  }

  async request<Response>(method: string, params: object, withdrawAfterMs?: number): Promise<Response> {
    const withdrawal = new AbortController();
    const timer = withdrawAfterMs === undefined ? undefined : setTimeout(() => withdrawal.abort(), withdrawAfterMs);
    const options = { cancellationSignal: withdrawal.signal };
    try {
      const response = this.wire.client.request<Response>(method, { sessionId: this.session.id, ...params }, options);
      return await unlessAborted(response, this.abandoned);
    } finally {
      clearTimeout(timer);
      // This sends `$/cancel_request` only if the request is still open.
      withdrawal.abort();
    }
  }
}

function countWords(text: string): number {
  // No array of matches: a prompt may hold millions of words.
  const word = /\S+/g;
  let count = 0;
  while (word.test(text)) count++;
  return count;
}
