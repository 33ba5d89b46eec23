import { existsSync } from "node:fs";
import { join } from "node:path";
import { acpxHome } from "../transport/system/home.ts";
import type { BusSession } from "../client/bus-session.ts";
import type { Connection } from "../client/connection.ts";
import { type LocalScope, searchPath, storedOn } from "../client/sessions.ts";
import { joinCommandLine } from "../model/command-line.ts";
import { AcpbusError, type ErrorCode } from "../model/errors.ts";
import type { SessionState } from "../model/session.ts";
import type { Context } from "./context.ts";

/** The nearest open session, as prompts and settings need one. */
export async function nearestSession(context: Context): Promise<BusSession> {
  const scope = context.scope();
  const session = await context.find((sessions) => sessions.nearest(scope));
  if (session) return session;
  // Advice to create a session would be wrong where it would be refused.
  await context.find((sessions) => sessions.requireOffer(scope));
  const { agentName } = context.invocation;
  const { on, cwd } = context.flags;
  const where = on === undefined ? "" : ` ${joinCommandLine(["--on", on, ...(cwd ? ["--cwd", cwd] : [])])}`;
  const name = scope.name ? ` ${joinCommandLine(["--name", scope.name])}` : "";
  const unknownAgent = agentName && context.agent.argv?.[0] === agentName;
  throw new AcpbusError({
    code: "NO_SESSION",
    origin: "cli",
    message: `No session found (searched up to ${searchPath(scope.cwd).at(-1)}).`,
    hint: [
      `Create one: acpbus ${context.agent.spelling}${where} sessions new${name}`,
      ...(await acpxHint(context, scope, searchPath(scope.cwd))),
      ...(unknownAgent
        ? [`"${agentName}" was taken for an agent's command. If it begins the prompt, quote the whole prompt.`]
        : []),
    ].join("\n"),
  });
}

/** The session of exactly this directory, named by the command's argument or by `-s`. */
export async function exactSession(
  context: Context,
  which: "open" | "latest",
  code: ErrorCode = "RUNTIME",
  scope = context.scope(context.args[0]),
): Promise<BusSession> {
  const session =
    (await context.find((sessions) => sessions.open(scope))) ??
    (which === "latest" ? await latestSession(context, scope) : undefined);
  if (session) return session;
  throw new AcpbusError({
    code,
    origin: "cli",
    detailCode: code === "USAGE" ? "not-found" : undefined,
    message: `No ${scope.name ? `session named "${scope.name}"` : "cwd session"} for ${scope.cwd} and agent ${scope.agent}`,
    hint: ["`acpbus ps --all` lists every session.", ...(await acpxHint(context, scope, [scope.cwd]))].join("\n"),
  });
}

async function latestSession(context: Context, scope: LocalScope): Promise<BusSession | undefined> {
  let latest: BusSession | undefined;
  for await (const sessions of (await context.buses()).homes(context.flags.on))
    latest = (await sessions.latest(scope)) ?? latest;
  return latest;
}

/** The sessions that match, of every bus and home that this host can see, or of the one that `--on` names. */
export async function everySession(context: Context, matches: (state: SessionState) => boolean) {
  const found = [];
  for (const { connection, home } of await busesInView(context)) {
    const states = await storedOn(
      connection,
      (state) => (!home || state.spec.home === home) && context.includesAgent(state.spec.agent) && matches(state),
    );
    for (const state of states) found.push({ connection, state });
  }
  return found.sort((a, b) => b.state.lastUsedAt - a.state.lastUsedAt);
}

export async function busesInView(context: Context): Promise<{ connection: Connection; home?: string }[]> {
  if (context.flags.on !== undefined) return [await context.sessions()];
  const all = await (await context.buses()).all((message) => context.output.note(message));
  return all.map((connection) => ({ connection }));
}

/** Only where acpx has a session that this command would have found, and it has not been imported. */
async function acpxHint(context: Context, { agent, name }: LocalScope, directories: string[]): Promise<string[]> {
  const folder = join(acpxHome(), "sessions");
  if (context.flags.on !== undefined || !existsSync(folder)) return [];
  const { findAcpxSession } = await import("../client/acpx-folder.ts");
  const id = findAcpxSession(
    folder,
    (scope) => scope.agent === agent && scope.name === name && directories.includes(scope.cwd),
  );
  if (!id || (await context.find((sessions) => sessions.byId(id)))) return [];
  return ["acpx has a session here. Bring its sessions over: acpbus sessions import --from-acpx"];
}

/** The ids that acpx's JSON results carry. */
export const idsOf = ({ spec, acpSessionId, agentSessionId }: SessionState) => ({
  acpxRecordId: spec.id,
  acpxSessionId: acpSessionId ?? spec.id,
  agentSessionId,
});
