import { approvalsOf } from "../../client/approvals.ts";
import type { BusSession } from "../../client/bus-session.ts";
import type { Connection } from "../../client/connection.ts";
import type { ApprovalRow, SessionRow } from "../../model/dashboard/api.ts";
import { sessionIdOf } from "../../model/ids.ts";
import { activityOf, type SessionState, totalUsage } from "../../model/session.ts";
import type { Live } from "./live.ts";

export const namesOf = ({ spec: { id, name, cwd }, facts }: SessionState): ApprovalRow["session"] => ({
  id,
  name,
  cwd,
  title: typeof facts.title === "string" ? facts.title : undefined,
});

/** The running turn, and what has joined it, are still in the inbox. */
export const queueDepthOf = ({ openTurn }: SessionState, inbox: number): number =>
  Math.max(0, inbox - (openTurn ? 1 + (openTurn.steered?.length ?? 0) : 0));

export function sessionRow(live: Live, connection: Connection, state: SessionState, inbox: number): SessionRow {
  const { spec, lastTurn, lastUsedAt } = state;
  return {
    ...namesOf(state),
    agent: live.agentName(spec.agent),
    on: connection.nameOf(spec.home),
    state: activityOf(state, (boot) => connection.isLive(boot)),
    queueDepth: queueDepthOf(state, inbox),
    lastUsedAt,
    usage: totalUsage(state),
    parent: lastTurn?.parent && sessionIdOf(lastTurn.parent.requestId),
  };
}

export async function approvalRows(session: BusSession): Promise<ApprovalRow[]> {
  return (await approvalsOf(session)).map(({ question, askedAt }) => ({
    question,
    askedAt,
    session: namesOf(session.state),
  }));
}
