import { memo, useEffect, useRef } from "react";
import { MAX_SESSION_ROWS, type Overview, type SessionRow } from "../../model/dashboard/api.ts";
import { inertLine } from "../../model/inert.ts";
import { Link, navigate, sessionPath, useQuery } from "../router.tsx";
import { Ago } from "../ui/Ago.tsx";
import { Badge } from "../ui/Badge.tsx";
import { Card } from "../ui/Card.tsx";
import { formatCost, formatCount, formatTokens, joined } from "../ui/format.ts";
import { Icon } from "../ui/Icon.tsx";
import { sessionName } from "../ui/session-name.ts";
import { Empty, Pending } from "../ui/states.tsx";

export const FIRST_ROWS = 25;

export function Sessions({ overview }: { overview: Overview }) {
  const { sessions, matching, isLoading } = overview;
  const [, change] = useQuery();
  return (
    <Card title="Sessions" count={matching} tools={<Filters {...overview} />}>
      {sessions.length > 0 ? (
        <table className="sessions" aria-busy={isLoading}>
          <thead>
            <tr>
              <th>Session</th>
              <th className="agent wide-only">Agent</th>
              <th className="state">State</th>
              <th className="number">Queue</th>
              <th className="number wide-only">Tokens</th>
              <th className="number wide-only">Cost</th>
              <th className="number used wide-only">Last used</th>
            </tr>
          </thead>
          <tbody>
            {sessions.map((row) => (
              <Row key={row.id} row={row} />
            ))}
          </tbody>
        </table>
      ) : isLoading ? (
        <Pending />
      ) : (
        <Empty title="No session matches">
          <button className="button" onClick={() => navigate("/")}>
            Clear the filters
          </button>
        </Empty>
      )}
      {matching > sessions.length && (
        <footer className="muted">
          {formatCount(sessions.length)} of {formatCount(matching)}.{" "}
          {sessions.length < MAX_SESSION_ROWS ? (
            <button className="button quiet" onClick={() => change({ rows: String(sessions.length * 4) })}>
              Show more
            </button>
          ) : (
            "Search to find the others."
          )}
        </footer>
      )}
    </Card>
  );
}

const Row = memo(
  function Row({ row }: { row: SessionRow }) {
    const { id, agent, name, title, cwd, on, state, queueDepth, usage, lastUsedAt, parent } = row;
    return (
      <tr>
        <td>
          <Link to={sessionPath(id)} className="row name" title={inertLine(cwd)}>
            <span className="clip">{sessionName(row)}</span>
            {parent && (
              <span className="row muted" title="Its last turn was delegated">
                <Icon name="branch" />
              </span>
            )}
          </Link>
          <div className="muted small clip">
            {inertLine(joined(name || title ? cwd.split("/").at(-1) : cwd, name && title))}
          </div>
        </td>
        <td className="wide-only">
          <div className="clip">{inertLine(agent)}</div>
          {on && <div className="muted small clip">{inertLine(on)}</div>}
        </td>
        <td>
          <Badge state={state} />
        </td>
        <td className="number">{queueDepth > 0 ? formatCount(queueDepth) : <span className="muted">–</span>}</td>
        <td className="number muted wide-only">{formatTokens(usage.tokens) ?? "–"}</td>
        <td className="number muted wide-only clip">{formatCost(usage.cost) ?? "–"}</td>
        <td className="number muted wide-only">
          <Ago at={lastUsedAt} />
        </td>
      </tr>
    );
  },
  (before, after) => JSON.stringify(before) === JSON.stringify(after),
);

function Filters({ counts, agents, homes }: Overview) {
  const [query, change] = useQuery();
  const search = useRef<HTMLInputElement>(null);
  useEffect(() => {
    const onKey = (event: KeyboardEvent) => {
      if (event.key !== "/" || (event.target as Element).matches("input, textarea, select")) return;
      event.preventDefault();
      search.current!.focus();
    };
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, []);
  return (
    <search className="row wrap filters">
      <input
        ref={search}
        type="search"
        className="field"
        aria-label="Search"
        aria-keyshortcuts="/"
        placeholder="Search"
        value={query.get("q") ?? ""}
        onChange={({ target }) => change({ q: target.value, rows: undefined })}
      />
      <Choice name="state" label="State" any="All open" values={Object.keys(counts).sort()} counts={counts} />
      <Choice name="agent" label="Agent" any="All agents" values={agents} />
      {homes.length > 0 && <Choice name="on" label="Host" any="All hosts" values={homes} />}
    </search>
  );
}

interface ChoiceProps {
  name: string;
  label: string;
  any: string;
  values: string[];
  counts?: Record<string, number>;
}

function Choice({ name, label, any, values, counts }: ChoiceProps) {
  const [query, change] = useQuery();
  const chosen = query.get(name) ?? "";
  return (
    <select
      className="field"
      aria-label={label}
      value={chosen}
      onChange={({ target }) => change({ [name]: target.value, rows: undefined })}
    >
      <option value="">{any}</option>
      {[...new Set([...values, chosen])].filter(Boolean).map((value) => (
        <option key={value} value={value}>
          {inertLine(value)}
          {counts && ` (${formatCount(counts[value] ?? 0)})`}
        </option>
      ))}
    </select>
  );
}
