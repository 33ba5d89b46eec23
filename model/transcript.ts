import type { ContentBlock, ToolCallUpdate } from "@agentclientprotocol/sdk";
import { replaced } from "./answer-text.ts";
import { historyKey, type LogRecord, type WireEvent } from "./events.ts";
import type { Outcome } from "./outcome.ts";
import { updatedToolCall } from "./tool-calls.ts";
import type { TokenUsage } from "./usage.ts";
import {
  isObject,
  isUserMessage,
  mergedMessagesOf,
  objectsIn,
  type RpcMessage,
  textOf,
  type Update,
  updateOf,
} from "./wire.ts";

export type ReplyItem =
  | { type: "text" | "thought"; text: string; messageId?: string | null }
  | { type: "tool"; call: ToolCallUpdate };

/** An assistant entry with no `requestId` was said between turns. */
export type TranscriptEntry = { at: number; requestId?: string } & (
  | { role: "user"; prompt: ContentBlock[] }
  | { role: "assistant"; items: ReplyItem[] }
);

/** The conversation, folded from a log. */
export class Transcript {
  readonly entries: TranscriptEntry[] = [];
  private readonly outcomes = new Map<string, Outcome>();
  private readonly tools = new Map<string, ToolCallUpdate>();
  private lastKey?: string;

  add({ at, events }: LogRecord): void {
    for (const event of events) {
      if (event.type === "turn.ended") this.outcomes.set(event.requestId, event.outcome);
      else if (event.type === "wire") this.addTraffic(event, at);
    }
  }

  usageByRequest(): Record<string, TokenUsage> {
    return Object.fromEntries([...this.outcomes].flatMap(([id, { usage }]) => (usage ? [[id, usage]] : [])));
  }

  private addTraffic(event: WireEvent, at: number): void {
    const key = historyKey(event);
    const { requestId } = event;
    if (key && key !== this.lastKey) {
      this.lastKey = key;
      this.entries.push(
        event.speaker === "user"
          ? { role: "user", at, requestId, prompt: [] }
          : { role: "assistant", at, requestId, items: [] },
      );
    }
    if (!key && event.from === "client") return;
    const entry = this.entries.at(-1);
    for (const message of mergedMessagesOf(event)) {
      const update = updateOf(message);
      if (update) this.addUpdate(update, key && entry?.role === "assistant" ? entry.items : []);
      else if (entry?.role === "user" && isUserMessage(message))
        entry.prompt = withPrompt(entry.prompt, promptOf(message));
    }
  }

  private addUpdate(update: Update, items: ReplyItem[]): void {
    if (update.sessionUpdate === "tool_call") {
      const call = { ...update };
      this.tools.set(call.toolCallId, call);
      items.push({ type: "tool", call });
    } else if (update.sessionUpdate === "tool_call_update") {
      const call = this.tools.get(update.toolCallId);
      if (call) Object.assign(call, updatedToolCall(call, update));
    } else if (update.sessionUpdate === "agent_message_chunk" || update.sessionUpdate === "agent_thought_chunk") {
      const type = update.sessionUpdate === "agent_message_chunk" ? "text" : "thought";
      const [text, last] = [textOf(update.content), items.at(-1)];
      const { messageId, replaces } = update;
      if (replaces) items.splice(0, Infinity, ...replaced(items, { type, text, messageId }));
      else if (last?.type === type && last.messageId === messageId) last.text += text;
      else if (text) items.push({ type, text, messageId });
    }
  }
}

/** A retry sends the same prompt again, and steering sends another. */
const withPrompt = (known: ContentBlock[], prompt: ContentBlock[]) =>
  known.length > 0 && JSON.stringify(known) === JSON.stringify(prompt) ? known : [...known, ...prompt];

function promptOf({ params }: RpcMessage): ContentBlock[] {
  return isObject(params) ? objectsIn(params.prompt) : [];
}

export function promptText(prompt: ContentBlock[]): string {
  const describe = (block: ContentBlock) => {
    if (block.type === "text") return block.text;
    return block.type === "resource"
      ? `[resource] ${block.resource?.uri}`
      : `[${block.type}] ${block.type === "resource_link" ? block.uri : block.mimeType}`;
  };
  return prompt.map(describe).join(" ");
}

export function entryText(entry: TranscriptEntry): string {
  if (entry.role === "user") return promptText(entry.prompt);
  return entry.items
    .map((item) => (item.type === "tool" ? `[tool:${item.call.title}]` : item.text))
    .join(" ")
    .trim();
}
