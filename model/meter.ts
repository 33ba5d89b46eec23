import { type Budget, overBudget, remainingBudget, unmeasuredBudget } from "./budget.ts";
import { AcpbusError, type Failure } from "./errors.ts";
import { failed, type Outcome } from "./outcome.ts";
import { type SessionState, totalUsage } from "./session.ts";
import { addTotals, type Cost, costSince, NO_USAGE, type TokenUsage, totalsOf, type UsageTotals } from "./usage.ts";

/** What counts against a session's budget: its own turns, and those that they delegated. */
export const chargedUsage = (state: SessionState): UsageTotals =>
  addTotals(totalUsage(state), state.delegated ?? NO_USAGE);

/** Why a session may not start another turn, if it may not. */
export function refusalToSpend(budget: Budget | undefined, state: SessionState): Failure | undefined {
  return (
    overBudget(budget, chargedUsage(state), "reached") ??
    (state.hasCompletedTurn ? unmeasuredBudget(budget, {}, totalUsage(state)) : undefined)
  );
}

/** A budget, and what had been spent of it before the turn. */
export interface Account {
  budget?: Budget;
  earlier: UsageTotals;
  owner?: string;
}

/** Counts what one turn and its children spend, against its session's budget and its parent's. */
export class Meter {
  private readonly accounts: Account[];
  private readonly costBefore?: Cost;
  private delegated?: UsageTotals;
  private own: UsageTotals = NO_USAGE;

  /** Costs here are the agent's running total. */
  constructor(accounts: Account[], costBefore: Cost | undefined) {
    this.accounts = accounts.filter(({ budget }) => budget);
    this.costBefore = costBefore;
  }

  charge(spent: UsageTotals): void {
    this.delegated = addTotals(this.delegated ?? NO_USAGE, spent);
  }

  overrun(cost: Cost | undefined, tokens: TokenUsage | undefined): Failure | undefined {
    if (this.accounts.length === 0) return undefined;
    this.own = this.totals(cost, tokens);
    return this.first(({ budget, owner }, spent) => overBudget(budget, spent, "passed", owner));
  }

  /** What a child may spend. It throws if that is nothing. */
  remaining(): Budget | undefined {
    const spent = this.first(({ budget }, totals) => overBudget(budget, totals, "reached", "parent turn"));
    if (spent) throw new AcpbusError(spent);
    return this.accounts.length > 0
      ? remainingBudget(this.accounts.map((account) => [account.budget!, this.spentOf(account)]))
      : undefined;
  }

  /** Adds the turn's cost to its outcome, and fails a turn that passed a budget or could not be counted. */
  close(outcome: Outcome, cost: Cost | undefined): Outcome {
    const overrun = this.overrun(cost, outcome.usage);
    const uncounted =
      outcome.status === "completed" ? this.first(({ budget }) => unmeasuredBudget(budget, {}, this.own)) : undefined;
    const failure = outcome.error ? undefined : (overrun ?? uncounted);
    const { delegated } = this;
    return {
      ...outcome,
      cost: this.costOfTurn(cost),
      ...(delegated && { delegated }),
      ...(failure && failed(failure)),
    };
  }

  private first(check: (account: Account, spent: UsageTotals) => Failure | undefined): Failure | undefined {
    return this.accounts.map((account) => check(account, this.spentOf(account))).find(Boolean);
  }

  private spentOf({ earlier }: Account): UsageTotals {
    return [earlier, this.own, this.delegated ?? NO_USAGE].reduce(addTotals);
  }

  private costOfTurn(total: Cost | undefined): Cost | undefined {
    return total && total !== this.costBefore ? { ...total, amount: costSince(this.costBefore, total) } : undefined;
  }

  private totals(total: Cost | undefined, tokens: TokenUsage | undefined): UsageTotals {
    return totalsOf(tokens, this.costOfTurn(total));
  }
}
