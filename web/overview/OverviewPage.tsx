import "./overview.css";
import type { Overview, SessionQuery } from "../../model/dashboard/api.ts";
import type { Activity } from "../../model/session.ts";
import { addTotals, NO_USAGE } from "../../model/usage.ts";
import { Approval } from "../approvals/Approval.tsx";
import { useQuery, useTitle } from "../router.tsx";
import { useTopic } from "../socket/hooks.ts";
import { Boundary } from "../ui/Boundary.tsx";
import { Card } from "../ui/Card.tsx";
import { formatCost, formatCount, formatTokens } from "../ui/format.ts";
import { Empty, Pending } from "../ui/states.tsx";
import { Hosts } from "./Hosts.tsx";
import { Runs } from "./Runs.tsx";
import { FIRST_ROWS, Sessions } from "./Sessions.tsx";
import { dayOf, UsageChart } from "./UsageChart.tsx";

export function OverviewPage() {
  const [query] = useQuery();
  const wanted: SessionQuery = {
    search: query.get("q") ?? undefined,
    states: query.get("state")?.split(",") as Activity[] | undefined,
    agent: query.get("agent") ?? undefined,
    on: query.get("on") ?? undefined,
    limit: Math.max(FIRST_ROWS, Number(query.get("rows")) || 0),
  };
  const { value: overview, failure } = useTopic("overview", wanted, { keep: true });
  useTitle(overview?.approvals.length ? `(${overview.approvals.length}) Overview` : "Overview");
  if (!overview) return <Pending failure={failure} />;
  const { hosts, runs, approvals, usage, agents, isLoading } = overview;
  return (
    <div className="page stack">
      <h1 className="offscreen">Overview</h1>
      <Totals {...overview} />
      <div className="overview">
        <div className="stack">
          {approvals.length > 0 && (
            <Card title="Waiting for you" count={approvals.length}>
              <div className="rows">
                {approvals.map((row) => (
                  <Boundary key={row.question.id}>
                    <Approval row={row} namesSession />
                  </Boundary>
                ))}
              </div>
            </Card>
          )}
          {agents.length > 0 || isLoading ? (
            <Sessions overview={overview} />
          ) : (
            <Card title="Sessions">
              <Empty title="No sessions yet" command={"acpbus demo sessions new\nacpbus demo 'echo hello'"}>
                Start one in any terminal, and it appears here. The demo agent needs no key.
              </Empty>
            </Card>
          )}
        </div>
        <div className="stack">
          <Hosts hosts={hosts} />
          <UsageChart usage={usage} />
          <Runs runs={runs} search={wanted.search} />
        </div>
      </div>
    </div>
  );
}

function Totals({ counts, approvals, queued, runs, usage }: Overview) {
  const today = usage.find(({ day }) => day === dayOf(Date.now()));
  const { tokens, cost } = Object.values(today?.agents ?? {}).reduce(addTotals, NO_USAGE);
  const totals = {
    Working: formatCount((counts.working ?? 0) + (counts.starting ?? 0)),
    Approvals: formatCount(approvals.length),
    Queued: formatCount(queued),
    "Flows running": formatCount(runs.filter(({ status }) => status === "running").length),
    "Tokens today": formatTokens(tokens) ?? "–",
    "Cost today": formatCost(cost) ?? "–",
  };
  return (
    <dl className="card totals">
      {Object.entries(totals).map(([name, value]) => (
        <div key={name} data-tone={name === "Approvals" && approvals.length > 0 ? "warn" : undefined}>
          <dt className="muted small clip">{name}</dt>
          <dd className="clip">{value}</dd>
        </div>
      ))}
    </dl>
  );
}
