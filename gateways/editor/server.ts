import { isAbsolute } from "node:path";
import {
  agent,
  type AgentRequestContext,
  MessageTooLargeError,
  type NewSessionRequest,
  RequestError,
  type ResumeSessionRequest,
} from "@agentclientprotocol/sdk";
import { promptTooLarge } from "../../client/work.ts";
import { AcpbusError, messageOf, usageError } from "../../model/errors.ts";
import type { LogEvent } from "../../model/events.ts";
import { PRODUCT } from "../../model/product.ts";
import type { Editor, Surroundings } from "./editor.ts";
import { Link, type Pipes } from "./link.ts";
import type { Call } from "./own-requests.ts";
import { handshake, requestError, sessionPage } from "./responses.ts";
import { EditorSession } from "./session.ts";
import type { Seat, Visit, Workplace } from "./workplace.ts";

/** Is an ACP v1 agent on these pipes until the input ends. What the editor has started goes on after that. */
export async function serveEditor(workplace: Workplace, pipes: Pipes, surroundings: Surroundings): Promise<void> {
  const link = new Link(pipes);
  const sessions = new Map<string, EditorSession>();
  const openings = new Set<Promise<unknown>>();

  const handler =
    <Params, Result>(handle: (params: Params, call: Call, signal: AbortSignal) => Promise<Result>) =>
    async ({ params, requestId, signal }: AgentRequestContext<Params>) => {
      const cancel = new AbortController();
      // The SDK also aborts every request when the editor goes.
      const onAbort = () => signal.reason instanceof RequestError && cancel.abort();
      if (signal.aborted) onAbort();
      signal.addEventListener("abort", onAbort);
      try {
        return await handle(params, { cancelled: cancel.signal, answered: link.answered(requestId) }, signal);
      } catch (error) {
        throw requestError(cancel.signal.aborted ? signal.reason : error);
      }
    };

  function attached(sessionId: string): EditorSession {
    const session = sessions.get(sessionId);
    if (session?.isAttached) return session;
    const hint = "Open it with session/load, or make one with session/new.";
    throw new AcpbusError({
      code: "NO_SESSION",
      origin: "cli",
      message: `No session ${sessionId} is open here.`,
      hint,
    });
  }

  function sessionAt(seat: Seat): EditorSession {
    const { sessionId } = seat.session;
    if (!sessions.has(sessionId)) sessions.set(sessionId, new EditorSession(editor, seat));
    return sessions.get(sessionId)!;
  }

  function visitOf({ cwd, additionalDirectories, mcpServers }: Omit<ResumeSessionRequest, "sessionId">): Visit {
    const { form, url } = editor.capabilities.elicitation ?? {};
    return {
      cwd: absolute(cwd),
      directories: additionalDirectories?.length ? additionalDirectories.map(absolute) : undefined,
      // Such a server is reached over the editor's own connection, which the agent does not have.
      mcpServers: (mcpServers ?? []).filter((server) => "command" in server || "url" in server),
      elicits: Boolean(form ?? url),
    };
  }

  const start = handler(async (params: NewSessionRequest, { answered }, signal) => {
    const notices: LogEvent[] = [];
    const onEvents = (events: LogEvent[]) => {
      for (const event of events) {
        if (event.type === "agent.notice") notices.push(event);
        else if (event.type === "agent.stderr") editor.note(event.text.trimEnd());
      }
    };
    const opening = workplace.start({ ...visitOf(params), onEvents, signal });
    openings.add(opening);
    const seat = await opening.finally(() => openings.delete(opening));
    const session = sessionAt(seat);
    await session.attach(seat, seat.session.state.history.entries > 0 ? "afterwards" : "none", answered, notices);
    return { sessionId: seat.session.sessionId, ...session.settings };
  });

  const reopen = (history: "now" | "none") =>
    handler(async (params: ResumeSessionRequest, { answered }, signal) => {
      const seat = await workplace.find(params.sessionId, { ...visitOf(params), signal });
      const session = sessionAt(seat);
      await session.attach(seat, history, answered);
      return session.settings;
    });

  const connection = agent({ name: PRODUCT.name })
    .onRequest(
      "initialize",
      handler(async ({ clientCapabilities }) => {
        editor.capabilities = clientCapabilities ?? {};
        return handshake(await workplace.knownFacts());
      }),
    )
    .onRequest("session/new", start)
    .onRequest("session/load", reopen("now"))
    .onRequest("session/resume", reopen("none"))
    .onRequest(
      "session/list",
      handler(async (params) =>
        sessionPage(await workplace.list(params.cwd == null ? undefined : absolute(params.cwd)), params),
      ),
    )
    .onRequest(
      "session/close",
      handler(({ sessionId }) => attached(sessionId).detach()),
    )
    .onRequest(
      "session/prompt",
      handler((params, call) => attached(params.sessionId).prompt(params, call)),
    )
    .onRequest(
      "session/set_mode",
      handler(({ sessionId, modeId }, call) => attached(sessionId).configure({ mode: modeId }, call)),
    )
    .onRequest(
      "session/set_config_option",
      handler(async ({ sessionId, configId, value }, call) => {
        const session = attached(sessionId);
        await session.configure({ options: { [configId]: String(value) } }, call);
        return { configOptions: session.settings.configOptions ?? [] };
      }),
    )
    .onNotification("session/cancel", ({ params }) =>
      sessions
        .get(params.sessionId)
        ?.own.cancelPrompts()
        .catch((error) => surroundings.note(messageOf(error))),
    )
    .connect(link.stream);
  const editor: Editor = { ...surroundings, link, client: connection.client, capabilities: {} };

  await connection.closed;
  await Promise.allSettled([...openings, ...[...sessions.values()].map(({ own }) => own.stored)]);
  if (connection.signal.reason instanceof MessageTooLargeError) throw promptTooLarge();
}

function absolute(path: string): string {
  if (!isAbsolute(path)) throw usageError(`The directory "${path}" is not an absolute path.`);
  return path;
}
