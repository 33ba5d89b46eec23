import { randomUUID } from "node:crypto";
import { RequestError, type ToolCallContent } from "@agentclientprotocol/sdk";
import type { ClientCapabilities } from "@agentclientprotocol/sdk/experimental/v2/unstable";
import { messageOf } from "../../model/errors.ts";
import { read, run, write } from "./v2-tools.ts";
import { textBlock, type Update, type Wire } from "./wire.ts";

export const sendUpdate = (client: Wire["client"], sessionId: string, update: object): Promise<void> =>
  client.notify("session/update", { sessionId, update });

export function v2Wire(client: Wire["client"], { elicitation }: ClientCapabilities): Wire {
  return {
    client,
    toolsStartAs: "pending",
    cancelledToolsEndAs: "cancelled",
    offers: (feature) =>
      feature === "form elicitation" ? !!elicitation?.form : feature === "url elicitation" ? !!elicitation?.url : true,
    send: (sessionId, update) => sendUpdate(client, sessionId, translate(update)),
    say: (sessionId, messageId, text) =>
      sendUpdate(client, sessionId, { sessionUpdate: "agent_message_chunk", messageId, content: textBlock(text) }),
    permissionFor: (toolCall) => ({ title: toolCall.title, subject: { type: "tool_call", toolCall } }),
    read,
    write,
    run,
  };
}

function translate(update: Update): object {
  switch (update.sessionUpdate) {
    case "agent_thought_chunk":
      return { ...update, messageId: `thought-${randomUUID()}` };
    case "tool_call":
    case "tool_call_update":
      return { ...update, sessionUpdate: "tool_call_update", content: update.content?.map(translateContent) };
    case "plan":
      return { sessionUpdate: "plan_update", plan: { type: "items", planId: "plan", entries: update.entries } };
    case "state_update":
      return "error" in update ? { ...update, error: asRpcError(update.error) } : update;
    default:
      return update;
  }
}

const asRpcError = (error: unknown) =>
  (error instanceof RequestError ? error : RequestError.internalError(undefined, messageOf(error))).toErrorResponse();

/** The patch is one hunk that replaces the whole text, which must end in a newline. */
function translateContent(content: ToolCallContent): object {
  if (content.type !== "diff") return content;
  const { path, oldText, newText } = content;
  const marked = (text: string, mark: string) =>
    text
      .split("\n")
      .slice(0, -1)
      .map((line) => mark + line);
  const [removed, added] = [marked(oldText ?? "", "-"), marked(newText, "+")];
  const header = [
    `diff --git ${path} ${path}`,
    `--- ${path}`,
    `+++ ${path}`,
    `@@ -1,${removed.length} +1,${added.length} @@`,
  ];
  return {
    type: "diff",
    changes: [{ operation: "modify", path, fileType: "text" }],
    patch: { format: "git_patch", text: [...header, ...removed, ...added, ""].join("\n") },
  };
}
