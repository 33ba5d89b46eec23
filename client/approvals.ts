import type { Answer } from "../model/commands.ts";
import { AcpbusError } from "../model/errors.ts";
import { sessionIdOf } from "../model/ids.ts";
import type { PermissionQuestion } from "../model/permissions.ts";
import type { SessionSpec } from "../model/session.ts";
import { busySessions } from "../transport/bus/inbox.ts";
import { LogReader } from "../transport/bus/log.ts";
import { BusSession } from "./bus-session.ts";
import type { Buses } from "./buses.ts";
import type { Connection } from "./connection.ts";
import { perform } from "./request.ts";

export interface Approval {
  question: PermissionQuestion;
  session: SessionSpec;
  requestId: string;
  askedAt: number;
}

/** The permission questions that wait for an answer. */
export async function pendingApprovals(connection: Connection): Promise<Approval[]> {
  const { bus, index } = connection;
  // A running turn is still in its inbox, so no other session needs to be looked at.
  const busy = await Promise.all([...(await busySessions(bus))].map((key) => index.state(key)));
  const approvals: Approval[] = [];
  for (const state of busy) {
    const session = state && new BusSession(connection, state);
    if (session?.activity !== "asking") continue;
    const { spec, openTurn } = session.state;
    for (const [id, firstSeq] of Object.entries(openTurn!.questions!)) {
      const { at, events = [] } = (await new LogReader(bus, session.key, firstSeq - 1).next()) ?? {};
      for (const event of events) {
        if (event.type === "permission.asked" && event.question.id === id)
          approvals.push({ question: event.question, session: spec, requestId: event.requestId, askedAt: at! });
      }
    }
  }
  return approvals;
}

/** Throws unless this is the answer that counts. */
export async function answerApproval(buses: Buses, questionId: string, answer: Answer, who: string): Promise<void> {
  const session = await buses.byId(sessionIdOf(questionId) ?? "");
  const isWaiting = session?.state.openTurn?.questions?.[questionId] !== undefined;
  if (isWaiting && (await perform(session, { kind: "answer", questionId, answer, who }))) return;
  throw new AcpbusError({
    code: "RUNTIME",
    origin: "cli",
    detailCode: "APPROVAL_NOT_WAITING",
    message: `No request with the id ${questionId} is waiting. It may have been answered, withdrawn or timed out.`,
    hint: "`acpbus approvals list` shows those that are.",
  });
}
