import "./run.css";
import { useMemo } from "react";
import type { RunHead } from "../../model/dashboard/runs.ts";
import type { History } from "../../model/dashboard/runs/history.ts";
import { inert } from "../../model/inert.ts";
import { useQuery, useTitle } from "../router.tsx";
import { Boundary } from "../ui/Boundary.tsx";
import { Pending } from "../ui/states.tsx";
import { Checkpoint, RunHeader } from "./Actions.tsx";
import { Graph } from "./Graph.tsx";
import { Panel, type Selection } from "./Panel.tsx";
import { usePlayer } from "./player.ts";
import { Scrubber } from "./Scrubber.tsx";
import { useRun } from "./use-run.ts";

/** With no `runId`, the run directory that the command named. */
export default function RunPage({ runId }: { runId?: string }) {
  const { value: run, failure } = useRun(runId);
  useTitle(run?.head.runTitle || run?.head.flowName || "Flow run");
  return run ? <Replay runId={runId} {...run} /> : <Pending failure={failure} />;
}

function Replay({ runId, head, history }: { runId?: string; head: RunHead; history: History }) {
  const [query, changeQuery] = useQuery();
  const selection: Selection = { step: query.get("step") ?? undefined, attempt: query.get("attempt") ?? undefined };
  const select = ({ step, attempt }: Selection) => changeQuery({ step, attempt });
  const player = usePlayer(history.moments);
  const state = useMemo(() => history.stateAt(player.position), [history, player.position]);
  return (
    <div className="run">
      <RunHeader runId={runId} head={head} history={history} />
      {head.problems.length > 0 && (
        <p className="notice run-notice small" data-tone="warn" role="status">
          {inert(head.problems.join("\n"))}
        </p>
      )}
      <Checkpoint key={head.legs} runId={runId} head={head} />
      <div className="run-body">
        <div className="run-stage">
          <Boundary>
            <Graph history={history} state={state} selected={selection.step} />
          </Boundary>
          <Scrubber history={history} player={player} isLive={head.status === "running"} />
        </div>
        <Panel {...{ runId, head, history, state, selection, select }} seek={player.seek} />
      </div>
    </div>
  );
}
