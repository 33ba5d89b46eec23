import type { ContentBlock, PlanEntry, ToolCallUpdate } from "@agentclientprotocol/sdk";
import type { LogEvent, LogRecord } from "../events.ts";
import { sessionIdOf } from "../ids.ts";
import type { Outcome } from "../outcome.ts";
import { allows, describeDecider } from "../permissions.ts";
import { summarizeInput, toolOutputText, updatedToolCall } from "../tool-calls.ts";
import { promptText } from "../transcript.ts";
import {
  isObject,
  isUserMessage,
  mergedMessagesOf,
  objectsIn,
  type RpcMessage,
  textOf,
  type Update,
  updateOf,
} from "../wire.ts";
import { asText, diffsIn } from "./content.ts";
import { cut } from "./pieces.ts";

export interface ToolItem {
  type: "tool";
  title: string;
  kind?: string;
  status: string;
  input?: string;
  paths: string[];
  output: string;
  diffs: { path: string; oldText: string; newText: string }[];
}

export type TimelineItem = { at: number; requestId?: string } &
  /** `parent` is the session that delegated the turn. */
  (
    | { type: "prompt"; text: string; parent?: string }
    /** A long message is cut between paragraphs into several items, each valid Markdown. */
    | { type: "text" | "thought"; text: string; continues?: true }
    | ToolItem
    | { type: "plan"; entries: PlanEntry[]; markdown?: string }
    | { type: "note"; level: "info" | "warning" | "error"; text: string }
    | { type: "delegation"; session: string; child: string }
    | ({ type: "end"; durationMs?: number } & Pick<
        Outcome,
        "status" | "stopReason" | "error" | "usage" | "cost" | "delegated"
      >)
  );

type Place = Pick<TimelineItem, "at" | "requestId">;
type Said = Extract<TimelineItem, { type: "text" | "thought" }>;

const SHOWN_CHARS = 100_000;

export const shown = (text: string) =>
  text.length > SHOWN_CHARS ? `${text.slice(0, SHOWN_CHARS)}\n… ${text.length - SHOWN_CHARS} more characters` : text;

/** A conversation as the dashboard shows it, folded from a log. An item keeps its place for good. */
export class Timeline {
  readonly items: TimelineItem[] = [];
  private changed = new Set<number>();
  private readonly tools = new Map<string, { index: number; call: ToolCallUpdate }>();
  /** The places of what later updates change: a turn's plan, a compaction, a subagent, the pieces of a message. */
  private readonly places = new Map<string, number[]>();
  private started?: { at: number; parent?: string };

  /** The places that have changed since the last call, in order. */
  takeChanges(): number[] {
    const changed = [...this.changed].sort((a, b) => a - b);
    this.changed = new Set();
    return changed;
  }

  addRecord({ at, events }: LogRecord, only?: string): void {
    for (const event of events) {
      const requestId = "requestId" in event ? event.requestId : undefined;
      if (!only || requestId === only) this.addEvent(event, { at, requestId });
    }
  }

  addMessage(message: RpcMessage, place: Place): void {
    const update = updateOf(message);
    if (update) this.addUpdate(update, place);
    else if (isUserMessage(message) && isObject(message.params)) {
      const text = shown(promptText(objectsIn<ContentBlock>(message.params.prompt)));
      this.put({ ...place, type: "prompt", text, parent: this.started?.parent });
    }
  }

  private addEvent(event: LogEvent, place: Place): void {
    switch (event.type) {
      case "wire":
        for (const message of mergedMessagesOf(event)) this.addMessage(message, place);
        break;
      case "turn.started":
        this.started = { at: place.at, parent: event.parent && sessionIdOf(event.parent.requestId) };
        this.places.clear();
        break;
      case "turn.ended": {
        const { status, stopReason, error, usage, cost, delegated, steeredInto } = event.outcome;
        // One that never began, or that joined another, has nothing on the page to close.
        if (steeredInto || (status === "cancelled" && this.items.at(-1)?.requestId !== event.requestId && !usage))
          break;
        const durationMs = this.started && place.at - this.started.at;
        this.put({ ...place, type: "end", status, stopReason, error, usage, cost, delegated, durationMs });
        break;
      }
      case "turn.delegated":
        if (event.isPrompt)
          this.put(
            { ...place, type: "delegation", session: sessionIdOf(event.child) ?? "", child: event.child },
            event.child,
          );
        break;
      case "permission.decided":
        if (event.by.source === "person" || (!allows(event.answer) && event.answer !== "cancel"))
          this.note(
            allows(event.answer) ? "info" : "warning",
            `${event.title}: ${allows(event.answer) ? "allowed" : "refused"} by ${describeDecider(event.by)}`,
            place,
          );
        break;
      case "agent.notice":
        this.note("warning", event.text, place);
        break;
      default:
    }
  }

