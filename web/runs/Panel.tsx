import { useEffect, useMemo, useRef } from "react";
import { Virtuoso, type VirtuosoHandle } from "react-virtuoso";
import type { RunHead } from "../../model/dashboard/runs.ts";
import { type Attempt, type History, type RunState, statusOf } from "../../model/dashboard/runs/history.ts";
import { inertLine } from "../../model/inert.ts";
import { useTopic } from "../socket/hooks.ts";
import { formatDuration } from "../ui/format.ts";
import { Icon } from "../ui/Icon.tsx";
import { Empty } from "../ui/states.tsx";
import { StatusIcon, wordFor } from "./shapes.tsx";
import { StepDetail, Tabs, Texts } from "./StepDetail.tsx";

/** With a `step` alone, its latest attempt at the position. */
export interface Selection {
  step?: string;
  attempt?: string;
}

interface Props {
  runId?: string;
  head: RunHead;
  history: History;
  state: RunState;
  selection: Selection;
  select(selection: Selection): void;
  seek(position: number): void;
}

const ROW_PX = 30;
const SHOWN_ROWS = 4.5;

export function Panel(props: Props) {
  const { step } = props.selection;
  return (
    <aside className="run-panel" aria-label="Details" onKeyDown={({ key }) => key === "Escape" && props.select({})}>
      {step === undefined ? <WholeRun {...props} /> : <OneStep key={step} {...props} step={step} />}
    </aside>
  );
}

function WholeRun(props: Props) {
  const { runId, head, history, state } = props;
  const { attempts } = history;
  return (
    <Tabs>
      {{
        Attempts: <Attempts {...props} attempts={attempts} marked={attempts[state.begun - 1]} />,
        Run: <AboutRun runId={runId} head={head} />,
      }}
    </Tabs>
  );
}

function AboutRun({ runId, head }: Pick<Props, "runId" | "head">) {
  const { value } = useTopic("runStep", { runId });
  const facts = { Flow: head.flowName, Run: head.runId, File: head.flowPath };
  return (
    <div className="panel-scroll stack">
      <dl className="facts">
        {Object.entries(facts).flatMap(([name, fact]) =>
          fact ? [<dt key={name}>{name}</dt>, <dd key={`${name}:`}>{inertLine(fact)}</dd>] : [],
        )}
      </dl>
      <Texts texts={value?.texts ?? {}} names={["input", "printed"]} />
    </div>
  );
}

function OneStep(props: Props & { step: string }) {
  const { runId, history, state, selection, select, step } = props;
  const all = history.attempts;
  const attempts = useMemo(() => all.filter((each) => each.step === step), [all, all.length, step]);
  const chosen = history.byId.get(selection.attempt ?? "");
  const attempt = chosen?.step === step && chosen.start <= state.position ? chosen : state.steps.get(step)?.latest;
  // The control that opened this may have gone, and the keyboard's place with it.
  const back = useRef<HTMLButtonElement>(null);
  useEffect(() => {
    if (document.activeElement === document.body) back.current!.focus({ preventScroll: true });
  }, []);
  return (
    <>
      <header className="row">
        <button className="button quiet" aria-label="All attempts" ref={back} onClick={() => select({})}>
          <Icon name="back" />
        </button>
        <h2 className="grow clip">{inertLine(step)}</h2>
      </header>
      {attempts.length > 1 && (
        <div className="step-attempts" style={{ height: Math.min(attempts.length, SHOWN_ROWS) * ROW_PX + 1 }}>
          <Attempts {...props} attempts={attempts} marked={attempt} />
        </div>
      )}
      {attempt ? (
        <StepDetail
          runId={runId}
          attemptId={attempt.id}
          status={statusOf(attempt, state)}
          hasEnded={attempt.end <= state.position}
          duration={durationOf(attempt, history, state)}
        />
      ) : (
        <Empty title={attempts.length > 0 ? "Not reached at this position" : "This step has not run"} />
      )}
    </>
  );
}

const durationOf = ({ start, end }: Attempt, { moments }: History, { position }: RunState) =>
  end <= position ? formatDuration(moments[end]!.at - moments[start]!.at) : undefined;

/** Those that begin after the position are greyed, and choosing one goes there. */
function Attempts({
  attempts,
  marked,
  history,
  state,
  select,
  seek,
}: Props & { attempts: Attempt[]; marked?: Attempt }) {
  const list = useRef<VirtuosoHandle>(null);
  const index = marked ? attempts.lastIndexOf(marked) : 0;
  const reveal = () => list.current?.scrollIntoView({ index });
  useEffect(reveal, [index]);
  function choose(attempt: Attempt) {
    if (attempt.start > state.position) seek(attempt.end);
    select({ step: attempt.step, attempt: attempt.id });
  }
  return (
    <Virtuoso
      ref={list}
      className="attempts"
      role="region"
      aria-label="Attempts"
      totalCount={attempts.length}
      fixedItemHeight={ROW_PX}
      initialTopMostItemIndex={{ index, align: "center" }}
      itemContent={(row) => {
        const attempt = attempts[row];
        if (!attempt) return null;
        const status = attempt.start <= state.position ? statusOf(attempt, state) : undefined;
        return (
          <button
            className="row"
            data-status={status ?? "pending"}
            aria-current={attempt === marked}
            onClick={() => choose(attempt)}
          >
            <StatusIcon status={status} />
            <span className="grow clip">{inertLine(attempt.id)}</span>
            <span className={status && status !== "ok" ? "muted small" : "offscreen"}>{wordFor(status)}</span>
            <span className="muted small number">{durationOf(attempt, history, state)}</span>
          </button>
        );
      }}
    />
  );
}
