import fc from "fast-check";
import { expect, test } from "vitest";
import { storedJson } from "../../../model/flow/events.ts";
import { nodeIdOf } from "../../../model/flow/graph.ts";
import { Run } from "../../../model/flow/run.ts";
import { SEED } from "./support.ts";

const ok = (output) => ({ outcome: "ok", output: storedJson(output) });
const FAILED = { outcome: "failed", error: { message: "no" } };
const WAITING = { status: "waiting", waitingOn: { scope: "", nodeId: "ask", summary: "Sure?" } };

/** A run that has started, and the means to write its log. Each event takes a second. */
function started() {
  const [run, log] = [new Run(), []];
  function add(type, fields = {}) {
    log.push({ type, at: (log.length + 1) * 1000, ...fields });
    run.apply(structuredClone(log.at(-1)));
  }
  function begin(name, { scope = run.root, visit = 1 } = {}) {
    const nodeId = nodeIdOf(scope.prefix, name);
    const attemptId = run.nextAttemptId(nodeId);
    add("step.started", { attemptId, nodeId, nodeType: "acp", scope: scope.key, name, visit, statusDetail: name });
    return (type, fields) => add(type, { attemptId, ...fields });
  }
  const step = (name, ending, where?) => begin(name, where)("step.ended", { ending });
  add("flow.started", { leg: "first", version: {}, spec: { runId: "id", flowName: "f", input: storedJson({ a: 1 }) } });
  return { run, log, add, begin, step };
}

const ending = fc.oneof(fc.nat().map(ok), fc.constantFrom(ok(undefined), FAILED, { outcome: "interrupted" }));
const steps = fc.array(fc.record({ name: fc.constantFrom("a", "b", "c"), ending }));

test("every attempt is listed under its own id; results hold the latest, and outputs the latest good one", () => {
  fc.assert(
    fc.property(steps, (steps) => {
      const { run, step } = started();
      const [counts, listed, results, outputs] = [{ a: 0, b: 0, c: 0 }, [], {}, {}];
      for (const [visit, { name, ending }] of steps.entries()) {
        step(name, ending, { visit });
        listed.push({ attemptId: `${name}#${++counts[name]}`, outcome: ending.outcome });
        results[name] = { ...listed.at(-1), durationMs: 1000 };
        if (ending.outcome === "ok") outputs[name] = ending.output.json && Number(ending.output.json);
      }
      expect(run.state).toMatchObject({ status: "running", input: { a: 1 }, steps: listed, results });
      expect([run.state.outputs, run.state.currentNode, run.open.size]).toEqual([outputs, undefined, 0]);
    }),
    SEED,
  );
});

test("a successor that replays the log has the same run, whatever claims and refusals lie between", () => {
  fc.assert(
    fc.property(steps, (steps) => {
      const { run, log, begin, step } = started();
      for (const { name, ending } of steps) step(name, ending);
      begin("open")("step.acting");
      const successor = new Run();
      for (const event of log)
        for (const each of [{ type: "flow.claimed", at: 9e9 }, event, { type: "flow.refused", leg: "x", at: 9e9 }])
          successor.apply(each);
      expect([successor.state, successor.root, [...successor.pastLegs]]).toEqual([run.state, run.root, ["x"]]);
      expect([successor.state.currentAttemptId, successor.root.open.acting.type]).toEqual(["open#1", "step.acting"]);
    }),
    SEED,
  );
});

test("failures count within one visit and one leg, so a resume gives new attempts", () => {
  const { run, add, step } = started();
  step("a", FAILED);
  step("a", FAILED);
  expect([run.failuresAt(run.root, 1), run.failuresAt(run.root, 2)]).toEqual([2, 0]);
  add("flow.ended", { leg: "first", status: "failed", error: FAILED.error });
  expect(run.state).toMatchObject({ status: "failed", error: "no", finishedAt: "1970-01-01T00:00:06.000Z" });
  add("flow.resumed", { leg: "second" });
  expect(run.state).toMatchObject({ status: "running", error: undefined, finishedAt: undefined });
  expect([run.failuresAt(run.root, 1), run.leg, run.nextAttemptId("a")]).toEqual([
    0,
    { id: "second", count: 2 },
    "a#3",
  ]);
});

