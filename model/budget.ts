import type { Quirks } from "./quirks.ts";
import { type Failure, usageError } from "./errors.ts";
import type { UsageTotals } from "./usage.ts";

/** Limits on all that a session spends. Cost is in whatever currency its agent reports. */
export interface Budget {
  maxTokens?: number;
  maxCost?: number;
}

const MEASURES = [
  { limit: "maxTokens", flag: "--max-tokens", what: "tokens", read: tokensOf },
  { limit: "maxCost", flag: "--max-cost", what: "cost", read: costOf },
] as const;

function tokensOf({ tokens }: UsageTotals): number | undefined {
  if (tokens?.totalTokens !== undefined) return tokens.totalTokens;
  return tokens?.inputTokens === undefined && tokens?.outputTokens === undefined
    ? undefined
    : (tokens.inputTokens ?? 0) + (tokens.outputTokens ?? 0);
}

function costOf({ cost }: UsageTotals): number | undefined {
  // Rounded, so that adding up the steps of a running total does not tip it over a limit that it only meets.
  return (
    cost &&
    Number(
      Object.values(cost)
        .reduce((sum, amount) => sum + amount, 0)
        .toFixed(9),
    )
  );
}

/** `reached` refuses a new turn, which would spend more. `passed` ends one that is running. */
export function overBudget(
  budget: Budget = {},
  spent: UsageTotals,
  test: "reached" | "passed",
  owner = "session",
): Failure | undefined {
  for (const { limit, flag, what, read } of MEASURES) {
    const [maximum, used] = [budget[limit], read(spent)];
    if (maximum === undefined || used === undefined || (test === "passed" ? used <= maximum : used < maximum)) continue;
    const message = `The ${owner}'s budget is spent: ${what} ${used}, with a limit of ${maximum}.`;
    return { code: "BUDGET_EXCEEDED", origin: "runtime", message, hint: `Pass a higher ${flag} to go on.` };
  }
  return undefined;
}

/** A budget that nothing is counted against would pass in silence. `reported` is what a whole turn came with. */
export function unmeasuredBudget(budget: Budget = {}, quirks: Quirks, reported?: UsageTotals): Failure | undefined {
  const measure = MEASURES.find(({ limit, what, read }) => {
    if (budget[limit] === undefined) return false;
    const leavesOut = quirks.unreported?.includes(what) || (what === "tokens" && quirks.usage === "last-call");
    return leavesOut || (reported && read(reported) === undefined);
  });
  return (
    measure && {
      code: "BUDGET_EXCEEDED",
      detailCode: "BUDGET_UNMEASURABLE",
      origin: "runtime",
      message: `The agent does not report all of its ${measure.what}, so ${measure.flag} cannot be enforced.`,
      hint: `Lift that limit with \`${measure.flag} none\`, or use another agent.`,
    }
  );
}

/** The least that is left of each limit. */
export function remainingBudget(accounts: [Budget, UsageTotals][]): Budget {
  const least = MEASURES.map(({ limit, read }) => [
    limit,
    Math.min(...accounts.map(([budget, spent]) => (budget[limit] ?? Infinity) - (read(spent) ?? 0))),
  ]);
  return mergeBudgets(Object.fromEntries(least));
}

export function mergeBudgets(saved: Budget = {}, chosen: Budget = {}): Budget {
  const limits = MEASURES.map(({ limit }) => [limit, chosen[limit] ?? saved[limit]]);
  return Object.fromEntries(limits.filter(([, maximum]) => Number.isFinite(maximum)));
}

/** For a budget from a program. A limit that is not a number must not quietly be no limit. */
export function checkBudget(budget: Budget = {}): void {
  for (const [key, maximum] of Object.entries(budget)) {
    const isValid =
      MEASURES.some(({ limit }) => limit === key) &&
      (maximum === undefined || (typeof maximum === "number" && maximum > 0));
    if (!isValid)
      throw usageError(
        `A budget has maxTokens or maxCost, each a number above 0. ${key} is ${JSON.stringify(maximum)}.`,
      );
  }
}
