import { randomUUID } from "node:crypto";
import { type ContentBlock, RequestError } from "@agentclientprotocol/sdk";
import { messageOf } from "../../model/errors.ts";
import { required, splitFirstWord } from "./step-arguments.ts";
import type { Turn } from "./turn.ts";
import { type Feature, textBlock, type Update } from "./wire.ts";

const FORM = {
  type: "object",
  properties: {
    name: { type: "string", title: "Name" },
    colour: { type: "string", title: "Colour", enum: ["red", "green", "blue"], default: "green" },
    count: { type: "integer", title: "Count" },
    agree: { type: "boolean", title: "Agree" },
  },
  required: ["name"],
};

const SUMMARY = ["The conversation so far ", "was scripted."];

const sayUnoffered = (turn: Turn, feature: Feature, text?: string) =>
  turn.say(`the client does not offer ${feature}${text ? `: ${text}` : ""}`);

export function attachments(turn: Turn): Promise<void> {
  const lines = turn.prompt.filter((block) => block.type !== "text").map(describe);
  return turn.say(lines.join("\n") || "no attachments");
}

function describe(block: ContentBlock): string {
  switch (block.type) {
    case "image":
    case "audio":
      return `${block.type} ${block.mimeType} ${Buffer.byteLength(block.data, "base64")} bytes`;
    case "resource": {
      const { resource } = block;
      const size = "text" in resource ? Buffer.byteLength(resource.text) : Buffer.byteLength(resource.blob, "base64");
      return `resource ${resource.uri} ${size} bytes`;
    }
    case "resource_link":
      return `resource_link ${block.uri}${block.size == null ? "" : ` ${block.size} bytes`}`;
    default:
      return block.type;
  }
}

export function dirs(turn: Turn): Promise<void> {
  return turn.say(turn.session.facts.additionalDirectories.join("\n") || "no additional directories");
}

export async function elicit(turn: Turn, rest: string): Promise<void> {
  const url = rest.trim();
  if (url && !URL.canParse(url)) throw RequestError.invalidParams(undefined, `URL must be absolute; got "${url}"`);
  const feature = url ? "url elicitation" : "form elicitation";
  if (!turn.wire.offers(feature)) return sayUnoffered(turn, feature);
  const elicitationId = `elicitation-${randomUUID()}`;
  const question = url
    ? { mode: "url", message: "Open this page to go on.", elicitationId, url }
    : { mode: "form", message: "Tell the demo agent about yourself.", requestedSchema: FORM };
  const { action, content } = await turn
    .askUser<{ action: string; content?: object | null }>("elicitation/create", question)
    .catch((error: unknown) => ({ action: `error: ${messageOf(error)}`, content: undefined }));
  turn.signal.throwIfAborted();
  if (url && action === "accept") await turn.wire.client.notify("elicitation/complete", { elicitationId });
  await turn.say(content ? `${action} ${JSON.stringify(content)}` : action);
}

export function notice(turn: Turn, rest: string): Promise<void> {
  const title = required(rest.trim(), "TEXT");
  if (!turn.wire.offers("notices")) return sayUnoffered(turn, "notices", title);
  return turn.send({ sessionUpdate: "notice", severity: "info", title });
}

export async function compact(turn: Turn): Promise<void> {
  if (!turn.wire.offers("compaction")) return sayUnoffered(turn, "compaction");
  const compactionId = `compaction-${randomUUID()}`;
  turn.endMessage();
  await turn.send({ sessionUpdate: "compaction_update", compactionId, status: "in_progress" });
  for (const text of SUMMARY)
    await turn.send({ sessionUpdate: "compaction_summary_chunk", compactionId, content: textBlock(text) });
  const summary = [textBlock(SUMMARY.join(""))];
  await turn.send({ sessionUpdate: "compaction_update", compactionId, status: "completed", summary });
}

export async function subagent(turn: Turn, rest: string): Promise<void> {
  const text = required(rest.trim(), "TEXT");
  if (!turn.wire.offers("subagents")) return sayUnoffered(turn, "subagents", text);
  const sessionId = `child-${randomUUID()}`;
  const toolCallId = `tool-${randomUUID()}`;
  const asChild = (update: Update) => turn.wire.send(sessionId, update);
  turn.endMessage();
  await turn.send({ sessionUpdate: "subagent_update", sessionId, title: "Demo subagent", state: { state: "running" } });
  await asChild({ sessionUpdate: "state_update", state: "running" });
  await turn.wire.say(sessionId, `message-${randomUUID()}`, text);
  await asChild({
    sessionUpdate: "tool_call",
    toolCallId,
    kind: "think",
    title: "Subagent tool",
    status: "in_progress",
  });
  await asChild({ sessionUpdate: "tool_call_update", toolCallId, status: "completed" });
  await turn.send({
    sessionUpdate: "session_message",
    messageId: `message-${randomUUID()}`,
    senderSessionId: sessionId,
    recipientSessionId: turn.session.id,
    content: [textBlock("done")],
  });
  const idle = { state: "idle", stopReason: "end_turn" } as const;
  await asChild({ sessionUpdate: "state_update", ...idle });
  await turn.send({ sessionUpdate: "subagent_update", sessionId, state: idle });
}

export function revise(turn: Turn, rest: string): Promise<void> {
  const [draft, text] = splitFirstWord(rest);
  required(draft, "OLD");
  required(text, "NEW");
  return turn.wire.offers("revisions") ? turn.revise(draft, text) : turn.say(text);
}
