import "@xyflow/react/dist/base.css";
import "./graph.css";
import { Background, ReactFlow, ReactFlowProvider, useReactFlow, useViewportStore } from "@xyflow/react";
import { useMemo, useRef } from "react";
import type { History, RunState } from "../../model/dashboard/runs/history.ts";
import { everyStep, MAX_DRAWN_STEPS } from "../../model/dashboard/runs/plan.ts";
import { formatCount } from "../ui/format.ts";
import { Empty } from "../ui/states.tsx";
import { MIN_ZOOM, useCamera } from "./camera.ts";
import { draw, type Drawing } from "./layout.ts";
import { type LinkEdge, LinkShape, type Look, type StepNode, StepShape } from "./shapes.tsx";

const [NODE_TYPES, EDGE_TYPES] = [{ step: StepShape }, { link: LinkShape }];
/** Up to this many, steps that are out of view stay in the page, where the keyboard can reach them. */
const ALWAYS_DRAWN_STEPS = 60;
/** Below this no word can be read, so steps are drawn as plain blocks of colour. */
const FAR_ZOOM = 0.3;

interface Props {
  history: History;
  state: RunState;
  selected?: string;
}

export function Graph(props: Props) {
  const { plan } = props.history;
  const drawing = useMemo(() => (everyStep(plan).length > MAX_DRAWN_STEPS ? undefined : draw(plan)), [plan]);
  if (!drawing)
    return (
      <Empty title="This flow is too large to draw">
        It has more than {formatCount(MAX_DRAWN_STEPS)} steps. The timeline and the list of attempts still work.
      </Empty>
    );
  if (drawing.steps.length === 0) return <Empty title="No step is known yet" />;
  return (
    <ReactFlowProvider>
      <Canvas {...props} drawing={drawing} />
    </ReactFlowProvider>
  );
}

function Canvas({ history, state, selected, drawing }: Props & { drawing: Drawing }) {
  const frame = useRef<HTMLElement>(null);
  const { zoomIn, zoomOut } = useReactFlow();
  const isFar = useViewportStore(({ transform }) => transform[2] < FAR_ZOOM);
  const moment = history.moments[state.position];
  const current =
    moment && "attemptId" in moment ? history.byId.get(moment.attemptId) : history.attempts[state.begun - 1];
  const camera = useCamera(frame, drawing, current?.step, selected);
  const nodes = useKept(
    drawing.steps,
    ({ step: { id } }): Look => {
      const { latest, ...counts } = state.steps.get(id) ?? {};
      return { ...counts, items: latest?.items, isSelected: id === selected };
    },
    (placed, look): StepNode => {
      const { x, y, width, height, step } = placed;
      const [size, zIndex] = [{ width, height }, step.branches ? 0 : 2];
      return { id: step.id, type: "step", position: { x, y }, ...size, measured: size, zIndex, data: { placed, look } };
    },
  );
  const edges = useKept(
    drawing.links,
    ({ key }) => state.links.get(key) ?? 0,
    (placed, taken): LinkEdge => {
      const { key, from, to } = placed;
      return { id: key, type: "link", source: from, target: to, zIndex: 1, data: { placed, taken } };
    },
  );
  return (
    <section className={isFar ? "graph far" : "graph"} aria-label="Graph" ref={frame}>
      <ReactFlow
        nodes={nodes}
        edges={edges}
        nodeTypes={NODE_TYPES}
        edgeTypes={EDGE_TYPES}
        onInit={camera.open}
        minZoom={MIN_ZOOM}
        maxZoom={1.5}
        zIndexMode="manual"
        onlyRenderVisibleElements={nodes.length > ALWAYS_DRAWN_STEPS}
        nodesDraggable={false}
        nodesConnectable={false}
        nodesFocusable={false}
        edgesFocusable={false}
        elementsSelectable={false}
        zoomOnDoubleClick={false}
        panActivationKeyCode={null}
        selectionKeyCode={null}
        deleteKeyCode={null}
        panOnScroll
        disableKeyboardA11y
        onFocus={({ target }) => target.matches(":focus-visible") && camera.reveal(stepAround(target))}
      >
        {!isFar && <Background gap={20} />}
      </ReactFlow>
      <div className="zoom row">
        <button className="button" aria-label="Zoom out" onClick={() => zoomOut()}>
          −
        </button>
        <button className="button" aria-label="Zoom in" onClick={() => zoomIn()}>
          +
        </button>
        <button className="button" onClick={camera.fit}>
          Fit
        </button>
      </div>
    </section>
  );
}

const stepAround = (element: Element) => element.closest<HTMLElement>("[data-step]")?.dataset.step;

/** Makes a shape anew only when its look has changed, since React Flow redraws whatever is a new object. */
function useKept<Placed extends object, Look, Shape>(
  all: Placed[],
  lookOf: (placed: Placed) => Look,
  make: (placed: Placed, look: Look) => Shape,
): Shape[] {
  const kept = useMemo(() => new Map<Placed, { stamp: string; shape: Shape }>(), [all]);
  return all.map((placed) => {
    const look = lookOf(placed);
    const stamp = JSON.stringify(look);
    if (kept.get(placed)?.stamp !== stamp) kept.set(placed, { stamp, shape: make(placed, look) });
    return kept.get(placed)!.shape;
  });
}
