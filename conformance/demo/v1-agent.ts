import {
  agent,
  type AgentApp,
  type AgentContext,
  type ClientCapabilities,
  RequestError,
} from "@agentclientprotocol/sdk";
import type { DemoSession } from "./session.ts";
import type { Sessions } from "./sessions.ts";
import { oneOf } from "./step-arguments.ts";
import { COMMANDS, runStep } from "./steps.ts";
import { Turn } from "./turn.ts";
import { v1Wire } from "./v1-wire.ts";
import { AGENT_INFO, textBlock } from "./wire.ts";

const availableCommands = COMMANDS.map(({ hint, ...command }) => ({ ...command, input: hint ? { hint } : undefined }));

/** The SDK's stable entry parses neither method. Their schemas load on first use, which keeps the start quick. */
const extraParams = () => import("./v1-extra-params.ts");
const unparsed = (params: unknown) => params;

export function v1Agent(sessions: Sessions): AgentApp {
  let capabilities: ClientCapabilities = {};

  return agent({ name: AGENT_INFO.name })
    .onRequest("initialize", ({ params }) => {
      capabilities = params.clientCapabilities ?? {};
      return {
        protocolVersion: 1,
        agentInfo: AGENT_INFO,
        agentCapabilities: {
          loadSession: true,
          promptCapabilities: { image: true, audio: true, embeddedContext: true },
          sessionCapabilities: {
            list: {},
            resume: {},
            close: {},
            delete: {},
            fork: {},
            title: {},
            additionalDirectories: {},
          },
          auth: { status: {} },
        },
        _meta: { steering: { supported: true } },
      };
    })
    .onRequest("auth/status", () => ({ state: "not_required" }))
    .onRequest("session/new", async ({ params, client }) => {
      const session = sessions.create(params);
      return { sessionId: session.id, ...(await introduce(session, client)) };
    })
    .onRequest("session/fork", unparsed, async ({ params, client }) => {
      const session = sessions.fork((await extraParams()).parseFork(params));
      return { sessionId: session.id, ...(await introduce(session, client)) };
    })
    .onRequest("session/resume", ({ params, client }) => introduce(sessions.reopen(params), client))
    .onRequest("session/load", async ({ params, client }) => {
      const session = sessions.reopen(params);
      for (const { role, messageId, text } of session.messages()) {
        const update = { sessionUpdate: `${role}_message_chunk` as const, messageId, content: textBlock(text) };
        await client.notify("session/update", { sessionId: session.id, update });
      }
      return introduce(session, client);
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
    .onRequest("session/set_mode", ({ params }) => sessions.find(params.sessionId).set("mode", params.modeId))
    .onRequest("session/set_config_option", ({ params }) => {
      const session = sessions.find(params.sessionId);
      session.set(oneOf(["model"], params.configId, "config option"), params.value);
      return { configOptions: configOptions(session) };
    })
    .onRequest("session/prompt", async ({ params, client, signal }) => {
      const session = sessions.find(params.sessionId);
      if (session.turn) throw RequestError.invalidRequest(undefined, "a turn is already running in this session");
      const turn = new Turn(session, v1Wire(client, capabilities));
      signal.addEventListener("abort", () => turn.abandon());
      turn.insert(params.prompt);
      const { stopReason, usage, error } = await turn.start(runStep);
      if (stopReason === "error") throw error;
      return { stopReason, usage };
    })
    .onRequest("_session/steering", unparsed, async ({ params }) => {
      const { sessionId, prompt } = (await extraParams()).parseSteering(params);
      const { turn } = sessions.find(sessionId);
      if (!turn || turn.signal.aborted) return { outcome: "promptRequired" };
      turn.insert(prompt);
      return { outcome: "injected" };
    })
    .onNotification("session/cancel", ({ params }) => sessions.ifOpen(params.sessionId)?.turn?.cancel());
}

/** The commands go ahead of the response: behind it, they could land in the output of the first turn. */
async function introduce(session: DemoSession, client: AgentContext) {
  const update = { sessionUpdate: "available_commands_update" as const, availableCommands };
  await client.notify("session/update", { sessionId: session.id, update });
  const { currentValue, options } = session.option("mode");
  return {
    modes: { currentModeId: currentValue, availableModes: options.map(({ value, name }) => ({ id: value, name })) },
    configOptions: configOptions(session),
  };
}

const configOptions = (session: DemoSession) => [{ id: "model", ...session.option("model") }];
