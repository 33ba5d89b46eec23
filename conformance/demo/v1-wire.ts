import type { AgentContext, ClientCapabilities, ReadTextFileResponse } from "@agentclientprotocol/sdk";
import { type Feature, textBlock, unlessAborted, type Update, type Wire } from "./wire.ts";

/** v1 leaves files and commands to the client, and sends only what the client advertised. */
export function v1Wire(client: AgentContext, capabilities: ClientCapabilities): Wire {
  const features: Record<Feature, unknown> = {
    notices: capabilities.session?.notices,
    compaction: capabilities.session?.compaction,
    subagents: capabilities.subagents,
    revisions: false,
    "form elicitation": capabilities.elicitation?.form,
    "url elicitation": capabilities.elicitation?.url,
  };
  const send = (sessionId: string, update: Update) =>
    // The prompt's request and response say these.
    update.sessionUpdate === "user_message" || update.sessionUpdate === "state_update"
      ? Promise.resolve()
      : client.notify<object>("session/update", { sessionId, update });

  return {
    client,
    toolsStartAs: "in_progress",
    cancelledToolsEndAs: "failed",
    offers: (feature) => Boolean(features[feature]),
    send,
    say: (sessionId, _messageId, text) =>
      send(sessionId, { sessionUpdate: "agent_message_chunk", content: textBlock(text) }),
    permissionFor: (toolCall) => ({ toolCall }),

    async read(turn, _call, path) {
      if (!capabilities.fs?.readTextFile) throw new Error("the client does not offer file reads");
      return (await turn.request<ReadTextFileResponse>("fs/read_text_file", { path })).content;
    },

    async write(turn, _call, path, content) {
      if (!capabilities.fs?.writeTextFile) throw new Error("the client does not offer file writes");
      await turn.request("fs/write_text_file", { path, content });
    },

    async run(turn, call, command, args) {
      if (!capabilities.terminal) throw new Error("the client does not offer terminals");
      const { id: sessionId, cwd } = turn.session;
      const terminal = await client.createTerminal(
        { sessionId, command, args, cwd },
        { cancellationSignal: turn.abandoned },
      );
      try {
        await turn.updateTool(call, { content: [{ type: "terminal", terminalId: terminal.id }] });
        const exit = await unlessAborted(terminal.waitForExit(), turn.signal);
        return { ...exit, output: (await terminal.currentOutput()).output };
      } finally {
        // Releasing also kills the command, which is what a cancelled turn needs.
        await terminal.release();
      }
    },
  };
}
