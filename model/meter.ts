import { type Budget, overBudget, unmeasuredBudget } from "./budget.ts";
import type { Failure } from "./errors.ts";
import { failed, type Outcome } from "./outcome.ts";
import { type SessionState, totalUsage } from "./session.ts";
import { addTotals, type Cost, costSince, type TokenUsage, type UsageTotals } from "./usage.ts";

/** Why a session may not start another turn, if it may not. */
export function refusalToSpend(budget: Budget | undefined, state: SessionState): Failure | undefined {
  const spent = totalUsage(state);
  return (
    overBudget(budget, spent, "reached") ?? (state.hasCompletedTurn ? unmeasuredBudget(budget, {}, spent) : undefined)
  );
}

/** Counts what one turn spends, against its session's budget. */
export class Meter {
  private readonly budget?: Budget;
  private readonly earlier: UsageTotals;
  private readonly costBefore?: Cost;

  /** Costs here are the agent's running total. */
  constructor(budget: Budget | undefined, earlier: UsageTotals, costBefore: Cost | undefined) {
    this.budget = budget;
    this.earlier = earlier;
    this.costBefore = costBefore;
  }

  overrun(cost: Cost | undefined, tokens: TokenUsage | undefined): Failure | undefined {
    return this.budget && overBudget(this.budget, addTotals(this.earlier, this.totals(cost, tokens)), "passed");
  }

  /** Adds the turn's cost to its outcome, and fails a turn that passed the budget or could not be counted. */
  close(outcome: Outcome, cost: Cost | undefined): Outcome {
    const uncounted =
      outcome.status === "completed" ? unmeasuredBudget(this.budget, {}, this.totals(cost, outcome.usage)) : undefined;
    const failure = outcome.error ? undefined : (this.overrun(cost, outcome.usage) ?? uncounted);
    return { ...outcome, cost: this.costOfTurn(cost), ...(failure && failed(failure)) };
  }

  private costOfTurn(total: Cost | undefined): Cost | undefined {
    return total && total !== this.costBefore ? { ...total, amount: costSince(this.costBefore, total) } : undefined;
  }

  private totals(total: Cost | undefined, tokens: TokenUsage | undefined): UsageTotals {
    const cost = this.costOfTurn(total);
    return { turns: 1, tokens, cost: cost && { [cost.currency]: cost.amount } };
  }
}
