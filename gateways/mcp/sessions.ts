import type { BusSession } from "../../client/bus-session.ts";
import { requestNotFound } from "../../client/request.ts";
import { AcpbusError, usageError } from "../../model/errors.ts";
import { sessionIdOf } from "../../model/ids.ts";
import { type Grant, hostFor } from "./grant.ts";

/** With no `session`, the directory's unnamed one. */
export interface Address {
  agent: string;
  session?: string;
  on?: string;
}

/** Only the server's own directory: unlike the CLI, it does not look in the folders above. */
export function placeOf(grant: Grant, address: Address) {
  const on = hostFor(grant, address.on);
  const agent = grant.agent(address.agent, on);
  return { on, agent, scope: { agent: agent.key, cwd: grant.cwd, name: address.session?.trim() } };
}

/** The latest session of that name, open or closed. */
export async function sessionAt(grant: Grant, address: Address): Promise<BusSession> {
  const { on, scope } = placeOf(grant, address);
  for await (const sessions of grant.buses.homes(on)) {
    const session = await sessions.latest(scope);
    if (session) return session;
  }
  throw new AcpbusError({
    code: "NO_SESSION",
    origin: "cli",
    message: `${address.agent} has no ${scope.name ? `session named "${scope.name}"` : "unnamed session"} in ${scope.cwd}.`,
    hint: "list_sessions shows those that there are, and prompt makes one if it is given a `session`.",
  });
}

/** A request of another directory, host or agent is treated as one that does not exist. */
export async function sessionOfRequest(grant: Grant, requestId: string): Promise<BusSession> {
  const sessionId = sessionIdOf(requestId);
  if (!sessionId) throw usageError(`"${requestId}" is not a request id.`, ID_HINT);
  const session = await grant.buses.byId(sessionId);
  if (!session) throw noSuchRequest(requestId);
  const { cwd, agent, home } = session.state.spec;
  const isOnHost = grant.on === undefined || home === (await grant.buses.sessions(grant.on)).home;
  if (isOnHost && cwd === grant.cwd && grant.nameOf(agent, session.isShared) !== undefined) return session;
  throw noSuchRequest(requestId);
}

const ID_HINT = "Give a `requestId` that prompt, compare or run_flow has returned in this directory.";

export const noSuchRequest = (requestId: string): AcpbusError =>
  new AcpbusError({ ...requestNotFound(requestId).failure, hint: ID_HINT });
