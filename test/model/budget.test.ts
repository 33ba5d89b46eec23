import { expect, test } from "vitest";
import { AGENTS } from "../../model/agents.ts";
import { mergeBudgets, overBudget, unmeasuredBudget } from "../../model/budget.ts";
import { Meter } from "../../model/meter.ts";
import { CANCELLED, timedOut } from "../../model/outcome.ts";
import { NO_USAGE } from "../../model/usage.ts";

const usd = (amount) => ({ amount, currency: "USD" });
const completed = (totalTokens?) => ({ status: "completed", usage: totalTokens && { totalTokens } });

test.each([
  [{ maxTokens: 10 }, { tokens: { totalTokens: 9 } }, false, false],
  [{ maxTokens: 10 }, { tokens: { totalTokens: 10 } }, true, false],
  [{ maxTokens: 10 }, { tokens: { inputTokens: 6, outputTokens: 5 } }, true, true],
  [{ maxCost: 0.3 }, { cost: { USD: 0.1 + 0.2 } }, true, false],
  [{ maxTokens: 10, maxCost: 1 }, { tokens: { totalTokens: 1 }, cost: { USD: 2 } }, true, true],
  [{ maxCost: 1 }, { tokens: { totalTokens: 99 } }, false, false],
  [undefined, { tokens: { totalTokens: 99 } }, false, false],
])("the budget %j with %j spent is reached: %s, and passed: %s", (budget, spent, reached, passed) => {
  expect(["reached", "passed"].map((level) => Boolean(overBudget(budget, spent, level)))).toEqual([reached, passed]);
});

test("a spent budget names the figures and the flag", () => {
  expect(overBudget({ maxCost: 1 }, { cost: { USD: 1.5 } }, "passed")).toMatchObject({
    code: "BUDGET_EXCEEDED",
    message: expect.stringContaining("cost 1.5, with a limit of 1"),
    hint: expect.stringContaining("--max-cost"),
  });
});

test.each([
  ["claude", true, true],
  ["codex", true, false],
  ["opencode", false, true],
  ["pi", false, false],
])("%s can be limited by tokens: %s, and by cost: %s", (agent, ...expected) => {
  const budgets = [{ maxTokens: 1 }, { maxCost: 1 }];
  expect(budgets.map((budget) => !unmeasuredBudget(budget, AGENTS[agent].quirks))).toEqual(expected);
});

test("each limit is kept until it is replaced or lifted", () => {
  const saved = { maxTokens: 10, maxCost: 1 };
  expect(mergeBudgets(saved, undefined)).toEqual(saved);
  expect(mergeBudgets(saved, { maxTokens: 5 })).toEqual({ maxTokens: 5, maxCost: 1 });
  expect(mergeBudgets(saved, { maxCost: Infinity })).toEqual({ maxTokens: 10 });
});

test("a turn's tokens count on top of the earlier turns'", () => {
  const meter = new Meter(
    [{ budget: { maxTokens: 20 }, earlier: { turns: 1, tokens: { totalTokens: 15 } } }],
    undefined,
  );
  expect(meter.close(completed(5), undefined).status).toBe("completed");
  expect(meter.close(completed(6), undefined)).toMatchObject({ status: "failed", usage: { totalTokens: 6 } });
});

test("a running total of cost is counted once, even if it starts again from zero", () => {
  const meter = new Meter([{ budget: { maxCost: 1 }, earlier: { turns: 1, cost: { USD: 0.75 } } }], usd(0.75));
  expect([1, 1.25, 0.25, 0.5].map((total) => Boolean(meter.overrun(usd(total), undefined)))).toEqual([
    false,
    true,
    false,
    true,
  ]);
});

test("a completed turn with no new figures fails as unmeasurable", () => {
  const before = usd(0.5);
  const closed = [
    new Meter([{ budget: { maxTokens: 10 }, earlier: NO_USAGE }], undefined).close(completed(), undefined),
    new Meter([{ budget: { maxCost: 1 }, earlier: NO_USAGE }], before).close(completed(1), before),
  ];
  expect(closed.map(({ error }) => error?.detailCode)).toEqual(["BUDGET_UNMEASURABLE", "BUDGET_UNMEASURABLE"]);
});

test("a cancelled turn needs no figures, and a failed one keeps its own error", () => {
  const meter = new Meter([{ budget: { maxCost: 1 }, earlier: NO_USAGE }], undefined);
  expect(meter.close(CANCELLED, undefined).status).toBe("cancelled");
  expect(meter.close(timedOut(1), usd(2))).toMatchObject({ error: { code: "TIMEOUT" }, cost: usd(2) });
});
