import type { TokenUsage, UsageTotals } from "../../model/usage.ts";

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const whole = new Intl.NumberFormat("en");

export const formatCompact = (count: number): string => compact.format(count);
export const formatCount = (count: number): string => whole.format(count);
export const counted = (count: number, noun: string): string =>
  `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;

export const tokenCount = (tokens: TokenUsage | undefined): number =>
  tokens?.totalTokens ?? (tokens?.inputTokens ?? 0) + (tokens?.outputTokens ?? 0);

export const formatTokens = (tokens: TokenUsage | undefined): string | undefined =>
  tokens && `${tokens.partial ? "≥ " : ""}${formatCompact(tokenCount(tokens))}`;

/** The currency is whatever the agent said. */
export function formatMoney(amount: number, currency: string): string {
  const digits = amount.toFixed(amount > 0 && amount < 0.01 ? 4 : 2);
  return currency === "USD" ? `$${digits}` : `${digits} ${currency.replaceAll(/[^\w$]/g, "")}`;
}

export const formatCost = (cost: UsageTotals["cost"]): string | undefined =>
  cost &&
  Object.entries(cost)
    .map(([currency, amount]) => formatMoney(amount, currency))
    .join(" + ");

export function formatDuration(ms: number): string {
  const seconds = Math.round(ms / 1000);
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (seconds < 60) return `${ms < 10_000 ? (ms / 1000).toFixed(1) : seconds} s`;
  const minutes = Math.floor(seconds / 60);
  return minutes < 60 ? `${minutes} min ${seconds % 60} s` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export const joined = (...parts: (string | false | undefined)[]): string => parts.filter(Boolean).join(" · ");
