import { isObject } from "./wire.ts";

export const TOKEN_KINDS = [
  "inputTokens",
  "outputTokens",
  "cachedReadTokens",
  "cachedWriteTokens",
  "thoughtTokens",
  "totalTokens",
] as const;

/** An absent count is unknown, which is not the same as zero. */
export type TokenUsage = Partial<Record<(typeof TOKEN_KINDS)[number], number>> & {
  /** The counts are a lower bound: the agent left some of its model calls out. */
  partial?: true;
};

export interface Cost {
  amount: number;
  currency: string;
}

export interface UsageTotals {
  turns: number;
  tokens?: TokenUsage;
  /** Amounts by currency. */
  cost?: Record<string, number>;
}

export const NO_USAGE: UsageTotals = { turns: 0 };

export const totalsOf = (tokens: TokenUsage | undefined, cost: Cost | undefined): UsageTotals => ({
  turns: 1,
  tokens,
  cost: cost && { [cost.currency]: cost.amount },
});

export function readTokens(reported: unknown): TokenUsage | undefined {
  if (!isObject(reported)) return undefined;
  const known = TOKEN_KINDS.filter((kind) => Number.isFinite(reported[kind]));
  // No model call is free, so all zeros is an agent's way of saying that it does not know.
  if (!known.some((kind) => reported[kind] !== 0)) return undefined;
  return Object.fromEntries(known.map((kind) => [kind, reported[kind]]));
}

export function addTokens(a: TokenUsage | undefined, b: TokenUsage | undefined): TokenUsage | undefined {
  if (!a || !b) return a ?? b;
  const sum: TokenUsage = a.partial || b.partial ? { partial: true } : {};
  for (const kind of TOKEN_KINDS) {
    if (a[kind] !== undefined || b[kind] !== undefined) sum[kind] = (a[kind] ?? 0) + (b[kind] ?? 0);
  }
  return sum;
}

export function addTotals(a: UsageTotals, b: UsageTotals): UsageTotals {
  let tokens = addTokens(a.tokens, b.tokens);
  const hasUncountedTurns = [a, b].some((side) => side.turns > 0 && !side.tokens);
  if (tokens && hasUncountedTurns) tokens = { ...tokens, partial: true };
  const cost = a.cost || b.cost ? { ...a.cost } : undefined;
  for (const [currency, amount] of Object.entries(b.cost ?? {})) cost![currency] = (cost![currency] ?? 0) + amount;
  return { turns: a.turns + b.turns, tokens, cost };
}

/** Agents report cost as a running total, which some start again from zero when they restart. */
export function costSince(previous: Cost | undefined, current: Cost): number {
  const continues = previous?.currency === current.currency && current.amount >= previous.amount;
  return continues ? current.amount - previous.amount : current.amount;
}
