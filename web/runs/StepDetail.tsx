import { type ReactNode, useEffect, useState } from "react";
import type { StepView, TextName } from "../../model/dashboard/runs.ts";
import type { Status } from "../../model/dashboard/runs/history.ts";
import { inert, inertLine } from "../../model/inert.ts";
import { Link, sessionPath } from "../router.tsx";
import { useTimeline, useTopic } from "../socket/hooks.ts";
import { Timeline } from "../timeline/Timeline.tsx";
import { Badge } from "../ui/Badge.tsx";
import { formatCost, formatTokens, joined } from "../ui/format.ts";
import { Empty, FailureNotice, Pending } from "../ui/states.tsx";

const TITLES: Record<TextName, string> = {
  input: "Input",
  printed: "Printed",
  item: "Item",
  prompt: "Prompt",
  command: "Command",
  answer: "Answer",
  output: "Output",
  reply: "Reply",
  stdout: "Standard output",
  stderr: "Standard error",
  patch: "Changes",
};
const GIVEN: TextName[] = ["item", "prompt", "command"];
const RESULTS: TextName[] = ["answer", "output", "reply", "stdout", "stderr", "patch"];
/** A scrub passes many attempts, and only the one at which it rests is fetched. */
const REST_MS = 80;

interface Props {
  runId?: string;
  attemptId: string;
  status: Status;
  /** By the position. Until then its results are not shown. */
  hasEnded: boolean;
  duration?: string;
}

export function StepDetail({ runId, attemptId, status, hasEnded, duration }: Props) {
  const [rested, rest] = useState(attemptId);
  useEffect(() => {
    const timer = setTimeout(() => rest(attemptId), REST_MS);
    return () => clearTimeout(timer);
  }, [attemptId]);
  const { value: step, failure } = useTopic("runStep", rested === attemptId ? { runId, attemptId } : undefined);
  const { agent, exitCode, usage, texts = {}, error } = step ?? {};
  const facts = joined(
    attemptId,
    agent,
    duration,
    hasEnded && exitCode !== undefined && `exit ${exitCode}`,
    hasEnded && usage?.tokens && `${formatTokens(usage.tokens)} tokens`,
    hasEnded && formatCost(usage?.cost),
  );
  const results = RESULTS.filter((name) => hasEnded && (name !== "reply" || texts.reply !== texts.output));
  const summary = (
    <div className="panel-scroll stack">
      <div className="row wrap small muted">
        <Badge state={status} /> {inertLine(facts)}
      </div>
      {hasEnded && <FailureNotice failure={error} />}
      <Texts texts={texts} names={[...GIVEN, ...results]} />
    </div>
  );
  const hasSpoken = step && (step.turns.length > 0 || step.conversation);
  if (failure) return <Pending failure={failure} />;
  return (
    <Tabs>
      {{ Step: summary, ...(hasSpoken && { Transcript: <Transcript key={attemptId} {...{ attemptId, step }} /> }) }}
    </Tabs>
  );
}

function Transcript({ attemptId, step: { turns } }: { attemptId: string; step: StepView }) {
  const [chosen, choose] = useState<number>();
  const turn = turns.at(chosen ?? -1);
  const { value: items, failure } = useTimeline(turn ? "timeline" : "runTranscript", turn ?? { attemptId });
  return (
    <>
      {turn && (
        <div className="row small turns">
          {turns.length > 1 &&
            turns.map((each, index) => (
              <button key={index} className="button quiet" aria-pressed={each === turn} onClick={() => choose(index)}>
                Turn {index + 1}
              </button>
            ))}
          <span className="grow" />
          <Link to={sessionPath(turn.id, turn.requestId)}>Open the session</Link>
        </div>
      )}
      {!items && <Pending failure={failure} />}
      {items?.length === 0 && <Empty title="Nothing of this turn is recorded yet" />}
      {items && items.length > 0 && <Timeline key={turn?.requestId} items={items} />}
    </>
  );
}

export function Texts({ texts, names }: { texts: StepView["texts"]; names: TextName[] }) {
  return names
    .filter((name) => texts[name])
    .map((name) => (
      <section key={name} className="step-text" aria-label={TITLES[name]}>
        <h3 className="muted small">{TITLES[name]}</h3>
        <pre className="code" tabIndex={0}>
          {inert(texts[name]!)}
        </pre>
      </section>
    ));
}

/** One of its children at a time, by name. */
export function Tabs({ children }: { children: Record<string, ReactNode> }) {
  const names = Object.keys(children);
  const [chosen, choose] = useState("");
  const shown = names.includes(chosen) ? chosen : names[0]!;
  return (
    <>
      {names.length > 1 && (
        <div className="row panel-tabs">
          {names.map((name) => (
            <button key={name} className="button quiet" aria-pressed={name === shown} onClick={() => choose(name)}>
              {name}
            </button>
          ))}
        </div>
      )}
      {children[shown]}
    </>
  );
}
