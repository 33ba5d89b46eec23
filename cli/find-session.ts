import type { BusSession } from "../client/bus-session.ts";
import { searchPath } from "../client/sessions.ts";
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
    hint: "`acpbus ps --all` lists every session.",
  });
}

/** The ids that acpx's JSON results carry. */
export const idsOf = ({ spec, acpSessionId, agentSessionId }: SessionState) => ({
  acpxRecordId: spec.id,
  acpxSessionId: acpSessionId ?? spec.id,
  agentSessionId,
});
