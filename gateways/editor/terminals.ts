import type { ToolCallContent, ToolCallUpdate } from "@agentclientprotocol/sdk";
import { fieldsOf } from "../../model/protocol/v2-shapes.ts";
import { remember } from "../../model/protocol/v2-updates.ts";
import { isFinished, toolOutputText } from "../../model/tool-calls.ts";
import { objectsIn, type RpcMessage } from "../../model/wire.ts";

/** A tool call, and the session or subagent that made it. */
export interface Shown {
  sessionId: unknown;
  call: ToolCallUpdate;
}

const terminalsIn = ({ content }: ToolCallUpdate) =>
  objectsIn<ToolCallContent>(content).flatMap((item) => (item.type === "terminal" ? [item.terminalId] : []));

/** An agent's terminals are not the editor's, so tool calls show what the agent has read from them instead. */
export class TerminalOutputs {
  /** By tool call id, those whose latest content has a terminal. */
  private readonly calls = new Map<unknown, Shown>();
  private readonly outputs = new Map<unknown, string>();
  /** The terminal that each open `terminal/output` request is about. */
  private readonly reads = new Map<unknown, unknown>();

  get isReading(): boolean {
    return this.reads.size > 0;
  }

  requested({ id, params }: RpcMessage): void {
    remember(this.reads, id, fieldsOf(params).terminalId);
  }

  /** For a message to the agent: the tool calls that it gives new output to. */
  answered({ id, method, result }: RpcMessage): Shown[] {
    const terminalId = this.reads.get(id);
    const { output } = fieldsOf(result);
    if (method !== undefined || !this.reads.delete(id) || typeof output !== "string") return [];
    remember(this.outputs, terminalId, output);
    return [...this.calls.values()].filter(({ call }) => terminalsIn(call).includes(terminalId as string));
  }

  withOutput<Call extends ToolCallUpdate>(sessionId: unknown, update: Call): Call {
    const { toolCallId } = update;
    if (terminalsIn(update).length > 0)
      remember(this.calls, toolCallId, { sessionId, call: { toolCallId, content: update.content } });
    else if (update.content) this.calls.delete(toolCallId);
    const { call } = this.calls.get(toolCallId) ?? {};
    const _meta = update._meta && withoutTerminals(update._meta);
    if (!call || !(update.content || isFinished(update))) return { ...update, _meta };
    // An agent that runs the command itself names a terminal that nobody has, and reports the output at the end.
    const reported = toolOutputText({ toolCallId, rawOutput: update.rawOutput });
    const content = objectsIn<ToolCallContent>(call.content).flatMap((item) =>
      item.type === "terminal" ? fenced(this.outputs.get(item.terminalId) ?? reported) : [item],
    );
    return { ...update, _meta, content };
  }

  /** Each agent process numbers its terminals and requests afresh. */
  clear(): void {
    for (const map of [this.calls, this.outputs, this.reads]) map.clear();
  }
}

const withoutTerminals = (meta: object) =>
  Object.fromEntries(Object.entries(meta).filter(([key]) => !key.startsWith("terminal_")));

/** Editors read text as Markdown. */
function fenced(output: string): ToolCallContent[] {
  if (output === "") return [];
  const longest = (output.match(/`+/g) ?? []).reduce((most, { length }) => Math.max(most, length), 2);
  const fence = "`".repeat(longest + 1);
  return [{ type: "content", content: { type: "text", text: `${fence}\n${output.replace(/\n$/, "")}\n${fence}` } }];
}
