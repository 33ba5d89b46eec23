import { type FormEvent, useState } from "react";
import type { RunHead } from "../../model/dashboard/runs.ts";
import type { History } from "../../model/dashboard/runs/history.ts";
import { inert, inertLine } from "../../model/inert.ts";
import { useCall, useConnection } from "../socket/hooks.ts";
import { Ago } from "../ui/Ago.tsx";
import { Badge } from "../ui/Badge.tsx";
import { formatCost, formatDuration, formatTokens, joined } from "../ui/format.ts";
import { Icon } from "../ui/Icon.tsx";
import { FailureNotice } from "../ui/states.tsx";

interface Props {
  /** None for a directory, which can only be looked at. */
  runId?: string;
  head: RunHead;
}

export function RunHeader({ runId, head, history: { moments } }: Props & { history: History }) {
  const { flowName, runTitle, status, usage, legs, error, waitingOn } = head;
  const [resume, cancel] = [useCall("resumeRun"), useCall("cancelRun")];
  const run = useConnection().readOnly || runId === undefined ? undefined : { runId, legs };
  const [first, last] = [moments[0], moments.at(-1)];
  const facts = joined(
    first && status !== "running" && formatDuration(last!.at - first.at),
    usage?.tokens && `${formatTokens(usage.tokens)} tokens`,
    formatCost(usage?.cost),
    runId === undefined && "from a directory",
  );
  return (
    <header className="run-head stack tight">
      <div className="row wrap">
        <h1 className="clip">{inertLine(runTitle || flowName || head.runId)}</h1>
        <Badge state={status} />
        <span className="muted small grow facts-line">
          {first && <Ago at={first.at} />}
          {facts && ` · ${facts}`}
        </span>
        {run && !["running", "completed"].includes(status) && !waitingOn && (
          <button className="button primary" disabled={resume.isDisabled} onClick={() => resume.run(run)}>
            <Icon name="play" /> Resume
          </button>
        )}
        {run && (status === "running" || status === "waiting") && (
          <button className="button" disabled={cancel.isDisabled} onClick={() => cancel.run(run)}>
            <Icon name="stop" /> Cancel run
          </button>
        )}
      </div>
      <FailureNotice failure={resume.failure ?? cancel.failure ?? (status === "cancelled" ? undefined : error)} />
    </header>
  );
}

export function Checkpoint({ runId, head: { waitingOn, legs } }: Props) {
  const { readOnly } = useConnection();
  const resume = useCall("resumeRun");
  const [text, setText] = useState("");
  const [as, setAs] = useState<"json" | "text">("json");
  if (!waitingOn) return null;
  function submit(event: FormEvent) {
    event.preventDefault();
    if (!resume.isDisabled) void resume.run({ runId: runId!, legs, answer: text.trim() ? { as, text } : undefined });
  }
  return (
    <form className="checkpoint stack tight" data-tone="warn" aria-label="Checkpoint" onSubmit={submit}>
      <p className="asks">
        <strong>Waiting at {inertLine(waitingOn.nodeId)}</strong>
        {waitingOn.summary !== waitingOn.nodeId && inert(waitingOn.summary)}
      </p>
      {!readOnly && runId !== undefined && (
        <div className="row wrap">
          <textarea
            className={as === "json" ? "field grow mono" : "field grow"}
            aria-label="Answer"
            rows={Math.min(text.split("\n").length, 6)}
            placeholder={as === "json" ? 'Optional, such as {"approved": true}' : "Optional"}
            value={text}
            onChange={({ target }) => setText(target.value)}
            onKeyDown={(event) => event.key === "Enter" && (event.metaKey || event.ctrlKey) && submit(event)}
          />
          <select
            className="field"
            aria-label="Read as"
            value={as}
            onChange={({ target }) => setAs(target.value as "json")}
          >
            <option value="json">JSON</option>
            <option value="text">Text</option>
          </select>
          <button className="button primary" disabled={resume.isDisabled}>
            Continue
          </button>
        </div>
      )}
      <FailureNotice failure={resume.failure} />
    </form>
  );
}
