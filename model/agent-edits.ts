import type { ToolCallUpdate } from "@agentclientprotocol/sdk";
import type { LogEvent, LogRecord } from "./events.ts";
import { FILE_CLOCK_LAG_MS } from "./reruns.ts";
import { actionOf } from "./rules/action.ts";
import { isWithin } from "./rules/place.ts";
import { isFinished, updatedToolCall } from "./tool-calls.ts";
import { isObject, mergedMessagesOf, type RpcMessage, type Update, updateOf } from "./wire.ts";

/** An agent that acts by itself may do so a moment before its announcement is stored. */
const LEAD_MS = 50;
const HARMLESS_KINDS = new Set(["read", "search", "think", "fetch", "switch_mode"]);

/** A stretch of time in which the agent changed `paths`, ran a command, or waited for an answer. */
interface Span {
  kind: "edit" | "command" | "question";
  from: number;
  to: number;
  paths?: string[];
}

/** What a session's log says of when its agent may have changed which files. */
export class AgentEdits {
  private spans: Span[] = [];
  private readonly open = new Map<string, Span>();
  private readonly calls = new Map<string, { call: ToolCallUpdate; from: number }>();
  /** For each terminal call that awaits its response: the span that the response may end. */
  private readonly terminalCalls = new Map<RpcMessage["id"], { key: string; method: string }>();
  private readonly locate: (path: string) => string;
  private lastAt = Infinity;
  private turn?: string;

  /** `locate` turns a path as the agent gave it into an absolute one with no links. */
  constructor(locate: (path: string) => string) {
    this.locate = locate;
  }

  add({ at, events }: Pick<LogRecord, "at" | "events">): void {
    for (const event of events) this.addEvent(event, at);
    this.lastAt = at;
  }

  /** `edit`: the agent said that it was changing that file. `command`: one was running, which may have. */
  explain(path: string, at: number): "edit" | "command" | undefined {
    const current = this.spans.filter(({ from, to }) => from <= at && at <= to);
    // While it waits for a person it does nothing, and that person may well be editing.
    if (current.some(({ kind }) => kind === "question")) return undefined;
    if (current.some(({ paths }) => paths?.some((named) => isWithin(named, path)))) return "edit";
    return current.some(({ kind }) => kind === "command") ? "command" : undefined;
  }

  /** Whether it has done that at all since `time`. */
  did(kind: "edit" | "command", time: number): boolean {
    return this.spans.some((span) => span.kind === kind && span.to >= time);
  }

  forgetBefore(time: number): void {
    this.spans = this.spans.filter(({ to }) => to >= time);
  }

  private addEvent(event: LogEvent, at: number): void {
    if (event.type === "wire")
      for (const message of mergedMessagesOf(event)) {
        const update = updateOf(message);
        if (update) this.addUpdate(update, at);
        else if (event.from === "agent") this.addRequest(message, at);
        else if (message.method === undefined) this.addResponse(message, at);
      }
    else if (event.type === "permission.asked") this.begin(`question ${event.question.id}`, "question", at);
    else if (event.type === "permission.decided") this.end(`question ${event.id}`, at - FILE_CLOCK_LAG_MS);
    else if (event.type === "turn.delegated") this.begin(`child ${event.child}`, "command", at);
    else if (event.type === "delegation.ended") this.end(`child ${event.child}`, at);
    else if (event.type === "turn.started") this.turn = event.requestId;
    // A queued turn can end while another runs.
    else if (
      (event.type === "turn.ended" && event.requestId === (this.turn ?? event.requestId)) ||
      event.type === "agent.exited"
    ) {
      for (const key of this.open.keys()) this.end(key, at);
      this.calls.clear();
      this.terminalCalls.clear();
    }
  }

  private addUpdate(update: Update, at: number, subagent = ""): void {
    if (update.sessionUpdate === "subagent_activity") return this.addUpdate(update.update, at, update.sessionId);
    if (update.sessionUpdate !== "tool_call" && update.sessionUpdate !== "tool_call_update") return;
    const key = `tool ${subagent} ${update.toolCallId}`;
    const known = this.calls.get(key);
    const call = updatedToolCall(known?.call, update);
    // One that is first heard of when it is over began at some time after the agent last spoke.
    const from = known?.from ?? (isFinished(call) ? Math.min(this.lastAt, at) : at) - LEAD_MS;
    this.calls.set(key, { call, from });
    const { kind, paths = [], command } = actionOf(call, {});
    if (kind === "execute" || command !== undefined) this.begin(key, "command", from);
    else if (!HARMLESS_KINDS.has(kind) && paths.length > 0) this.begin(key, "edit", from, paths);
    if (!isFinished(call)) return;
    this.end(key, at);
    this.calls.delete(key);
  }

  private addRequest({ id, method, params }: RpcMessage, at: number): void {
    if (!isObject(params)) return;
    if (method === "fs/write_text_file") this.begin(`call ${id}`, "edit", at, [String(params.path)]);
    else if (method === "terminal/create") this.begin(`call ${id}`, "command", at);
    else if (method?.startsWith("terminal/"))
      this.terminalCalls.set(id, { key: `terminal ${params.terminalId}`, method });
  }

  private addResponse({ id, result }: RpcMessage, at: number): void {
    const { terminalId, exitStatus } = isObject(result) ? result : {};
    if (terminalId !== undefined) this.begin(`terminal ${terminalId}`, "command", at);
    this.end(`call ${id}`, at);
    const asked = this.terminalCalls.get(id);
    if (asked && (asked.method !== "terminal/output" || exitStatus)) this.end(asked.key, at);
    this.terminalCalls.delete(id);
  }

  private begin(key: string, kind: Span["kind"], at: number, named: string[] = []): void {
    const span = this.open.get(key) ?? { kind, from: kind === "question" ? at : at - FILE_CLOCK_LAG_MS, to: Infinity };
    if (!this.open.has(key)) this.spans.push(span);
    Object.assign(span, { kind, paths: [...new Set([...(span.paths ?? []), ...named.map(this.locate)])] });
    this.open.set(key, span);
  }

  private end(key: string, at: number): void {
    const span = this.open.get(key);
    if (span) span.to = at;
    this.open.delete(key);
  }
}
