import type { SessionUpdate } from "@agentclientprotocol/sdk";
import type { Line, WireEvent } from "./events.ts";

/** Any JSON-RPC message. Only its envelope has been checked. */
export interface RpcMessage {
  jsonrpc?: string;
  id?: string | number | null;
  method?: string;
  params?: unknown;
  result?: unknown;
  error?: { code: number; message: string; data?: unknown };
}

export const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** The objects in what an agent sent as a list, whatever it really sent. */
export const objectsIn = <T = Record<string, unknown>>(list: unknown): T[] =>
  Array.isArray(list) ? (list.filter(isObject) as T[]) : [];

/** Gives nothing for text that is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Gives nothing for a line that is not JSON-RPC: agents print banners and warnings to stdout too. */
export function parseMessage(line: string): RpcMessage | undefined {
  const value = parseJson(line);
  return isObject(value) && (typeof value.method === "string" || "result" in value || "error" in value)
    ? value
    : undefined;
}

/** Its fields are whatever the agent sent: readers must not trust them to match the type. */
export function updateOf(message: RpcMessage): SessionUpdate | undefined {
  if (message.method !== "session/update" || !isObject(message.params)) return undefined;
  const { update } = message.params;
  return isObject(update) ? (update as SessionUpdate) : undefined;
}

/** The text of a content block, or nothing for other content. */
export function textOf(content: unknown): string {
  return isObject(content) && typeof content.text === "string" ? content.text : "";
}

export function linesOf({ lines }: WireEvent): string[] {
  return lines.flatMap((line) =>
    typeof line === "string" ? line : line.texts.split("\n").map((text) => line.before + text + line.after),
  );
}

export const messagesOf = (event: WireEvent): RpcMessage[] =>
  linesOf(event).map((line) => JSON.parse(line) as RpcMessage);

/** For readers to whom it makes no difference where the text was cut into chunks. */
export function mergedMessagesOf({ lines }: WireEvent): RpcMessage[] {
  return lines.map(
    (line) =>
      JSON.parse(
        typeof line === "string" ? line : line.before + line.texts.replaceAll("\n", "") + line.after,
      ) as RpcMessage,
  );
}

export function sizeOf({ lines }: WireEvent): number {
  return lines.reduce(
    (sum: number, line) =>
      sum + (typeof line === "string" ? line.length : line.before.length + line.texts.length + line.after.length),
    0,
  );
}

function speakerOf(message: RpcMessage): WireEvent["speaker"] {
  const update = updateOf(message);
  if (!update) return message.method === "session/prompt" ? "user" : undefined;
  const kind = update.sessionUpdate;
  const isChunk = kind === "agent_message_chunk" || kind === "agent_thought_chunk";
  return kind === "tool_call" || (isChunk && textOf(update.content) !== "") ? "assistant" : undefined;
}

export function wireEvent(
  from: WireEvent["from"],
  frames: { line: Line; message: RpcMessage }[],
  requestId?: string,
): WireEvent {
  const speaks = frames.find(({ message }) => speakerOf(message));
  const lines = frames.map(({ line }) => line);
  return { type: "wire", from, requestId, speaker: speaks && speakerOf(speaks.message), lines };
}

/** What these messages add to the agent's answer. */
export function replyText(messages: RpcMessage[]): string {
  let text = "";
  for (const message of messages) {
    const update = updateOf(message);
    if (update?.sessionUpdate === "agent_message_chunk") text += textOf(update.content);
  }
  return text;
}
