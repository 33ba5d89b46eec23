import fc from "fast-check";
import { expect, test } from "vitest";
import { handlesFailure, nextNode } from "../../../model/flow/route.ts";
import { decisionNode, graphOf, SEED, switchEdge } from "./support.ts";

const switching = (on, cases, result, nodes = ["a"]) =>
  nextNode(graphOf(nodes, [switchEdge("a", on, cases)]), "a", { nodeId: "a", outcome: "ok", ...result });

test("the first edge that holds is taken, no later condition is run, and none is an end", async () => {
  await fc.assert(
    fc.asyncProperty(fc.array(fc.boolean(), { maxLength: 4 }), fc.boolean(), async (answers, hasDefault) => {
      const conditional = answers.map((_, index) => ({ from: "a", to: `to${index}`, when: String(index) }));
      const edges = [{ from: "b", to: "a" }, ...conditional, ...(hasDefault ? [{ from: "a", to: "default" }] : [])];
      const asked = [];
      const next = await nextNode(graphOf(["a", "b"], edges), "a", {}, async (at) => (asked.push(at), answers[at]));
      const first = answers.indexOf(true);
      expect(next).toBe(first >= 0 ? `to${first}` : hasDefault ? "default" : undefined);
      expect(asked).toEqual(Object.keys(answers).slice(0, first >= 0 ? first + 1 : undefined));
    }),
    SEED,
  );
});

test("a switch follows its path to any scalar, from the output or from the result", async () => {
  const path = fc.array(fc.stringMatching(/^[a-z0-9]{1,5}$/), { minLength: 1, maxLength: 3 });
  const scalar = fc.oneof(fc.string(), fc.integer(), fc.constantFrom(true, false, 0, ""));
  await fc.assert(
    fc.asyncProperty(path, scalar, async (path, value) => {
      const output = path.reduceRight((inner, key) => ({ [key]: inner }), value);
      const cases = { [`not ${value}`]: "wrong", [value]: "right" };
      for (const root of ["$", "$output", "$result.output"])
        expect(await switching([root, ...path].join("."), cases, { output })).toBe("right");
    }),
    SEED,
  );
});

test("a decision is switched on by its field, whether it gave a label or an object", async () => {
  for (const output of ["l", { route: "l" }]) {
    const nodes = { a: decisionNode(["l", "r"], output === "l") };
    expect(await switching("$.route", { l: "left", r: "right" }, { output }, nodes)).toBe("left");
  }
});

test.for([[undefined], [null], [{}], [{ x: null }], [{ x: ["l"] }]])("the output %j has no scalar", ([output]) =>
  expect(switching("$.x", { l: "b", null: "b", undefined: "b" }, { output })).rejects.toThrow("must be scalar for $.x"),
);

test.each(["other", "constructor", "__proto__"])("%s, which has no case, fails with the cases that there are", (x) =>
  expect(switching("$.x", { l: "b", r: "b" }, { output: { x } })).rejects.toMatchObject({
    failure: { detailCode: "FLOW_NO_CASE", hint: "Its cases are l, r." },
  }),
);

test("a failure with no case keeps the step's own error", () =>
  expect(switching("$result.outcome", { ok: "b" }, { outcome: "failed", error: "exit 1" })).rejects.toMatchObject({
    failure: { hint: "a failed: exit 1" },
  }));

test("only a switch on the result handles a failure", () => {
  const edges = [
    switchEdge("a", "$result.outcome", {}),
    switchEdge("b", "$.result.outcome", {}),
    { from: "c", to: "a" },
  ];
  const names = ["a", "b", "c", "d"];
  expect(names.filter((name) => handlesFailure(graphOf(names, edges), name))).toEqual(["a"]);
});
