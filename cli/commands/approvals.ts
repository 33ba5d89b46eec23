import { answerApproval, pendingApprovals } from "../../client/approvals.ts";
import type { Answer } from "../../model/commands.ts";
import { usageError } from "../../model/errors.ts";
import { publicId } from "../../model/ids.ts";
import { describeDecider } from "../../model/permissions.ts";
import { isoTime } from "../../model/time.ts";
import { isObject } from "../../model/wire.ts";
import { LogReader } from "../../transport/bus/log.ts";
import { assignment } from "../arguments.ts";
import { answerer } from "../ask.ts";
import type { Context } from "../context.ts";
import { busesInView, exactSession } from "../find-session.ts";
import { jsonInput } from "../json-input.ts";
import { clipped, inertLine } from "../../model/inert.ts";
import { describeQuestion } from "../render/question.ts";
import { table } from "../render/table.ts";

export async function list(context: Context): Promise<void> {
  const waiting = [];
  for (const { connection, home } of await busesInView(context)) {
    for (const approval of await pendingApprovals(connection)) {
      const { session } = approval;
      if (context.includesAgent(session.agent) && (!home || session.home === home))
        waiting.push({ ...approval, on: connection.nameOf(session.home) });
    }
  }
  waiting.sort((a, b) => a.askedAt - b.askedAt);
  const blocks = waiting.flatMap(({ question, session, askedAt, on }, index) => [
    ...(index > 0 ? [""] : []),
    inertLine(`${question.id}  ${question.title} [${question.kind}]`),
    inertLine(
      `  from: ${session.agent}, session ${session.name ?? session.id} in ${on ? `${on}:` : ""}${session.cwd}, at ${isoTime(askedAt)}`,
    ),
    ...describeQuestion(question),
  ]);
  await context.output.result({
    json: waiting.map(
      ({
        question: { id, kind, title, paths, command, input, preview, elicitation },
        session,
        requestId,
        askedAt,
        on,
      }) => ({
        id,
        kind,
        title,
        paths,
        command,
        input,
        content: preview,
        elicitation,
        askedAt: isoTime(askedAt),
        requestId: publicId(requestId),
        session: session.id,
        agent: session.agent,
        name: session.name,
        cwd: session.cwd,
        on,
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
  await answerApproval(await context.buses(), id, {
    answer,
    who: answerer("approvals"),
    fields: await fieldsOf(context),
  });
  await context.output.result({ json: { action: "approval_answered", id, decision }, text: `${decision} ${id}` });
}

async function fieldsOf({ flags }: Context): Promise<Record<string, unknown> | undefined> {
  if (flags.answer) return Object.fromEntries(flags.answer.map((pair) => assignment("answer", pair)));
  const given = await jsonInput(flags);
  if (given === undefined || isObject(given)) return given;
  throw usageError("A form's answers are a JSON object, with a key for each field.");
}

export async function log(context: Context): Promise<void> {
  const { connection, key } = await exactSession(context, "latest");
  const rows = [];
  for await (const { at, events } of new LogReader(connection.bus, key, 0).toEnd()) {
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
