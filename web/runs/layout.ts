// Where a plan's steps and links go. It depends on the plan alone, so nothing moves while a run goes or is replayed.
import { Graph, layout } from "@dagrejs/dagre";
import { type Link, linkKey, type Plan, type PlanStep } from "../../model/dashboard/runs/plan.ts";
import { clipped, inertLine } from "../../model/inert.ts";
import { detoursOf } from "./detours.ts";

export interface Point {
  x: number;
  y: number;
}
interface Size {
  width: number;
  height: number;
}
export type Box = Point & Size;

export interface PlacedStep extends Box {
  step: PlanStep;
  title: string;
}
export interface PlacedLink extends Link {
  key: string;
  points: Point[];
  /** The middle of its label. */
  middle: Point;
}
export interface Drawing extends Size {
  /** A `parallel` or `map` comes before the steps inside it. */
  steps: PlacedStep[];
  links: PlacedLink[];
}

export const STEP = { width: 184, height: 52 };
const [PADDING, GAP, HEADING] = [14, 14, 52];
const BRANCHES_IN_A_ROW = 6;
const ROW_GAP = 34;
const LOOP_WIDTH = 26;
const LABEL = { chars: 24, charWidth: 6.5, height: 16 };
/** How near its corners a link may meet a step. */
const CORNER = 32;

/** `branch` names the graph, if it is one of a fan-out's. */
export function draw({ steps, links }: Plan, branch?: string): Drawing {
  if (steps.length === 0) return { ...STEP, steps: [], links: [] };
  const labelled = links.map((link) => ({ ...link, label: link.label && clipped(inertLine(link.label), LABEL.chars) }));
  const widthOf = ({ label = "" }: Link) => label.length * LABEL.charWidth;
  const loops = new Map(labelled.filter(({ from, to }) => from === to).map((link) => [link.from, link]));
  const detours = detoursOf({ steps, links: labelled });
  const insides = steps.map(drawInside);
  // Dagre keeps its nodes in plain objects, where not every name is safe.
  const keys = new Map(steps.map(({ id }, index) => [id, `n${index}`]));
  const graph = new Graph().setGraph({ ranksep: ROW_GAP, nodesep: 28, edgesep: 18, ranker: "tight-tree" });
  steps.forEach(({ id }, index) => {
    const { width, height } = insides[index]!;
    const beside = loops.has(id) ? LOOP_WIDTH + widthOf(loops.get(id)!) + PADDING : 0;
    graph.setNode(keys.get(id)!, { width: width + 2 * beside, height });
  });
  for (const link of labelled) {
    const room = link.label ? { width: widthOf(link), height: LABEL.height, labelpos: "c" } : {};
    if (link.from !== link.to && !detours.has(link)) graph.setEdge(keys.get(link.from)!, keys.get(link.to)!, room);
  }
  layout(graph);

  const drawing: Drawing = { width: graph.graph().width, height: graph.graph().height, steps: [], links: [] };
  const boxes = new Map<string, Box>();
  steps.forEach((step, index) => {
    const [{ x, y }, { width, height }] = [graph.node(keys.get(step.id)!), insides[index]!];
    const box = { x: x - width / 2, y: y - height / 2, width, height };
    boxes.set(step.id, box);
    drawing.steps.push({ ...box, step, title: inertLine([branch, step.name].filter(Boolean).join(" › ") || "each") });
    include(drawing, insides[index]!, box);
  });
  const lane = drawing.width + LOOP_WIDTH;
  for (const link of labelled) {
    const [from, to] = [boxes.get(link.from)!, boxes.get(link.to)!];
    const isDetour = detours.has(link);
    const way = isDetour ? wayAround(from, to, lane) : graph.edge(keys.get(link.from)!, keys.get(link.to)!);
    const route = from === to ? loopBeside(from, widthOf(link)) : routeBetween(from, to, way);
    if (isDetour) drawing.width = Math.max(drawing.width, lane + widthOf(link) / 2 + PADDING);
    drawing.links.push({ ...link, key: linkKey(link.from, link.to), ...route });
  }
  return drawing;
}

/** A fan-out's branches stand side by side under its heading. A map's one graph stands for all its items. */
function drawInside({ kind, branches = [] }: PlanStep): Drawing {
  const inside: Drawing = { ...STEP, steps: [], links: [] };
  let [x, y] = [PADDING, HEADING];
  branches.forEach(({ name, plan }, index) => {
    const drawing = draw(plan, kind === "map" ? undefined : name);
    if (index > 0 && index % BRANCHES_IN_A_ROW === 0) [x, y] = [PADDING, inside.height - PADDING + GAP];
    include(inside, drawing, { x, y });
    inside.width = Math.max(inside.width, x + drawing.width + PADDING);
    inside.height = Math.max(inside.height, y + drawing.height + PADDING);
    x += drawing.width + GAP;
  });
  return inside;
}

function include(whole: Drawing, part: Drawing, offset: Point): void {
  const moved = <T extends Point>(point: T): T => ({ ...point, x: point.x + offset.x, y: point.y + offset.y });
  whole.steps.push(...part.steps.map(moved));
  whole.links.push(
    ...part.links.map((link) => ({ ...link, points: link.points.map(moved), middle: moved(link.middle) })),
  );
}

/** Dagre aims at a step's centre. A link reads better if it meets the step square on. */
function routeBetween(from: Box, to: Box, edge: { points: Point[] } & Partial<Point>) {
  const between = edge.points.slice(1, -1);
  const meet = (box: Box, { x, y }: Point) => ({
    x: Math.min(Math.max(x, box.x + CORNER), box.x + box.width - CORNER),
    y: y > box.y ? box.y + box.height : box.y,
  });
  const { x, y } = edge.x === undefined ? between[between.length >> 1]! : (edge as Point);
  return { points: [meet(from, between[0]!), ...between, meet(to, between.at(-1)!)], middle: { x, y } };
}

/** Through the gaps beside the two steps' rows, and along `lane`. */
function wayAround(from: Box, to: Box, lane: number) {
  const beside = (box: Box, other: Box) => ({
    x: lane,
    y: other.y > box.y ? box.y + box.height + ROW_GAP : box.y - ROW_GAP,
  });
  return { ...beside(from, to), points: [from, beside(from, to), beside(to, from), to] };
}

function loopBeside({ x, y, width }: Box, labelWidth: number) {
  const [side, level] = [x + width, y + STEP.height / 2];
  const corners = [
    [0, 14],
    [LOOP_WIDTH, 22],
    [LOOP_WIDTH, -22],
    [0, -14],
  ] as const;
  return {
    points: corners.map(([right, down]) => ({ x: side + right, y: level + down })),
    middle: { x: side + LOOP_WIDTH + labelWidth / 2, y: level },
  };
}