test.each([
  ["its answer", storedJson(false), [], false],
  ["its own output, given no answer", undefined, [], "asked"],
  ["its answer, even after a cancel", storedJson("yes"), [{ status: "cancelled" }], "yes"],
])("a checkpoint that is resumed holds %s", (_, answer, endings, output) => {
  const { run, add, step } = started();
  step("ask", ok("asked"));
  add("flow.ended", { leg: "first", ...WAITING });
  expect(run.state).toMatchObject({ waitingOn: "ask", statusDetail: "Sure?", finishedAt: undefined });
  for (const ending of endings) add("flow.ended", { leg: "cancel", ...ending });
  add("flow.resumed", { leg: "second", answer });
  expect(run.state).toMatchObject({ waitingOn: undefined, outputs: { ask: output }, results: { ask: { output } } });
  expect(run.root.last.isAnswered).toBe(true);
});

test("a map's branches keep their outputs apart, in whatever order they end", () => {
  fc.assert(
    fc.property(fc.shuffledSubarray([0, 1, 2, 3], { minLength: 4 }), (order) => {
      const { run, begin, step } = started();
      begin("fix")("step.spread", { items: storedJson([..."wxyz"]), named: false });
      const { branches } = run.root.spread;
      const open = branches.map((scope) => begin("test", { scope }));
      for (const index of order) open[index]("step.ended", { ending: ok(branches[index].each.item) });
      expect(run.state.steps.map(({ attemptId }) => attemptId)).toEqual(order.map((index) => `fix[${index}].test#1`));
      expect(branches.map(({ outputs }) => outputs.test).join("")).toBe("wxyz");
      step("more", FAILED, { scope: branches[0] });
      expect([run.state.outputs, run.state.results, run.state.currentNode]).toEqual([{}, {}, "fix"]);
    }),
    SEED,
  );
});

test("a fan-out that is tried again keeps what its branches finished, and gives the failed ones new attempts", () => {
  const { run, begin, step } = started();
  const fan = begin("both");
  fan("step.spread", { items: storedJson(["good", "bad"]), named: true });
  const [good, bad] = run.root.spread.branches;
  step("", ok(1), { scope: good });
  step("", FAILED, { scope: bad });
  fan("step.ended", { ending: FAILED });
  expect(run.failuresAt(bad, 1)).toBe(1);
  begin("both");
  expect([run.failuresAt(bad, 1), run.failuresAt(run.root, 1)]).toEqual([0, 1]);
  expect(run.root.spread.branches[0].last.result).toMatchObject({ nodeId: "both[good]", output: 1 });
});

test("a step shows its first prompt and last reply, and usage counts every turn, of failed steps too", () => {
  const turns = fc.array(fc.integer({ min: 1, max: 1000 }), { minLength: 1, maxLength: 3 });
  const usageOf = (turns) => ({ turns: turns.length, tokens: { totalTokens: turns.reduce((a, b) => a + b) } });
  const asked = fc.array(fc.record({ turns, ending, isolated: fc.boolean() }), { minLength: 1, maxLength: 4 });
  fc.assert(
    fc.property(asked, (steps) => {
      const { run, begin } = started();
      for (const [index, { turns, ending, isolated }] of steps.entries()) {
        const [add, key] = [begin("ask"), `session${index}`];
        for (const [turn, tokens] of turns.entries()) {
          add("step.prompted", { binding: { key, bundleId: key }, isolated, prompt: `prompt ${turn}` });
          add("step.replied", { text: ` reply ${turn}\n`, usage: usageOf([tokens]) });
        }
        add("step.ended", { ending });
        const expected = { promptText: "prompt 0", rawText: `reply ${turns.length - 1}`, usage: usageOf(turns) };
        expect(run.state.steps.at(-1)).toMatchObject(expected);
        expect([run.bindings.has(key), key in run.state.sessionBindings]).toEqual([true, !isolated]);
      }
      expect(run.state.usage).toEqual(usageOf(steps.flatMap(({ turns }) => turns)));
    }),
    SEED,
  );
});
