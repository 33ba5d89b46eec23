import type { ToolCallUpdate } from "@agentclientprotocol/sdk";
import type { Quirks } from "./quirks.ts";
import { isFinished, updatedToolCall } from "./tool-calls.ts";
import { addTokens, readTokens, type TokenUsage } from "./usage.ts";
import { textOf, type Update } from "./wire.ts";

const ERROR_CHARS = 2000;

/** Notes the few things about a turn's updates that decide how it ends. */
export class TurnTracker {
  readonly openTools = new Map<string, ToolCallUpdate>();
  private usedTools = false;
  private hasThought = false;
  private lastText = "";
  private status: unknown = null;
  perCallTokens?: TokenUsage;

  /** Gives the tool call that this update completes, if it does. */
  observe(update: Update): ToolCallUpdate | undefined {
    switch (update.sessionUpdate) {
      case "agent_message_chunk":
        this.lastText = textOf(update.content) || this.lastText;
        if (update._meta?.usage) this.perCallTokens = addTokens(this.perCallTokens, readTokens(update._meta.usage));
        break;
      case "session_info_update":
        this.status = update._meta ?? this.status;
        break;
      case "agent_thought_chunk":
        this.hasThought = true;
        break;
      case "tool_call":
      case "tool_call_update": {
        this.usedTools = true;
        const known = this.openTools.get(update.toolCallId);
        const call = updatedToolCall(known, update);
        if (isFinished(call)) this.openTools.delete(call.toolCallId);
        else if (known || update.sessionUpdate === "tool_call") this.openTools.set(call.toolCallId, call);
        return call.status === "completed" ? call : undefined;
      }
      default:
    }
    return undefined;
  }

  /** A turn that has shown anything is not safe to retry. */
  get hasOutput(): boolean {
    return this.lastText !== "" || this.hasThought || this.usedTools;
  }

  /** Some agents answer the prompt a moment before its last updates. */
  get looksUnfinished(): boolean {
    return this.lastText === "" || this.openTools.size > 0;
  }

  get hasRunningCommand(): boolean {
    return [...this.openTools.values()].some(({ kind }) => kind === "execute");
  }

  /** The model error that a turn which ended normally really came to, if any. */
  hiddenError({ errorStatus, silenceIsError }: Quirks): string | undefined {
    if (errorStatus?.test(JSON.stringify(this.status)))
      return `The model failed: ${this.lastText.trim().slice(0, ERROR_CHARS) || "no reason given"}`;
    return silenceIsError && !this.hasOutput
      ? "The agent gave no answer, which is how it reports a model error."
      : undefined;
  }

  tokens(reported: unknown, quirks: Quirks): TokenUsage | undefined {
    const tokens = readTokens(reported) ?? this.perCallTokens;
    return tokens && quirks.usage === "last-call" && this.usedTools ? { ...tokens, partial: true } : tokens;
  }
}
