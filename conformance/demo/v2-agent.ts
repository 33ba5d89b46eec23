import type { ContentBlock } from "@agentclientprotocol/sdk";
import { agent, type AgentApp, RequestError } from "@agentclientprotocol/sdk/experimental/v2/unstable";
import type { ClientCapabilities } from "@agentclientprotocol/sdk/experimental/v2/unstable";
import type { DemoSession } from "./session.ts";
import type { Sessions } from "./sessions.ts";
import { oneOf } from "./step-arguments.ts";
import { COMMANDS, runStep } from "./steps.ts";
import { Turn } from "./turn.ts";
import { sendUpdate, v2Wire } from "./v2-wire.ts";
import { AGENT_INFO, textBlock } from "./wire.ts";

const OPTIONS = ["mode", "model"] as const;
const BLOCK_TYPES = ["text", "image", "audio", "resource", "resource_link"];

const availableCommands = COMMANDS.map(({ hint, ...command }) => ({
  type: "command" as const,
  ...command,
  input: hint ? { type: "text" as const, hint } : undefined,
}));

export function v2Agent(sessions: Sessions): AgentApp {
  let capabilities: ClientCapabilities = {};

  return agent({ name: AGENT_INFO.name })
    .onRequest("initialize", ({ params }) => {
      capabilities = params.capabilities ?? {};
      const prompt = { image: {}, audio: {}, embeddedContext: {} };
      return {
        protocolVersion: 2,
        info: AGENT_INFO,
        capabilities: {
          session: { prompt, delete: {}, fork: {}, title: {}, additionalDirectories: {} },
          auth: { status: {} },
        },
      };
    })
    .onRequest("auth/status", () => ({ state: "not_required" }))
    .onRequest("session/new", ({ params }) => introduce(sessions.create(params)))
    .onRequest("session/fork", ({ params }) => introduce(sessions.fork(params)))
    .onRequest("session/resume", async ({ params, client }) => {
      if (params.replayFrom) oneOf(["start"], params.replayFrom.type, "replayFrom.type");
      const session = sessions.reopen(params);
      const updates: object[] = params.replayFrom ? replayOf(session) : [];
      updates.push({ sessionUpdate: "state_update", state: session.turn?.state ?? "idle" });
      // Queued all at once, so that no live update comes between them.
      await Promise.all(updates.map((update) => sendUpdate(client, session.id, update)));
      return { configOptions: configOptions(session), availableCommands };
    })
    .onRequest("session/list", ({ params }) => sessions.list(params))
    .onRequest("session/close", ({ params }) => sessions.close(params.sessionId))
    .onRequest("session/delete", ({ params }) => sessions.delete(params.sessionId))
    .onRequest("session/set_title", async ({ params, client }) => {
      const { sessionId } = params;
      const title = sessions.setTitle(params);
      if (sessions.ifOpen(sessionId))
        await client.notify("session/update", { sessionId, update: { sessionUpdate: "session_info_update", title } });
      return { title };
    })
    .onRequest("session/set_config_option", ({ params }) => {
      const session = sessions.find(params.sessionId);
      oneOf(["id"], params.type, "type");
      session.set(oneOf(OPTIONS, params.configId, "config option"), params.value);
      return { configOptions: configOptions(session) };
    })
    .onRequest("session/prompt", async ({ params, client, signal }) => {
      const session = sessions.find(params.sessionId);
      const key = params.idempotencyKey ?? undefined;
      for (const { type } of params.prompt) oneOf(BLOCK_TYPES, type, "a block's type");
      // A cancel does not cover later prompts, so they wait for the cancelled turn to end.
      const { cancels } = session;
      if (session.turn?.signal.aborted) await session.turn.ended;
      const original = key && session.messageIdByKey.get(key);
      if (original) return { messageId: original };
      if (session.cancels !== cancels || signal.aborted) throw RequestError.requestCancelled();
      const turn = session.turn ?? new Turn(session, v2Wire(client, capabilities));
      const messageId = turn.insert(params.prompt as ContentBlock[], key);
      if (!session.turn) void turn.start(runStep);
      return { messageId };
    })
    .onNotification("session/cancel", ({ params }) => sessions.ifOpen(params.sessionId)?.abandon());
}

function replayOf(session: DemoSession): object[] {
  // What a running turn has said so far is history too.
  session.turn?.endMessage();
  const messages = session.messages().map(({ role, messageId, text }) => ({
    sessionUpdate: `${role}_message`,
    messageId,
    content: [textBlock(text)],
  }));
  return [...messages, { sessionUpdate: "replay_complete" }];
}

const configOptions = (session: DemoSession) => OPTIONS.map((configId) => ({ configId, ...session.option(configId) }));

const introduce = (session: DemoSession) => ({
  sessionId: session.id,
  configOptions: configOptions(session),
  availableCommands,
});
