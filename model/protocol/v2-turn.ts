import { addTokens, readTokens, type TokenUsage } from "../usage.ts";
import { isObject, type RpcMessage } from "../wire.ts";
import type { Fields } from "./v2-shapes.ts";

interface Open {
  /** Of the prompt that began the turn. Further prompts steer it. */
  id: RpcMessage["id"];
  unanswered: Set<RpcMessage["id"]>;
  /** The user messages that have been echoed. */
  echoed: Set<unknown>;
  wasIdle: boolean;
  hasSpoken?: boolean;
  isCancelled?: boolean;
  /** It came before a prompt's answer, which has yet to show whether it ended that prompt's work. */
  idle?: { update: Fields; after: Set<unknown> };
  /** Of the work that has ended so far. A prompt that comes too late to steer it begins more. */
  usage?: TokenUsage;
}

const UNEXPLAINED = { code: -32603, message: "The agent's work ended in an error, and it gave no reason." };

/** Finds the end of a v2 turn: the first change to idle after each of its prompts has been inserted. */
export class V2Turn {
  private open?: Open;
  private isBusy = false;
  private echoes = false;

  /** Says whether it begins a turn. */
  prompted(id: RpcMessage["id"]): boolean {
    this.open ??= { id, unanswered: new Set(), echoed: new Set(), wasIdle: !this.isBusy };
    this.open.unanswered.add(id);
    return this.open.id === id;
  }

  cancelled(): void {
    if (this.open) this.open.isCancelled = true;
  }

  /** What the answer to a prompt comes to. That a turn's first prompt was inserted is not yet its end. */
  answered(response: RpcMessage): RpcMessage[] {
    const { open } = this;
    if (!open?.unanswered.delete(response.id)) return [response];
    const isFirst = response.id === open.id;
    if (isFirst && response.error) {
      this.open = undefined;
      return [response];
    }
    const messageId = isObject(response.result) ? response.result.messageId : undefined;
    const endedIt = response.error || open.idle?.after.has(messageId) || (open.wasIdle && !this.echoes);
    if (!endedIt) open.idle = undefined;
    if (isFirst) open.usage = readTokens(open.idle?.update.usage);
    return [...(isFirst ? [] : [response]), ...this.ending()];
  }

  /** The v1 answer to the prompt, if this update ends the turn. */
  observe(update: Fields): RpcMessage[] {
    const { open } = this;
    if (update.sessionUpdate === "user_message" || update.sessionUpdate === "user_message_chunk") {
      this.echoes = true;
      open?.echoed.add(update.messageId);
    } else if (open && String(update.sessionUpdate).startsWith("agent_message")) {
      // For an agent that never reports `running`. What it says before the prompt is in belongs to earlier work.
      open.hasSpoken ||= open.echoed.size > 0 || !open.unanswered.has(open.id);
    }
    if (update.sessionUpdate !== "state_update") return [];
    const wasBusy = this.isBusy;
    this.isBusy = update.state !== "idle";
    if (!open) return [];
    if (this.isBusy) open.idle = undefined;
    // An idle that repeats the last one ends nothing.
    else if (wasBusy || open.hasSpoken || (open.isCancelled && update.stopReason === "cancelled")) {
      open.idle = { update, after: new Set(open.echoed) };
      open.hasSpoken = false;
      if (!open.unanswered.has(open.id)) open.usage = addTokens(open.usage, readTokens(update.usage));
    }
    return this.ending();
  }

  private ending(): RpcMessage[] {
    const { id, idle, unanswered, usage, isCancelled } = this.open!;
    if (!idle || unanswered.size > 0) return [];
    this.open = undefined;
    const { error, _meta } = idle.update;
    const stopReason = idle.update.stopReason ?? (isCancelled ? "cancelled" : "end_turn");
    if (stopReason === "error") return [{ jsonrpc: "2.0", id, error: { ...UNEXPLAINED, ...(error as object) } }];
    return [{ jsonrpc: "2.0", id, result: { stopReason, usage: usage ?? idle.update.usage, _meta } }];
  }
}
