import type { ReactNode } from "react";
import type { SessionView } from "../../model/dashboard/api.ts";
import { inertLine } from "../../model/inert.ts";
import { Ago } from "../ui/Ago.tsx";
import { formatCompact, formatCost, formatCount, formatTokens } from "../ui/format.ts";
import { Meter } from "../ui/Meter.tsx";
import { SessionLink } from "../ui/SessionLink.tsx";

export function Details({
  id,
  agent,
  model,
  mode,
  on,
  cwd,
  parent,
  lastUsedAt,
  usage,
  context,
  commands,
}: SessionView) {
  return (
    <div className="rows">
      <Facts
        title="Session"
        facts={{
          Agent: agent,
          Model: model,
          Mode: mode,
          Host: on,
          Directory: cwd,
          Parent: parent && <SessionLink id={parent} />,
          "Last used": <Ago at={lastUsedAt} />,
          Id: <code>{id}</code>,
        }}
      />
      <Facts
        title="Usage"
        facts={{
          Turns: formatCount(usage.turns),
          Tokens: formatTokens(usage.tokens),
          Cost: formatCost(usage.cost),
          Context: context && (
            <div className="stack tight">
              {formatCompact(context.used)} of {formatCompact(context.size)}
              <Meter label="Context in use" value={context.used} max={context.size} />
            </div>
          ),
        }}
      />
      {commands.length > 0 && (
        <section className="stack tight">
          <h2>Commands</h2>
          {commands.map(({ name, description }, index) => (
            <p key={index}>
              <code>/{inertLine(String(name))}</code>{" "}
              <span className="muted">{inertLine(String(description ?? ""))}</span>
            </p>
          ))}
        </section>
      )}
    </div>
  );
}

function Facts({ title, facts }: { title: string; facts: Record<string, ReactNode> }) {
  return (
    <section className="stack tight">
      <h2>{title}</h2>
      <dl className="facts">
        {Object.entries(facts).flatMap(([name, value]) =>
          value
            ? [
                <dt key={name}>{name}</dt>,
                <dd key={`${name} is`}>{typeof value === "string" ? inertLine(value) : value}</dd>,
              ]
            : [],
        )}
      </dl>
    </section>
  );
}
