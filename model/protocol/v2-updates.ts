import type { ToolCallContent } from "@agentclientprotocol/sdk";
import { isFinished } from "../tool-calls.ts";
import { objectsIn, textOf } from "../wire.ts";
import { type Fields, fieldsOf, toolCallOf, toolContentOf, withConfigOptions } from "./v2-shapes.ts";

/** How many tool calls, terminals and messages of each kind are remembered. */
const REMEMBERED = 1000;
const TERMINAL_BYTES = 64 * 1024;

interface Terminal {
  output: Buffer;
  toolCallId?: unknown;
}

/** Sets the key, and forgets the oldest once there are too many. */
export function remember<Value>(map: Map<unknown, Value>, key: unknown, value: Value): Value {
  map.set(key, value);
  if (map.size > REMEMBERED) map.delete(map.keys().next().value);
  return value;
}

/** Applies v2's patches, and says what each comes to as a v1 update. */
export class V2Updates {
  /** The content of each tool call that has been announced. It is given whole, once the call has finished. */
  private readonly tools = new Map<unknown, { content: ToolCallContent[]; isWithheld: boolean }>();
  private readonly terminals = new Map<unknown, Terminal>();
  /** The text so far of each message of the turn. */
  private readonly messages = new Map<unknown, string>();
  private readonly usage = new Map<unknown, Fields>();

  isAnnounced = (toolCallId: unknown): boolean => this.tools.has(toolCallId);

  startTurn(): void {
    this.messages.clear();
  }

  /** Gives the update itself where both versions spell it alike, or where v1 has nothing for it. */
  read(update: Fields, sessionId: unknown): Fields {
    switch (update.sessionUpdate) {
      case "agent_message_chunk":
      case "agent_thought_chunk":
        remember(this.messages, update.messageId, (this.messages.get(update.messageId) ?? "") + textOf(update.content));
        return update;
      case "agent_message":
      case "agent_thought":
        return update.content === undefined ? update : this.message(update);
      case "tool_call_update":
        return this.toolCall(toolCallOf(update));
      case "tool_call_content_chunk": {
        const call = this.toolCall({ toolCallId: update.toolCallId });
        this.hold(update.toolCallId, toolContentOf(fieldsOf(update.content)), true);
        return call;
      }
      case "terminal_update":
      case "terminal_output_chunk":
        return this.terminal(update);
      case "config_option_update":
        return withConfigOptions(update);
      case "usage_update":
        return remember(this.usage, sessionId, { ...this.usage.get(sessionId), _meta: undefined, ...update });
      case "plan_update": {
        const { type, entries, planId } = fieldsOf(update.plan);
        return type === "items" ? { sessionUpdate: "plan", planId, entries, _meta: update._meta } : update;
      }
      default:
        return update;
    }
  }

  private message({ sessionUpdate, content, ...rest }: Fields): Fields {
    const blocks = objectsIn(content);
    const [said, text] = [this.messages.get(rest.messageId) ?? "", blocks.map(textOf).join("")];
    remember(this.messages, rest.messageId, text);
    const continues = text.startsWith(said);
    return {
      sessionUpdate: `${sessionUpdate}_chunk`,
      ...rest,
      content: (!text && blocks[0]) || { type: "text", text: continues ? text.slice(said.length) : text },
      ...(!continues && { replaces: true }),
    };
  }

  private toolCall(patch: Fields): Fields {
    const { toolCallId, content } = patch;
    const isNew = !this.tools.has(toolCallId);
    const tool = this.tools.get(toolCallId) ?? remember(this.tools, toolCallId, { content: [], isWithheld: false });
    if (content) {
      Object.assign(tool, { content: [], isWithheld: false });
      this.hold(toolCallId, content as ToolCallContent[], false);
    }
    const call: Fields = isNew
      ? { ...patch, sessionUpdate: "tool_call", title: patch.title ?? patch.name ?? toolCallId }
      : { ...patch, sessionUpdate: "tool_call_update" };
    if (!isFinished(patch)) return call;
    if (tool.isWithheld) call.content = tool.content.map((item) => this.withOutput(item));
    Object.assign(tool, { content: [], isWithheld: false });
    return call;
  }

  private hold(toolCallId: unknown, items: ToolCallContent[], isWithheld: boolean): void {
    const tool = this.tools.get(toolCallId)!;
    for (const item of items) {
      tool.content.push(item);
      if (item.type === "terminal") this.terminalOf(item.terminalId).toolCallId = toolCallId;
      tool.isWithheld ||= isWithheld || item.type === "terminal";
    }
  }

  private terminal(update: Fields): Fields {
    const terminal = this.terminalOf(update.terminalId);
    const bytes = (data: unknown) => Buffer.from(typeof data === "string" ? data : "", "base64");
    if (update.output !== undefined) terminal.output = bytes(fieldsOf(update.output).data);
    if (update.data !== undefined) terminal.output = Buffer.concat([terminal.output, bytes(update.data)]);
    terminal.output = terminal.output.subarray(-TERMINAL_BYTES);
    const { toolCallId } = terminal;
    return toolCallId === undefined ? update : { sessionUpdate: "tool_call_update", toolCallId };
  }

  private terminalOf(terminalId: unknown): Terminal {
    return this.terminals.get(terminalId) ?? remember(this.terminals, terminalId, { output: Buffer.alloc(0) });
  }

  private withOutput(item: ToolCallContent): ToolCallContent {
    if (item.type !== "terminal") return item;
    const text = this.terminalOf(item.terminalId).output.toString();
    this.terminals.delete(item.terminalId);
    return { type: "content", content: { type: "text", text } };
  }
}
