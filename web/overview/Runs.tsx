import { useState } from "react";
import { matchesSearch } from "../../model/dashboard/api.ts";
import type { RunRow } from "../../model/dashboard/runs.ts";
import { inertLine } from "../../model/inert.ts";
import { Link, runPath } from "../router.tsx";
import { Ago } from "../ui/Ago.tsx";
import { Badge } from "../ui/Badge.tsx";
import { Card } from "../ui/Card.tsx";
import { formatCost, formatDuration, joined } from "../ui/format.ts";
import { Empty } from "../ui/states.tsx";

const FIRST_ROWS = 6;

export function Runs({ runs, search }: { runs: RunRow[]; search?: string }) {
  const [showsAll, showAll] = useState(false);
  const matches = matchesSearch(search);
  const found = runs.filter(({ runId, flowName, runTitle, status }) => matches(runId, flowName, runTitle, status));
  return (
    <Card title="Flow runs" count={found.length}>
      {runs.length === 0 && <Empty title="No runs yet" command="acpbus flow run <file>" />}
      {runs.length > 0 && found.length === 0 && <Empty title="No run matches" />}
      <ul className="plain-list rows runs">
        {(showsAll ? found : found.slice(0, FIRST_ROWS)).map((run) => (
          <Run key={run.runId} {...run} />
        ))}
      </ul>
      {!showsAll && found.length > FIRST_ROWS && (
        <footer>
          <button className="button quiet" onClick={() => showAll(true)}>
            Show all
          </button>
        </footer>
      )}
    </Card>
  );
}

function Run({ runId, flowName, runTitle, status, startedAt, finishedAt, waitingOn, error, usage }: RunRow) {
  const detail = joined(
    finishedAt && formatDuration(Date.parse(finishedAt) - Date.parse(startedAt)),
    formatCost(usage?.cost),
    status === "waiting" && waitingOn && `waits at ${waitingOn}`,
    error,
  );
  return (
    <li className="row">
      <div className="grow">
        <Link to={runPath(runId)} className="row name">
          <span className="clip">{inertLine(runTitle ?? flowName)}</span>
        </Link>
        <div className="muted small clip">
          <Ago at={startedAt} />
          {detail && ` · ${inertLine(detail)}`}
        </div>
      </div>
      <Badge state={status} />
    </li>
  );
}
