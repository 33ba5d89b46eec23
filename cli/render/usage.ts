import { TOKEN_KINDS, type TokenUsage, type UsageTotals } from "../../model/usage.ts";

const LABELS = {
  inputTokens: "input",
  outputTokens: "output",
  cachedReadTokens: "cache_read",
  cachedWriteTokens: "cache_write",
  thoughtTokens: "thought",
  totalTokens: "total",
};

export function describeTokens(tokens: TokenUsage): string {
  const counts = TOKEN_KINDS.filter((kind) => tokens[kind] !== undefined).map(
    (kind) => `${LABELS[kind]}=${tokens[kind]}`,
  );
  return [...counts, ...(tokens.partial ? ["(at least)"] : [])].join(" ");
}

export function describeCost(cost: UsageTotals["cost"]): string | undefined {
  return (
    cost &&
    Object.entries(cost)
      .map(([currency, amount]) => `${Number(amount.toFixed(6))} ${currency}`)
      .join(" + ")
  );
}

/** A `+` marks a lower bound. */
export function tokenCell(tokens: TokenUsage | undefined, kind: (typeof TOKEN_KINDS)[number]): string | undefined {
  return tokens?.[kind] === undefined ? undefined : `${tokens[kind]}${tokens.partial ? "+" : ""}`;
}
