import fc from "fast-check";
import { expect, test } from "vitest";
import { addTokens, addTotals, costSince, NO_USAGE, readTokens } from "../../model/usage.ts";

const count = fc.nat(1e6);
const turn = fc.record(
  {
    turns: fc.constant(1),
    tokens: fc.record({ inputTokens: count, outputTokens: count, partial: fc.constant(true) }, { requiredKeys: [] }),
    cost: fc.dictionary(fc.constantFrom("USD", "EUR"), count),
  },
  { requiredKeys: ["turns"] },
);
const sum = (turns) => turns.reduce(addTotals, NO_USAGE);

test("a sum does not depend on order or grouping", () => {
  fc.assert(
    fc.property(fc.array(turn), fc.array(turn), (early, late) => {
      expect(addTotals(sum(late.toReversed()), sum(early))).toEqual(sum([...early, ...late]));
    }),
    { seed: 1, numRuns: 300 },
  );
});

test("a sum is marked partial exactly when a turn's count is partial or missing", () => {
  fc.assert(
    fc.property(fc.array(turn, { maxLength: 4 }), (turns) => {
      const { tokens } = sum(turns);
      fc.pre(tokens !== undefined);
      expect(tokens.partial === true).toBe(turns.some((one) => !one.tokens || one.tokens.partial));
    }),
    { seed: 1, numRuns: 300 },
  );
});

test("costs are summed by currency", () => {
  const turns = [{ USD: 1 }, { EUR: 2 }, { USD: 4 }].map((cost) => ({ turns: 1, cost }));
  expect(sum(turns)).toEqual({ turns: 3, cost: { USD: 5, EUR: 2 } });
});

test("a count that nobody gave stays unknown", () => {
  expect(addTokens({ inputTokens: 1 }, { inputTokens: 2, outputTokens: 0 })).toStrictEqual({
    inputTokens: 3,
    outputTokens: 0,
  });
});

test.each([
  [
    { inputTokens: 5, outputTokens: 0, totalTokens: "5", thoughtTokens: null, other: 1 },
    { inputTokens: 5, outputTokens: 0 },
  ],
  [{ inputTokens: 0, outputTokens: 0 }, undefined],
  [null, undefined],
])("the report %j is read as %j", (reported, tokens) => expect(readTokens(reported)).toEqual(tokens));

test.each([
  ["begins", undefined, 3],
  ["grows", { amount: 1, currency: "USD" }, 2],
  ["stands still", { amount: 3, currency: "USD" }, 0],
  ["starts again", { amount: 9, currency: "USD" }, 3],
  ["changes currency", { amount: 1, currency: "EUR" }, 3],
])("a running total that %s gives what was newly spent", (_, previous, spent) => {
  expect(costSince(previous, { amount: 3, currency: "USD" })).toBe(spent);
});
