import { randomUUID } from "node:crypto";
import type {
  AgentContext,
  ClientCapabilities,
  SessionUpdate,
  ToolCall,
  ToolCallUpdate,
} from "@agentclientprotocol/sdk";
import type { DemoSession } from "./session.ts";

export interface TurnContext {
  session: DemoSession;
  client: AgentContext;
  capabilities: ClientCapabilities;
  /** Aborts when the turn is cancelled or the connection closes. */
  signal: AbortSignal;
}

/** What the steps of one prompt send to the client. */
export class Turn {
  readonly context: TurnContext;
  /** Work that starts only once the prompt has been answered. */
  readonly afterResponse: { delayMs: number; work(): Promise<void> }[] = [];
  wordsSaid = 0;
  #lineIsOpen = false;

  constructor(context: TurnContext) {
    this.context = context;
  }

  send(update: SessionUpdate): Promise<void> {
    return this.context.client.notify("session/update", { sessionId: this.context.session.id, update });
  }

  /** Starts on a new line if an earlier step left one open, and otherwise sends exactly `text`. */
  say(text: string): Promise<void> {
    const chunk = this.#lineIsOpen ? `\n${text}` : text;
    this.#lineIsOpen = chunk !== "" && !chunk.endsWith("\n");
    this.wordsSaid += countWords(text);
    return this.send({ sessionUpdate: "agent_message_chunk", content: { type: "text", text: chunk } });
  }

  async startTool(tool: Omit<ToolCall, "toolCallId">): Promise<ToolCall> {
    const call: ToolCall = { toolCallId: `tool-${randomUUID()}`, status: "in_progress", ...tool };
    await this.send({ sessionUpdate: "tool_call", ...call });
    return call;
  }

  updateTool({ toolCallId }: ToolCall, change: Omit<ToolCallUpdate, "toolCallId">): Promise<void> {
    return this.send({ sessionUpdate: "tool_call_update", toolCallId, ...change });
  }
}

export function countWords(text: string): number {
  // No array of matches: a prompt may hold millions of words.
  const word = /\S+/g;
  let count = 0;
  while (word.test(text)) count++;
  return count;
}
