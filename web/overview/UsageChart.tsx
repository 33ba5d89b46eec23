import { useState } from "react";
import type { Overview } from "../../model/dashboard/api.ts";
import { inertLine } from "../../model/inert.ts";
import type { UsageTotals } from "../../model/usage.ts";
import { useQuery } from "../router.tsx";
import { Card } from "../ui/Card.tsx";
import { formatCompact, formatMoney, tokenCount } from "../ui/format.ts";
import { Empty } from "../ui/states.tsx";

const DAY_MS = 86_400_000;
const SPANS = [14, 30, 90];
const COLOURS = 5;
const [TOP, HEIGHT] = [16, 96];

export const dayOf = (at: number): string => new Date(at).toISOString().slice(0, 10);
const dates = new Intl.DateTimeFormat("en", { month: "short", day: "numeric", timeZone: "UTC" });
const dateOf = (day: string) => dates.format(new Date(day));
const sum = (values: number[]) => values.reduce((a, b) => a + b, 0);

export function UsageChart({ usage }: Pick<Overview, "usage">) {
  const [query, change] = useQuery();
  const [pointed, point] = useState<number>();
  const all = usage.flatMap(({ agents }) => Object.values(agents));
  const currencies = [...new Set(all.flatMap(({ cost = {} }) => Object.keys(cost)))].sort();
  const currency = currencies.find((name) => name === query.get("cost"));
  const span = SPANS.find((days) => String(days) === query.get("days")) ?? SPANS[0]!;
  const days = Array.from({ length: span }, (_, index) => dayOf(Date.now() - (span - 1 - index) * DAY_MS));
  const series = seriesOf(usage, days, ({ tokens, cost }) => (currency ? (cost?.[currency] ?? 0) : tokenCount(tokens)));
  const format = (value: number) => (currency ? formatMoney(value, currency) : formatCompact(value));
  const totals = days.map((_, index) => sum(series.map(({ values }) => values[index]!)));
  const most = roundedUp(Math.max(...totals));
  const pointedDay = pointed === undefined ? undefined : days[pointed];
  const shown = (values: number[]) => format(pointedDay ? values[pointed!]! : sum(values));

  const tools = (
    <>
      <select
        className="field"
        aria-label="Measure"
        value={currency ?? ""}
        onChange={({ target }) => change({ cost: target.value })}
      >
        <option value="">Tokens</option>
        {currencies.map((name) => (
          <option key={name} value={name}>
            {currencies.length > 1 ? `Cost in ${inertLine(name)}` : "Cost"}
          </option>
        ))}
      </select>
      <select
        className="field"
        aria-label="Period"
        value={span}
        onChange={({ target }) => change({ days: target.value })}
      >
        {SPANS.map((days) => (
          <option key={days} value={days}>
            {days} days
          </option>
        ))}
      </select>
    </>
  );
  if (series.length === 0)
    return (
      <Card title="Usage" tools={usage.length > 0 && tools}>
        <Empty title="Nothing reported">Tokens and cost appear as turns end.</Empty>
      </Card>
    );
  const step = (by: number) => point(Math.min(span - 1, Math.max(0, (pointed ?? span) + by)));
  return (
    <Card title="Usage" tools={tools}>
      <div className="card-body stack tight chart">
        <p aria-live={pointedDay ? "polite" : "off"}>
          <strong>{shown(totals)}</strong>{" "}
          <span className="muted">{pointedDay ? `on ${dateOf(pointedDay)}` : `in ${span} days`}</span>
        </p>
        <svg
          role="img"
          aria-label={`${currency ? "Cost" : "Tokens"} by day. The arrow keys choose a day.`}
          tabIndex={0}
          height={TOP + HEIGHT + 18}
          onPointerLeave={() => point(undefined)}
          onBlur={() => point(undefined)}
          onKeyDown={({ key }) => (key === "ArrowLeft" ? step(-1) : key === "ArrowRight" && step(1))}
        >
          {[0, 0.5, 1].map((part) => (
            <line key={part} x2="100%" y1={TOP + HEIGHT * part + 0.5} y2={TOP + HEIGHT * part + 0.5} />
          ))}
          {days.map((day, index) => {
            const across = (inset: number) => ({
              x: `${(100 * (index + inset)) / span}%`,
              width: `${(100 * (1 - 2 * inset)) / span}%`,
            });
            let y = TOP + HEIGHT;
            return (
              <g key={day} opacity={pointedDay && pointedDay !== day ? 0.45 : 1} onPointerEnter={() => point(index)}>
                <rect {...across(0)} y={TOP} height={HEIGHT} fill="transparent" />
                {series.map(({ values }, colour) => {
                  const height = (HEIGHT * values[index]!) / most;
                  return (
                    height > 0 && (
                      <rect key={colour} {...across(0.14)} y={(y -= height)} height={height} data-series={colour} />
                    )
                  );
                })}
              </g>
            );
          })}
          <text y={TOP - 5}>{format(most)}</text>
          <text y={TOP + HEIGHT + 15}>{dateOf(days[0]!)}</text>
          <text y={TOP + HEIGHT + 15} x="100%" textAnchor="end">
            Today (UTC)
          </text>
        </svg>
        <ul className="plain-list small legend">
          {series.map(({ name, values }, colour) => (
            <li key={colour} className="row" data-series={colour}>
              <span className="clip grow">{inertLine(name)}</span>
              <span className="number muted">{shown(values)}</span>
            </li>
          ))}
        </ul>
      </div>
    </Card>
  );
}

/** One for each agent, the largest first. Those for which there is no colour are put together. */
function seriesOf(usage: Overview["usage"], days: string[], measure: (totals: UsageTotals) => number) {
  const byAgent = new Map<string, number[]>();
  for (const { day, agents } of usage.filter(({ day }) => days.includes(day))) {
    for (const [name, totals] of Object.entries(agents)) {
      if (!byAgent.has(name))
        byAgent.set(
          name,
          days.map(() => 0),
        );
      byAgent.get(name)![days.indexOf(day)] = Math.max(0, measure(totals));
    }
  }
  const series = [...byAgent]
    .map(([name, values]) => ({ name, values }))
    .filter(({ values }) => sum(values) > 0)
    .sort((a, b) => sum(b.values) - sum(a.values));
  if (series.length <= COLOURS) return series;
  const rest = series.splice(COLOURS - 1);
  return [
    ...series,
    { name: `${rest.length} others`, values: days.map((_, index) => sum(rest.map(({ values }) => values[index]!))) },
  ];
}

function roundedUp(value: number): number {
  const unit = 10 ** Math.floor(Math.log10(value)) / 2;
  return Math.ceil(value / unit) * unit;
}
