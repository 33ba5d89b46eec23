import "./approvals.css";
import type { FormEvent, MouseEvent } from "react";
import type { ApprovalRow } from "../../model/dashboard/api.ts";
import { diffsIn } from "../../model/dashboard/content.ts";
import { formFields } from "../../model/elicitation.ts";
import { inert, inertLine } from "../../model/inert.ts";
import type { PermissionQuestion } from "../../model/permissions.ts";
import { summarizeInput } from "../../model/tool-calls.ts";
import { Link, sessionPath } from "../router.tsx";
import { useCall, useConnection } from "../socket/hooks.ts";
import { Ago } from "../ui/Ago.tsx";
import { Badge } from "../ui/Badge.tsx";
import { Diff } from "../ui/Diff.tsx";
import { OutsideLink } from "../ui/OutsideLink.tsx";
import { sessionName } from "../ui/session-name.ts";
import { FailureNotice } from "../ui/states.tsx";
import { answersIn, FormField } from "./FormField.tsx";

/** The next request may have moved under the pointer by then. */
const ignoreSecondClick = (event: MouseEvent) => event.detail > 1 && event.preventDefault();

export function Approval({
  row: { question, session, askedAt },
  namesSession,
}: {
  row: ApprovalRow;
  namesSession?: true;
}) {
  const { readOnly } = useConnection();
  const { run, failure, isDisabled } = useCall("answer");
  const { id: questionId, kind, title, elicitation } = question;
  const fields = elicitation ? formFields(elicitation) : [];
  function allow(event: FormEvent<HTMLFormElement>) {
    event.preventDefault();
    void run({ questionId, allow: true, fields: elicitation && answersIn(event.currentTarget, fields) });
  }
  return (
    <form className="approval stack tight" aria-label={`Request: ${inertLine(title)}`} onSubmit={allow}>
      <div className="row approval-head">
        <Badge state={elicitation ? "question" : kind} tone="warn" />
        <h3 className="grow">{inertLine(title)}</h3>
      </div>
      <div className="approval-subject stack tight">
        <Subject {...question} />
        {fields.map((field) => (
          <FormField key={field.name} field={field} />
        ))}
      </div>
      <FailureNotice failure={failure && { message: failure.message }} />
      <div className="row">
        <span className="muted small grow clip">
          {namesSession && (
            <>
              <Link to={sessionPath(session.id)}>{sessionName(session)}</Link> ·{" "}
            </>
          )}
          asked <Ago at={askedAt} />
        </span>
        {!readOnly && (
          <>
            <button
              type="button"
              className="button"
              disabled={isDisabled}
              onClick={() => run({ questionId, allow: false })}
            >
              {elicitation ? "Decline" : "Deny"}
            </button>
            <button className="button primary" disabled={isDisabled} onClick={ignoreSecondClick}>
              {!elicitation ? "Allow" : fields.length > 0 ? "Answer" : "Accept"}
            </button>
          </>
        )}
      </div>
    </form>
  );
}

/** What it would really do. The title is only the agent's description of that. */
function Subject({ command, cwd, paths = [], input, preview, elicitation }: PermissionQuestion) {
  if (elicitation)
    return elicitation.url && <OutsideLink url={elicitation.url}>{inertLine(elicitation.url)}</OutsideLink>;
  const diffs = diffsIn(preview);
  const others = paths.filter((path) => !diffs.some((diff) => diff.path === path));
  const subject = command ? `$ ${command}` : paths.length + diffs.length > 0 ? undefined : summarizeInput(input);
  return (
    <>
      {subject && <pre className="code">{inert(subject)}</pre>}
      {command && cwd && <p className="muted small">in {inertLine(cwd)}</p>}
      {others.length > 0 && <pre className="code">{others.map(inertLine).join("\n")}</pre>}
      {diffs.map((diff, index) => (
        <Diff key={index} {...diff} />
      ))}
    </>
  );
}
