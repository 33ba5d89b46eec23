// The folds behind a replay, against random runs whose state is noted as they are played.
import fc from "fast-check";
import { expect, test } from "vitest";
import { logFold } from "../../model/dashboard/runs/from-log.ts";
import { TraceFold } from "../../model/dashboard/runs/from-trace.ts";
import { History } from "../../model/dashboard/runs/history.ts";
import { everyStep, linkKey, NO_PLAN, planOf } from "../../model/dashboard/runs/plan.ts";
import { Recording } from "../../model/dashboard/runs/recording.ts";
import { snapshotOf, Trace } from "../../model/flow/bundle.ts";
import { storedJson } from "../../model/flow/events.ts";
import { nodeIdOf } from "../../model/flow/graph.ts";
import { Run } from "../../model/flow/run.ts";
import { draw } from "../../web/runs/layout.ts";

const NAMES = ["a", "b.c", "d[0]", "constructor"];
const dice = fc.infiniteStream(fc.noBias(fc.nat())).map((stream) => (sides) => stream.next().value % sides);
const always = (holds) => fc.assert(fc.property(dice, holds), { seed: 9, numRuns: 40, endOnFailure: true });

function randomGraph(roll, depth = 0) {
  const names = depth > 0 && roll(2) ? [""] : NAMES.slice(0, 1 + roll(depth ? 2 : 4));
  const inner = () => randomGraph(roll, depth + 1);
  const node = () => {
    const kind = ["compute", "checkpoint", "parallel", "map"][depth < 2 ? roll(4) : 0];
    const branches = kind === "map" ? { each: inner() } : kind === "parallel" ? { x: inner(), y: inner() } : undefined;
    return { kind: kind === "checkpoint" && depth ? "compute" : kind, calls: [], branches };
  };
  const edges = names.flatMap((from) => names.filter(() => roll(2)).map((to) => ({ from, to, when: "if" })));
  return { startAt: names[0], nodes: Object.fromEntries(names.map((name) => [name, node()])), edges };
}

/** Plays a run. `truths` has, for each moment, what a page should show then. */
function play(roll) {
  const version = { graph: randomGraph(roll), digest: "" };
  const [events, truths, shown, tries] = [[], [], new Map(), new Map()];
  const [links, repeats] = [{}, {}];
  let status = "running";
  function emit(event) {
    events.push({ ...event, at: 1000 + events.length });
    if (event.type === "step.spread") return;
    const tallies = {};
    for (const [step, own] of shown.values()) (tallies[step] ??= {})[own] = (tallies[step][own] ?? 0) + 1;
    truths.push({ status, tallies, links: { ...links }, repeats: { ...repeats } });
  }
  const count = (counts, key) => (counts[key] = (Object.hasOwn(counts, key) ? counts[key] : 0) + 1);
  const stop = (ending) => ((status = ending.status), emit({ type: "flow.ended", leg: "l", ...ending }));
  const resume = () => ((status = "running"), emit({ type: "flow.resumed", leg: "l", version }));

  function* walk(graph, scope, prefix, planPrefix) {
    for (let [name, visit] = [graph.startAt, 1]; ; visit++) {
      const [node, nodeId, step] = [graph.nodes[name], nodeIdOf(prefix, name), `/${nodeIdOf(planPrefix, name)}`];
      for (const id of shown.keys()) if (id.startsWith(`${nodeId}[`) && node.branches) shown.delete(id);
      const failures = roll(4) ? 0 : 1 + roll(2);
      for (let round = 0; round <= failures; round++) {
        const attemptId = `${nodeId}#${tries.set(nodeId, (tries.get(nodeId) ?? 0) + 1).get(nodeId)}`;
        if (round > 0) count(repeats, step);
        shown.set(nodeId, [step, "running"]);
        emit({ type: "step.started", attemptId, nodeId, nodeType: node.kind, scope, name, visit });
        yield;
        if (node.branches && round === 0) {
          const named = node.kind === "parallel";
          const items = named ? ["x", "y"] : [0, 1, 2].slice(0, roll(4));
          emit({ type: "step.spread", attemptId, items: storedJson(items), named });
          const going = items.map((item, index) =>
            walk(
              node.branches[named ? item : "each"],
              `${scope}${visit}.${index}/`,
              `${nodeId}[${item}]`,
              `${step.slice(1)}[${named ? item : "*"}]`,
            ),
          );
          for (; going.length > 0; yield) {
            const index = roll(going.length);
            if (going[index].next().done) going.splice(index, 1);
          }
        }
        const outcome = round === failures ? "ok" : ["failed", "timed_out"][roll(2)];
        shown.set(nodeId, [step, outcome]);
        emit({ type: "step.ended", attemptId, nodeId, ending: { outcome } });
        yield;
        if (scope === "" && outcome !== "ok" && roll(2)) {
          stop({ status: outcome, error: { message: "no" } });
          resume();
        }
      }
      if (node.kind === "checkpoint") {
        shown.set(nodeId, [step, "waiting"]);
        stop({ status: "waiting", waitingOn: { scope, nodeId, summary: "" } });
        shown.set(nodeId, [step, "ok"]);
        resume();
      }
      const onward = graph.edges.filter(({ from }) => from === name);
      if (onward.length === 0 || visit >= (scope ? 2 : 5)) return;
      name = onward[roll(onward.length)].to;
      count(links, linkKey(step.slice(1), nodeIdOf(planPrefix, name)));
    }
  }
  emit({ type: "flow.started", leg: "l", version, spec: { runId: "r", flowName: "f", input: storedJson({}) } });
  Array.from(walk(version.graph, "", "", ""));
  stop({ status: "completed" });

  const [run, recording] = [new Run(), new Recording()];
  const fold = logFold(recording);
  for (const event of events) {
    run.apply(event);
    fold(event, run);
  }
  const trace = new Trace("r", () => ({ path: "artifacts/a" }));
  const lines = JSON.parse(JSON.stringify(events.flatMap((event) => trace.linesOf(event))));
  return { recording, truths, lines, snapshot: JSON.parse(JSON.stringify(snapshotOf(run))) };
}

