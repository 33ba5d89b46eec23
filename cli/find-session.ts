import { existsSync } from "node:fs";
import { join } from "node:path";
import { acpxHome } from "../transport/system/home.ts";
import type { BusSession } from "../client/bus-session.ts";
import { type LocalScope, searchPath } from "../client/sessions.ts";
import { joinCommandLine } from "../model/command-line.ts";
import { AcpbusError, type ErrorCode } from "../model/errors.ts";
import type { SessionState } from "../model/session.ts";
import type { Context } from "./context.ts";

/** The nearest open session, as prompts and settings need one. */
export async function nearestSession(context: Context): Promise<BusSession> {
  const scope = context.scope();
  const session = await (await context.storedSessions())?.nearest(scope);
  if (session) return session;
  const { agentName } = context.invocation;
  const name = scope.name ? ` ${joinCommandLine(["--name", scope.name])}` : "";
  const unknownAgent = agentName && context.agent.argv?.[0] === agentName;
  throw new AcpbusError({
    code: "NO_SESSION",
    origin: "cli",
    message: `No session found (searched up to ${searchPath(scope.cwd).at(-1)}).`,
    hint: [
      `Create one: acpbus ${context.agent.spelling} sessions new${name}`,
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
): Promise<BusSession> {
  const scope = context.scope(context.args[0]);
  const session = await (await context.storedSessions())?.[which](scope);
  if (session) return session;
  throw new AcpbusError({
    code,
    origin: "cli",
    detailCode: code === "USAGE" ? "not-found" : undefined,
    message: `No ${scope.name ? `session named "${scope.name}"` : "cwd session"} for ${scope.cwd} and agent ${scope.agent}`,
    hint: ["`acpbus ps --all` lists every session.", ...(await acpxHint(context, scope, [scope.cwd]))].join("\n"),
  });
}

/** Only where acpx has a session that this command would have found, and it has not been imported. */
async function acpxHint(context: Context, { agent, name }: LocalScope, directories: string[]): Promise<string[]> {
  const folder = join(acpxHome(), "sessions");
  if (!existsSync(folder)) return [];
  const { findAcpxSession } = await import("../client/acpx-folder.ts");
  const id = findAcpxSession(
    folder,
    (scope) => scope.agent === agent && scope.name === name && directories.includes(scope.cwd),
  );
  if (!id || (await (await context.storedSessions())?.byId(id))) return [];
  return ["acpx has a session here. Bring its sessions over: acpbus sessions import --from-acpx"];
}

/** The ids that acpx's JSON results carry. */
export const idsOf = ({ spec, acpSessionId, agentSessionId }: SessionState) => ({
  acpxRecordId: spec.id,
  acpxSessionId: acpSessionId ?? spec.id,
  agentSessionId,
});
