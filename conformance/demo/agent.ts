import { Readable, Writable } from "node:stream";
import { agent, type AgentApp, ndJsonStream, PROTOCOL_VERSION, RequestError } from "@agentclientprotocol/sdk";
import type { ClientCapabilities } from "@agentclientprotocol/sdk";
import { readNotes } from "./notes.ts";
import { answerPrompt } from "./prompt.ts";
import { DemoSession } from "./session.ts";

/** Above acpbus's own limit, so that the agent is never the one to refuse a large prompt. */
const MAX_MESSAGE_BYTES = 128 * 1024 * 1024;

/** Serves ACP on stdio until stdin ends. */
export async function runDemoAgent(): Promise<void> {
  const input = Readable.toWeb(process.stdin) as ReadableStream<Uint8Array>;
  const stream = ndJsonStream(Writable.toWeb(process.stdout), input, { maxMessageBytes: MAX_MESSAGE_BYTES });
  await demoAgent().connect(stream).closed;
}

function demoAgent(): AgentApp {
  const sessions = new Map<string, DemoSession>();
  let capabilities: ClientCapabilities = {};

  function open(cwd: string, id?: string): DemoSession {
    const session = (id === undefined ? undefined : sessions.get(id)) ?? new DemoSession(cwd, id);
    sessions.set(session.id, session);
    return session;
  }

  function find(id: string): DemoSession {
    const session = sessions.get(id);
    if (!session) throw RequestError.sessionNotFound(id);
    return session;
  }

  return agent({ name: "acpbus-demo" })
    .onRequest("initialize", ({ params }) => {
      capabilities = params.clientCapabilities ?? {};
      return {
        protocolVersion: PROTOCOL_VERSION,
        agentInfo: { name: "acpbus-demo", title: "acpbus demo agent (scripted, no model)", version: "1.0.0" },
        agentCapabilities: {
          loadSession: true,
          promptCapabilities: { embeddedContext: true },
          sessionCapabilities: { resume: {}, close: {} },
        },
      };
    })
    .onRequest("session/new", ({ params }) => {
      const session = open(params.cwd);
      return { sessionId: session.id, ...session.settings() };
    })
    .onRequest("session/resume", ({ params }) => open(params.cwd, params.sessionId).settings())
    .onRequest("session/load", async ({ params: { cwd, sessionId }, client }) => {
      const session = open(cwd, sessionId);
      // The notes are all the history that this agent keeps.
      for (const note of await readNotes(sessionId)) {
        for (const [sessionUpdate, text] of [
          ["user_message_chunk", `remember ${note}`],
          ["agent_message_chunk", "remembered"],
        ] as const) {
          await client.notify("session/update", {
            sessionId,
            update: { sessionUpdate, content: { type: "text", text } },
          });
        }
      }
      return session.settings();
    })
    .onRequest("session/close", ({ params }) => {
      find(params.sessionId).close();
      sessions.delete(params.sessionId);
    })
    .onRequest("session/set_mode", ({ params }) => find(params.sessionId).setMode(params.modeId))
    .onRequest("session/set_config_option", ({ params }) => {
      const session = find(params.sessionId);
      session.setOption(params.configId, params.value);
      return { configOptions: session.settings().configOptions };
    })
    .onRequest("session/prompt", ({ params, client, signal }) => {
      const session = find(params.sessionId);
      return session.runTurn((cancelled) =>
        answerPrompt(params.prompt, { session, client, capabilities, signal: AbortSignal.any([signal, cancelled]) }),
      );
    })
    .onNotification("session/cancel", ({ params }) => sessions.get(params.sessionId)?.cancel());
}