function seenAt(history, position) {
  const { status, steps, links } = history.stateAt(position);
  const by = (pick) =>
    Object.fromEntries([...steps].flatMap(([id, step]) => (pick(step) ? [[`/${id}`, pick(step)]] : [])));
  return {
    status,
    tallies: by((step) => step.status && step.tally),
    links: Object.fromEntries(links),
    repeats: by((step) => step.repeats),
  };
}

function historyOf(plan, moments) {
  const history = new History(plan);
  for (const moment of moments) history.add(moment);
  return history;
}

function foldLines(lines) {
  const recording = new Recording();
  const fold = new TraceFold(recording, async () => "");
  for (const line of lines) fold.addLine(line);
  return recording;
}

test("each position shows the run as it stood then, both live and looking back", () =>
  always((roll) => {
    const { recording, truths } = play(roll);
    const history = new History(recording.plan);
    const live = recording.moments.map((moment, position) => (history.add(moment), seenAt(history, position)));
    expect(live).toEqual(truths);
    expect(truths.map((_, position) => seenAt(history, position))).toEqual(truths);
    expect(history.plan).toBe(recording.plan);
  }));

test("a run's directory gives the moments and the plan that its log gives", () =>
  always((roll) => {
    const { recording, lines, snapshot } = play(roll);
    // A trace says neither how many items a map has, nor when a wait began.
    const common = ({ items: _items, at, ...moment }) => (moment.status === "waiting" ? moment : { at, ...moment });
    expect(foldLines(lines).moments.map(common)).toEqual(recording.moments.map(common));
    expect(planOf(snapshot)).toEqual(recording.plan);
  }));

test("the drawing has every step once, within its bounds, and no two plain steps overlap", () =>
  always((roll) => {
    const plan = planOf(randomGraph(roll));
    const { steps, links, width, height } = draw(plan);
    expect(steps.map(({ step }) => step.id)).toEqual(everyStep(plan).map(({ id }) => id));
    expect(steps.filter((box) => !(box.x >= 0 && box.x + box.width <= width && box.y + box.height <= height))).toEqual(
      [],
    );
    expect(links.flatMap(({ points }) => points).filter(({ x, y }) => !Number.isFinite(x + y))).toEqual([]);
    const plain = steps.filter(({ step }) => !step.branches);
    const overlap = (a, b) => a !== b && Math.abs(a.x - b.x) < a.width && Math.abs(a.y - b.y) < a.height;
    expect(plain.filter((a) => plain.some((b) => overlap(a, b)))).toEqual([]);
  }));

test("damage anywhere in a trace or a graph leaves a run in which every attempt has a step to draw", () => {
  const junk = fc.sample(fc.jsonValue({ maxDepth: 2 }), { seed: 9, numRuns: 50 });
  always((roll) => {
    const damaged = (value) => {
      if (roll(25) === 0) return junk[roll(junk.length)];
      if (Array.isArray(value)) return value.map(damaged);
      if (typeof value !== "object" || !value) return value;
      return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, damaged(inner)]));
    };
    const { lines, snapshot } = play(roll);
    const { moments } = foldLines(lines.map(damaged));
    const history = historyOf(planOf(damaged(snapshot)), moments);
    const drawn = new Set(draw(history.plan).steps.map(({ step }) => step.id));
    expect([...history.stateAt(moments.length - 1).steps.keys()].filter((id) => !drawn.has(id))).toEqual([]);
  });
});

const attempt = (nodeId, number, outcome) => [
  { type: "started", attemptId: `${nodeId}#${number}`, nodeId },
  { type: "ended", attemptId: `${nodeId}#${number}`, outcome },
];

test("a step that a switch sends back to itself after a failure has looped, and was not retried", () => {
  const edges = [{ from: "a", switch: { on: "$result.outcome", cases: { failed: "a", timed_out: "a" } } }];
  const plan = planOf({ nodes: { a: {} }, edges });
  expect(plan.links).toMatchObject([{ label: "failed, timed_out" }]);
  const history = historyOf(plan, [...attempt("a", 1, "failed"), ...attempt("a", 2, "ok")]);
  expect(seenAt(history, 3)).toMatchObject({ links: { [linkKey("a", "a")]: 1 } });
  expect(history.attempts[1].isRepeat).toBe(false);
});

test("in a long flow whose steps can all fail to the last, most of those links go around it in one lane", () => {
  const names = Array.from({ length: 100 }, (_, index) => `s${index}`);
  const edges = names.slice(1).flatMap((to, index) => [to, "s99"].map((to) => ({ from: names[index], to })));
  const { steps, links, width } = draw(planOf({ nodes: Object.fromEntries(names.map((name) => [name, {}])), edges }));
  const tops = steps.map(({ y }) => y);
  expect(tops).toEqual([...new Set(tops)].toSorted((a, b) => a - b));
  const lane = Math.max(...links.map(({ middle }) => middle.x));
  expect(links.filter(({ middle }) => middle.x === lane).length).toBeGreaterThan(50);
  expect([links.length, lane < width]).toEqual([197, true]);
});

test("without a graph, the path that the run took is drawn", () => {
  const { plan } = historyOf(NO_PLAN, [...attempt("a", 1, "ok"), ...attempt("b", 1, "ok"), ...attempt("a", 2, "ok")]);
  expect(plan.links).toEqual([
    { from: "a", to: "b" },
    { from: "b", to: "a" },
  ]);
});
