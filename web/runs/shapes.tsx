// What React Flow draws for a step and for a link.
import { type Edge, type EdgeProps, Handle, type Node, type NodeProps, Position } from "@xyflow/react";
import { memo } from "react";
import type { Status, StepState } from "../../model/dashboard/runs/history.ts";
import { inertLine } from "../../model/inert.ts";
import { changeQuery } from "../router.tsx";
import { toneOf } from "../ui/Badge.tsx";
import { counted, formatCount, joined } from "../ui/format.ts";
import { Icon, type IconName } from "../ui/Icon.tsx";
import type { PlacedLink, PlacedStep, Point } from "./layout.ts";

/** All that changes about a step with the position. */
export type Look = Partial<Pick<StepState, "status" | "tally" | "attempts" | "repeats">> & {
  items?: number;
  isSelected: boolean;
};
export type StepNode = Node<{ placed: PlacedStep; look: Look }, "step">;
export type LinkEdge = Edge<{ placed: PlacedLink; taken: number }, "link">;

const ICONS: Record<Status, IconName> = {
  running: "dot",
  waiting: "pause",
  ok: "check",
  failed: "cross",
  timed_out: "cross",
  interrupted: "cross",
  cancelled: "stop",
};

export const wordFor = (status?: string): string => status?.replace("_", " ") ?? "not reached";

export function StatusIcon({ status }: { status?: Status }) {
  return (
    <span className="status-icon" data-tone={toneOf(status ?? "")}>
      <Icon name={status ? ICONS[status] : "circle"} />
    </span>
  );
}

export const StepShape = memo(function StepShape({ data: { placed, look } }: NodeProps<StepNode>) {
  const { step, title } = placed;
  const { status, tally = {}, attempts = 0, repeats = 0, items, isSelected } = look;
  const counts = Object.entries(tally).sort();
  const instances = counts.reduce((sum, [, count]) => sum + count, 0);
  const about =
    instances > 1
      ? counts.map(([each, count]) => `${formatCount(count)} ${wordFor(each)}`).join(" · ")
      : joined(step.kind, step.agent, items !== undefined && counted(items, "item"));
  const rounds = attempts - repeats;
  return (
    <div
      className={step.branches ? "step fan-out" : "step"}
      data-step={step.id}
      data-status={status ?? "pending"}
      data-tone={toneOf(status ?? "")}
    >
      <Handle type="target" position={Position.Top} isConnectable={false} />
      <button
        aria-label={`${inertLine(step.id)}: ${wordFor(status)}`}
        aria-pressed={isSelected}
        title={`${title}\n${inertLine(about)}`}
        onClick={() => changeQuery({ step: isSelected ? undefined : step.id, attempt: undefined })}
      >
        <StatusIcon status={status} />
        <span className="words">
          <strong className="clip">{title}</strong>
          <span className="clip muted small">{inertLine(about)}</span>
        </span>
        {rounds > Math.max(instances, 1) && (
          <span className="count" title={`Ran ${rounds} times`}>
            ×{formatCount(rounds)}
          </span>
        )}
        {repeats > 0 && (
          <span className="count" data-tone="warn" title={`${counted(repeats, "attempt")} after a failure`}>
            ↻{formatCount(repeats)}
          </span>
        )}
      </button>
      {instances > 1 && (
        <span className="tally">
          {counts.map(([each, count]) => (
            <i key={each} data-tone={toneOf(each)} style={{ flexGrow: count }} />
          ))}
        </span>
      )}
      <Handle type="source" position={Position.Bottom} isConnectable={false} />
    </div>
  );
});

export const LinkShape = memo(function LinkShape({ data }: EdgeProps<LinkEdge>) {
  const { placed, taken } = data!;
  const { from, to, points, middle, label } = placed;
  const [before, tip] = points.slice(-2) as [Point, Point];
  const turn = from === to ? 75 : tip.y > before.y ? 0 : 180;
  const times = taken > 1 && `×${formatCount(taken)}`;
  return (
    <g className="link" data-link={`${from} → ${to}`} data-taken={taken}>
      <path d={from === to ? `M${at(points[0]!)}C${points.slice(1).map(at).join(" ")}` : curveThrough(points)} />
      <path className="tip" d="M0 0l-4-7h8z" transform={`translate(${at(tip)}) rotate(${turn})`} />
      {label && (
        <text x={middle.x} y={middle.y}>
          {label} {times}
        </text>
      )}
    </g>
  );
});

const at = ({ x, y }: Point) => `${x} ${y}`;

/** It is upright at each point. */
function curveThrough([first, ...rest]: Point[]): string {
  const curves = rest.map((point, index) => {
    const previous = rest[index - 1] ?? first!;
    const y = (previous.y + point.y) / 2;
    return `C${previous.x} ${y} ${point.x} ${y} ${at(point)}`;
  });
  return `M${at(first!)}${curves.join("")}`;
}
