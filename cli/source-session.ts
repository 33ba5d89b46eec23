import type { ContentBlock } from "@agentclientprotocol/sdk";
import { describeSession, quoteSession } from "../client/bridging.ts";
import { BusSession } from "../client/bus-session.ts";
import type { Connection } from "../client/connection.ts";
import { realDirectory } from "../client/directory.ts";
import { isListed, searchPath, storedOn } from "../client/sessions.ts";
import { canonicalAgentName } from "../model/agents.ts";
import { withContext } from "../model/bridging.ts";
import { AcpbusError, usageError } from "../model/errors.ts";
import { parseReference, sessionsMeant } from "../model/session-reference.ts";
import type { SessionSpec, SessionState } from "../model/session.ts";
import { configuredAgent } from "./config/config.ts";
import type { Context } from "./context.ts";

const MAX_LISTED = 20;

/** Adds what `--context-from` asks for to a prompt. */
export async function bridged(context: Context, prompt: ContentBlock[], reference: string): Promise<ContentBlock[]> {
  const source = await sourceSession(context, reference);
  const { of, block, caveats } = await quoteSession(source, context.flags.context ?? "answer");
  context.output.banner(`context: the ${of === "answer" ? "last answer" : of} of session ${describeSession(source)}`);
  for (const caveat of caveats) context.output.note(`context: ${caveat}`);
  return withContext(prompt, block);
}

/** The session that an id, a name or `agent:name@host` means, among those of any agent and host that `fits`. */
export async function sourceSession(
  context: Context,
  reference: string,
  fits: (spec: SessionSpec) => boolean = () => true,
): Promise<BusSession> {
  const text = reference.trim();
  if (text === "") throw usageError("The session name is empty.");
  const buses = await context.buses();
  const byId = await buses.byId(text);
  if (byId) return byId;
  const connections = new Map<string, Connection>();
  const states: SessionState[] = [];
  for (const connection of await buses.all((message) => context.output.note(message)))
    for (const state of await storedOn(connection, (found) => isListed(found) && fits(found.spec))) {
      connections.set(state.spec.home, connection);
      states.push(state);
    }
  const found = sessionsMeant(text, states, {
    directories: [...searchPath(context.cwd), ...(context.flags.on === undefined ? [] : searchPath(realDirectory()))],
    isAgent: ({ agent }, name) =>
      agent === canonicalAgentName(name) || agent === configuredAgent(context.config.values, name).key,
    isOn: ({ home }, host) => [home, connections.get(home)!.nameOf(home) ?? buses.membership?.name].includes(host),
  });
  const sessions = found.map((state) => new BusSession(connections.get(state.spec.home)!, state));
  if (sessions.length === 1) return sessions[0]!;
  if (sessions.length > 1) throw ambiguous(text, sessions);
  const { host } = parseReference(text);
  // It throws for a host that does not exist, which is the better error.
  if (host !== undefined) await buses.sessions(host);
  throw new AcpbusError({
    code: "NO_SESSION",
    origin: "cli",
    message: `No session is named by "${text}".`,
    hint: "Give an id, a name, `agent:name`, or `agent:` for the unnamed one here. `acpbus ps --all` lists every session.",
  });
}

function ambiguous(text: string, sessions: BusSession[]): AcpbusError {
  const listed = sessions.slice(0, MAX_LISTED).map((session) => `  ${describeSession(session)}`);
  return usageError(
    [`"${text}" fits ${sessions.length} sessions:`, ...listed].join("\n"),
    "Name one by its id, or as `agent:name@host`.",
    "SESSION_AMBIGUOUS",
  );
}
