import { answerApproval, pendingApprovals } from "../../client/approvals.ts";
import type { Answer } from "../../model/commands.ts";
import { publicId } from "../../model/ids.ts";
import { describeDecider } from "../../model/permissions.ts";
import { isoTime } from "../../model/time.ts";
import { LogReader } from "../../transport/bus/log.ts";
import { answerer } from "../ask.ts";
import type { Context } from "../context.ts";
import { exactSession } from "../find-session.ts";
import { clipped, inertLine } from "../render/inert.ts";
import { describeQuestion } from "../render/question.ts";
import { table } from "../render/table.ts";

export async function list(context: Context): Promise<void> {
  const sessions = await context.storedSessions();
  const waiting = (sessions ? await pendingApprovals(sessions) : []).filter(({ session }) =>
    context.includesAgent(session.agent),
  );
  const blocks = waiting.flatMap(({ question, session, askedAt }, index) => [
    ...(index > 0 ? [""] : []),
    inertLine(`${question.id}  ${question.title} [${question.kind}]`),
    inertLine(
      `  from: ${session.agent}, session ${session.name ?? session.id} in ${session.cwd}, at ${isoTime(askedAt)}`,
    ),
    ...describeQuestion(question),
  ]);
  await context.output.result({
    json: waiting.map(
      ({ question: { id, kind, title, paths, command, input, preview }, session, requestId, askedAt }) => ({
        id,
        kind,
        title,
        paths,
        command,
        input,
        content: preview,
        askedAt: isoTime(askedAt),
        requestId: publicId(requestId),
        session: session.id,
        agent: session.agent,
        name: session.name,
        cwd: session.cwd,
      }),
    ),
    text: blocks.length > 0 ? blocks : "No requests are waiting",
    quiet: waiting.map(({ question }) => question.id),
  });
}

export const allow = (context: Context): Promise<void> => give(context, "allow_once", "allowed");
export const deny = (context: Context): Promise<void> => give(context, "reject_once", "denied");

async function give(context: Context, answer: Answer, decision: string): Promise<void> {
  const id = context.args[0]!.trim();
  await answerApproval(await context.storedSessions(), id, answer, answerer("approvals"));
  await context.output.result({ json: { action: "approval_answered", id, decision }, text: `${decision} ${id}` });
}

export async function log(context: Context): Promise<void> {
  const { connection, sessionId } = await exactSession(context, "latest");
  const rows = [];
  for await (const { at, events } of new LogReader(connection.bus, sessionId, 0).toEnd()) {
    for (const event of events) {
      if (event.type !== "permission.decided") continue;
      const { id, requestId, kind, title, answer, by } = event;
      rows.push({ at: isoTime(at), id, requestId: requestId && publicId(requestId), kind, title, answer, by });
    }
  }
  const cells = rows.map(({ at, answer, kind, title, by }) => [
    at,
    answer,
    kind,
    clipped(title, 60),
    describeDecider(by),
  ]);
  await context.output.result({
    json: rows,
    text: rows.length > 0 ? table(["time", "answer", "kind", "request", "decided by"], cells) : "No decisions",
    quiet: rows.map(({ answer }) => answer),
  });
}
