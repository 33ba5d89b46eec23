import type { SessionUpdate } from "@agentclientprotocol/sdk";
import type { Line, RawLine, WireEvent } from "./events.ts";

/** Any JSON-RPC message. Only its envelope has been checked. */
export interface RpcMessage {
  jsonrpc?: string;
  id?: string | number | null;
  method?: string;
  params?: unknown;
  result?: unknown;
  error?: { code: number; message: string; data?: unknown };
}

/**
 * An update in our event model, which is ACP v1 with two additions: a chunk that `replaces` all that its message has said
 * so far, and a wrapper around what a subagent says.
 */
export type Update =
  | (SessionUpdate & { replaces?: true })
  | { sessionUpdate: "subagent_activity"; sessionId: string; update: Update; _meta?: undefined };

/** The v1 extension of the Codex and Claude adapters. In v2 a further prompt does the same. */
export const STEER_METHOD = "_session/steering";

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
export function updateOf(message: RpcMessage): Update | undefined {
  if (message.method !== "session/update" || !isObject(message.params)) return undefined;
  const { update } = message.params;
  return isObject(update) ? (update as Update) : undefined;
}

/** The text of a content block, or nothing for other content. */
export function textOf(content: unknown): string {
  return isObject(content) && typeof content.text === "string" ? content.text : "";
}

const isTranslated = (line: Line) => typeof line !== "string" && "as" in line;
const meaningOf = (line: Line): RawLine => (isTranslated(line) ? line.as : line);
const expanded = (line: RawLine) =>
  typeof line === "string" ? line : line.texts.split("\n").map((text) => line.before + text + line.after);

/** Exactly what crossed the pipe. */
export const rawLinesOf = ({ lines }: WireEvent): string[] =>
  lines.flatMap((line) => (isTranslated(line) ? (line.raw ?? []) : line)).flatMap(expanded);

export const linesOf = ({ lines }: WireEvent): string[] => lines.map(meaningOf).flatMap(expanded);

export const messagesOf = (event: WireEvent): RpcMessage[] =>
  linesOf(event).map((line) => JSON.parse(line) as RpcMessage);

/** For readers to whom it makes no difference where the text was cut into chunks. */
export function mergedMessagesOf({ lines }: WireEvent): RpcMessage[] {
  return lines
    .map(meaningOf)
    .map(
      (line) =>
        JSON.parse(
          typeof line === "string" ? line : line.before + line.texts.replaceAll("\n", "") + line.after,
        ) as RpcMessage,
    );
}

function lengthOf(line: Line = ""): number {
  if (typeof line === "string") return line.length;
  return isTranslated(line)
    ? line.as.length + lengthOf(line.raw)
    : line.before.length + line.texts.length + line.after.length;
}

export const sizeOf = ({ lines }: WireEvent): number => lines.reduce((sum: number, line) => sum + lengthOf(line), 0);

export const isUserMessage = ({ method }: RpcMessage): boolean =>
  method === "session/prompt" || method === STEER_METHOD;

function speakerOf(message: RpcMessage): WireEvent["speaker"] {
  const update = updateOf(message);
  if (!update) return isUserMessage(message) ? "user" : undefined;
  const kind = update.sessionUpdate;
  const isChunk = kind === "agent_message_chunk" || kind === "agent_thought_chunk";
  return kind === "tool_call" || (isChunk && (textOf(update.content) !== "" || update.replaces))
    ? "assistant"
    : undefined;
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
