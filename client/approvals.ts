import type { Answer } from "../model/commands.ts";
import { checkedContent } from "../model/elicitation.ts";
import { AcpbusError, usageError } from "../model/errors.ts";
import { sessionIdOf } from "../model/ids.ts";
import { allows, type PermissionQuestion } from "../model/permissions.ts";
import type { SessionSpec } from "../model/session.ts";
import { busySessions } from "../transport/bus/inbox.ts";
import { LogReader } from "../transport/bus/log.ts";
import { BusSession } from "./bus-session.ts";
import type { Buses } from "./buses.ts";
import type { Connection } from "./connection.ts";
import { parentLink } from "./parent.ts";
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
  return (await Promise.all(busy.map((state) => (state ? approvalsOf(new BusSession(connection, state)) : [])))).flat();
}

export async function approvalsOf(session: BusSession): Promise<Approval[]> {
  const ids = session.activity === "asking" ? Object.keys(session.state.openTurn!.questions!) : [];
  return (await Promise.all(ids.map((id) => approvalOf(session, id)))).flat();
}

async function approvalOf({ connection, key, state }: BusSession, id: string): Promise<[Approval] | []> {
  const firstSeq = state.openTurn?.questions?.[id];
  const record = firstSeq === undefined ? undefined : await new LogReader(connection.bus, key, firstSeq - 1).next();
  for (const event of record?.events ?? []) {
    if (event.type === "permission.asked" && event.question.id === id && !event.question.forParent)
      return [{ question: event.question, session: state.spec, requestId: event.requestId, askedAt: record!.at }];
  }
  return [];
}

/** Throws unless this is the answer that counts. `fields` are for a form. */
export async function answerApproval(
  buses: Buses,
  questionId: string,
  { answer, who, fields }: { answer: Answer; who: string; fields?: Record<string, unknown> },
): Promise<void> {
  if (allows(answer) && parentLink())
    throw new AcpbusError({
      code: "PERMISSION_DENIED",
      origin: "cli",
      detailCode: "DELEGATION_RESTRICTED",
      message: "An agent of acpbus cannot approve a request.",
      hint: "Leave it to a person, or to a program that no agent has started.",
    });
  const session = await buses.byId(sessionIdOf(questionId) ?? "");
  const [approval] = session ? await approvalOf(session, questionId) : [];
  const { elicitation } = approval?.question ?? {};
  if (approval && fields && !elicitation) throw usageError("That request is no form, so it takes no answers.");
  const content = elicitation && allows(answer) ? checkedContent(elicitation, fields) : undefined;
  if (approval && (await perform(session!, { kind: "answer", questionId, answer, who, content }))) return;
  throw new AcpbusError({
    code: "RUNTIME",
    origin: "cli",
    detailCode: "APPROVAL_NOT_WAITING",
    message: `No request with the id ${questionId} is waiting. It may have been answered, withdrawn or timed out.`,
    hint: "`acpbus approvals list` shows those that are.",
  });
}
