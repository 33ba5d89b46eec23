import fc from "fast-check";
import { expect, test } from "vitest";
import { problemsOf } from "../../../model/flow/check.ts";
import { COMPUTE, decisionNode, graphOf, SEED, switchEdge } from "./support.ts";

const NAMES = ["a", "b", "c", "d", "e"];
const name = fc.constantFrom(...NAMES);
const edges = fc.array(fc.record({ from: name, to: name, when: fc.constant("condition") }), { maxLength: 8 });
const kindsIn = (graph) => problemsOf(graph).map(({ kind, fatal }) => (fatal ? `${kind}!` : kind));

test("exactly the nodes that no path reaches are reported, and they do not stop a run", () => {
  fc.assert(
    fc.property(edges, (edges) => {
      const reaches = (name, hops) =>
        name === "a" || (hops > 0 && edges.some(({ from, to }) => to === name && reaches(from, hops - 1)));
      expect(problemsOf(graphOf(NAMES, edges))).toEqual(
        NAMES.filter((name) => !reaches(name, NAMES.length)).map((name) => ({
          fatal: false,
          kind: "unreachable",
          message: `No edge leads to node ${name}`,
        })),
      );
    }),
    SEED,
  );
});

test("a name that is no node is fatal wherever it stands, even one that every object inherits", () => {
  fc.assert(
    fc.property(edges, fc.constantFrom("nowhere", "constructor", "__proto__"), (edges, stray) => {
      const adding = (edge) => graphOf([...NAMES, "last"], [...edges, edge]);
      for (const graph of [
        { ...graphOf(NAMES, edges), startAt: stray },
        adding({ from: stray, to: "a" }),
        adding({ from: "last", to: stray }),
        adding(switchEdge("last", "$.x", { one: "a", two: stray })),
      ])
        expect(problemsOf(graph).filter(({ fatal }) => fatal)).toMatchObject([
          { kind: "unknown_node", message: expect.stringContaining(stray) },
        ]);
    }),
    SEED,
  );
});

test("a decision's edges are compared with its choices, in both spellings", () => {
  const some = fc.subarray(["w", "x", "y", "z"], { minLength: 1 });
  fc.assert(
    fc.property(some, some, (choices, handled) => {
      const cases = Object.fromEntries(handled.map((choice) => [choice, "b"]));
      const expected = [
        ...choices.filter((choice) => !handled.includes(choice)).map((choice) => ["missing_case", choice]),
        ...handled.filter((choice) => !choices.includes(choice)).map((choice) => ["unknown_case", choice]),
      ];
      for (const edges of [
        [switchEdge("a", "$.route", cases)],
        [switchEdge("a", "$output.route", cases)],
        handled.map((choice) => ({ from: "a", to: "b", when: "condition", chosen: [choice] })),
      ]) {
        const problems = problemsOf(graphOf({ a: decisionNode(choices), b: COMPUTE }, edges));
        expect(problems.map(({ kind, message }) => [kind, message.split('"')[1]])).toEqual(expected);
      }
    }),
    SEED,
  );
});

const [ALWAYS, SOMETIMES] = [{}, { when: "condition" }].map((more) => ({ from: "a", to: "a", ...more }));

test.each([
  ["a last edge with no condition", [SOMETIMES, ALWAYS], []],
  ["a condition whose labels are not known", [SOMETIMES], []],
  ["a switch on another field", [switchEdge("a", "$.reason", { x: "a" })], []],
  ["an edge after one with no condition", [ALWAYS, SOMETIMES], ["bad_edge!"]],
  ["a switch beside another edge", [SOMETIMES, switchEdge("a", "$.x", {})], ["bad_edge!"]],
  ["a switch on no path", [switchEdge("a", "route", {})], ["bad_edge!"]],
  ["a switch on the outcome that forgets success", [switchEdge("a", "$result.outcome", {})], ["missing_case"]],
])("after a decision, %s is judged rightly", (_, edges, kinds) => {
  expect(kindsIn(graphOf({ a: decisionNode(["l", "r"]) }, edges))).toEqual(kinds);
});

test("a problem in a branch says where it is, and guesses only among that branch's nodes", () => {
  const fan = (branches) => ({ ...COMPUTE, kind: "parallel", branches });
  const inner = graphOf(["test"], [switchEdge("test", "$.x", { near: "tset", outside: "outer" })]);
  const problems = problemsOf(graphOf({ outer: fan({ left: graphOf({ middle: fan({ right: inner }) }) }) }));
  expect(problems.map(({ message }) => message.split(": ")[1])).toEqual([
    "tset. Did you mean test? (in outer[left].middle[right])",
    "outer (in outer[left].middle[right])",
  ]);
});