  private addUpdate(update: Update, place: Place): void {
    switch (update.sessionUpdate) {
      case "agent_message_chunk":
      case "agent_thought_chunk":
        return this.say(update.sessionUpdate === "agent_message_chunk" ? "text" : "thought", update, place);
      case "tool_call":
      case "tool_call_update": {
        const known = update.sessionUpdate === "tool_call" ? undefined : this.tools.get(update.toolCallId);
        const [call, index] = [updatedToolCall(known?.call, update), known?.index ?? this.items.length];
        this.tools.set(call.toolCallId, { index, call });
        return this.set(index, { ...(this.items[index] ?? place), ...toolItem(call) });
      }
      case "plan":
        return this.put({ ...place, type: "plan", entries: objectsIn(update.entries) }, "plan");
      case "plan_update": {
        const { entries, content } = (update.plan ?? {}) as { entries?: unknown; content?: unknown };
        return this.put(
          {
            ...place,
            type: "plan",
            entries: objectsIn(entries),
            markdown: typeof content === "string" ? content : undefined,
          },
          "plan",
        );
      }
      case "notice": {
        const level = update.severity === "warning" || update.severity === "error" ? update.severity : "info";
        return this.note(
          level as "info",
          [update.title, update.description].filter(Boolean).map(asText).join("\n"),
          place,
        );
      }
      case "compaction_update":
        return this.note("info", `Compaction: ${asText(update.status ?? "in progress")}`, place, update.compactionId);
      case "subagent_update":
        return update.title
          ? this.note("info", `Subagent: ${asText(update.title)}`, place, update.sessionId)
          : undefined;
      default:
    }
  }

  private say(
    type: Said["type"],
    { content, messageId, replaces }: Update & { content: unknown; messageId?: string | null; replaces?: true },
    place: Place,
  ): void {
    const key = `${type}:${asText(messageId)}`;
    const pieces = this.places.get(key) ?? this.places.set(key, []).get(key)!;
    const last = this.items.length - 1;
    if (replaces)
      for (const index of pieces) this.set(index, { ...(this.items[index] as Said), text: "", continues: undefined });
    const open = pieces.at(-1) === last ? (this.items[last] as Said) : undefined;
    let [text, index, continues] = [(open?.text ?? "") + textOf(content), open ? last : last + 1, open?.continues];
    while (text !== "") {
      const [head, rest] = cut(text);
      this.set(index, { ...(this.items[index] ?? place), type, text: head, continues });
      if (pieces.at(-1) !== index) pieces.push(index);
      [text, index, continues] = [rest, index + 1, true];
    }
  }

  private note(level: "info" | "warning" | "error", text: string, place: Place, key?: string): void {
    this.put({ ...place, type: "note", level, text: shown(text) }, key);
  }

  /** With a `key`, it takes the place of the turn's last item of that key. */
  private put(item: TimelineItem, key?: string): void {
    const index = (key === undefined ? undefined : this.places.get(key)?.[0]) ?? this.items.length;
    if (key !== undefined) this.places.set(key, [index]);
    this.set(index, item);
  }

  private set(index: number, item: TimelineItem): void {
    this.items[index] = item;
    this.changed.add(index);
  }
}

function toolItem(call: ToolCallUpdate): ToolItem {
  return {
    type: "tool",
    title: asText(call.title ?? call.toolCallId),
    kind: call.kind ? asText(call.kind) : undefined,
    status: asText(call.status ?? "pending"),
    input: shown(summarizeInput(call.rawInput) ?? "") || undefined,
    paths: objectsIn(call.locations).map(({ path }) => asText(path)),
    output: shown(toolOutputText(call)),
    diffs: diffsIn(call.content),
  };
}
