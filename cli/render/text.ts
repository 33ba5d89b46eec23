import type { ToolCallUpdate } from "@agentclientprotocol/sdk";
import type { Outcome } from "../../model/outcome.ts";
import { isFinished, updatedToolCall } from "../../model/tool-calls.ts";
import { isObject, type RpcMessage, textOf, type Update, updateOf } from "../../model/wire.ts";
import { Asides } from "./asides.ts";
import { inert, inertLine } from "../../model/inert.ts";
import { paint } from "./style.ts";
import { describeToolCall } from "./tool-call.ts";

/** The requests worth a line. An agent's own extensions are not. */
const SHOWN_METHODS = /^(initialize|authenticate|auth\/login|session\/(?!prompt$)|fs\/|terminal\/)/;
const CLIENT_SIDE_METHODS = /^(session\/request_permission$|fs\/|terminal\/)/;
const INTERNAL_ERROR = -32603;

/** A turn for people: the reply as it streams, and blocks for everything else, set off by blank lines. */
export class TextRenderer {
  /** The agent's requests that we have yet to answer. */
  private readonly asked = new Set<RpcMessage["id"]>();
  private readonly tools = new Map<string, ToolCallUpdate>();
  private readonly asides = new Asides();
  private pending = "";
  /** Streamed text that is still to be made inert; doing that once per batch is much cheaper. */
  private streamed = "";
  private mode: "start" | "block" | "reply" | "thought" = "start";
  private midLine = false;

  messages(messages: RpcMessage[]): string {
    for (const message of messages) {
      const update = updateOf(message);
      if (update) this.update(update);
      else if (message.method && message.id !== undefined && SHOWN_METHODS.test(message.method)) {
        this.block(paint("dim", `[client] ${inertLine(message.method)} (running)`));
        if (CLIENT_SIDE_METHODS.test(message.method)) this.asked.add(message.id);
      } else if (!message.method && this.asked.delete(message.id)) this.ownResponse(message);
    }
    return this.take();
  }

  endLine(): string {
    this.finishLine();
    return this.take();
  }

  notice(text: string): string {
    this.block(`${paint("yellow", "[permission]")} ${inertLine(text)}`);
    return this.take();
  }

  end({ error, stopReason }: Outcome): string {
    for (const lines of this.asides.remainder()) this.block(lines.join("\n"));
    if (!error) this.block(paint("dim", `[done] ${inertLine(stopReason ?? "end_turn")}`));
    else if (error.agentError) {
      this.block(
        `${paint("red", "[error]")} ${error.code}: ${inert(error.message)}${error.hint ? `\nhint: ${inert(error.hint)}` : ""}`,
      );
    }
    return this.endLine();
  }

  private update(update: Update): void {
    switch (update.sessionUpdate) {
      case "agent_message_chunk":
        if (update.replaces) this.block(paint("dim", "[revised]"));
        return this.stream("reply", textOf(update.content) || describeContent(update.content));
      case "agent_thought_chunk":
        if (update.replaces) this.block(paint("dim", "[revised]"));
        return this.stream("thought", textOf(update.content));
      case "tool_call":
      case "tool_call_update": {
        const known = this.tools.get(update.toolCallId);
        const call = updatedToolCall(known, update);
        const finished = isFinished(call);
        if (finished ? known?.status !== call.status : !known) this.block(describeToolCall(call, finished));
        // What has been shown is not kept.
        this.tools.set(
          call.toolCallId,
          finished ? { toolCallId: call.toolCallId, title: call.title, status: call.status } : call,
        );
        return;
      }
      default: {
        const lines = this.asides.describe(update);
        if (lines) this.block(lines.join("\n"));
      }
    }
  }

  private ownResponse({ error, result }: RpcMessage): void {
    if (error?.code === INTERNAL_ERROR) {
      this.block(
        `${paint("red", "[error]")} RUNTIME: ${inertLine(String((isObject(error.data) && error.data.details) || error.message))}`,
      );
    }
    const { _meta } = (result ?? {}) as { _meta?: { acpx?: { permissionEscalation?: { message: string } } } };
    const escalation = _meta?.acpx?.permissionEscalation;
    if (escalation) this.block(`${paint("yellow", "[permission]")} ${inertLine(escalation.message)}`);
  }

  private stream(mode: "reply" | "thought", text: string): void {
    if (text === "") return;
    if (this.mode !== mode && (mode === "thought" || this.mode === "thought")) {
      this.gap();
      if (mode === "thought") this.pending += paint("dim", "[thinking] ");
    }
    this.mode = mode;
    this.streamed += text;
    this.midLine = !text.endsWith("\n");
  }

  private block(text: string): void {
    this.gap();
    this.pending += `${text}\n`;
    this.mode = "block";
  }

  private gap(): void {
    this.finishLine();
    if (this.mode !== "start") this.pending += "\n";
  }

  private finishLine(): void {
    this.pending = this.take() + (this.midLine ? "\n" : "");
    this.midLine = false;
  }

  private take(): string {
    const streamed = inert(this.streamed);
    const text = this.pending + (this.mode === "thought" && streamed ? paint("dim", streamed) : streamed);
    this.pending = this.streamed = "";
    return text;
  }
}

function describeContent(content: unknown): string {
  if (!isObject(content) || content.type === "text") return "";
  return `[${[content.type, content.uri ?? content.mimeType].filter(Boolean).join(" ")}]`;
}
