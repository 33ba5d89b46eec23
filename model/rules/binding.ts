// A refusal counts only if the agent asks. These decide which of its own modes an agent must be in for a turn.
import type { AgentFacts } from "../agent-facts.ts";
import { AGENTS } from "../agents.ts";
import type { Quirks } from "../quirks.ts";
import type { Failure } from "../errors.ts";
import type { Limits, PermissionPolicy, Permissions } from "../permissions.ts";
import { isObject, parseJson } from "../wire.ts";

/** Whether anything is refused outright. */
export function denies({ mode, policy = {}, ceiling, inherited }: Limits): boolean {
  return (
    inherited !== undefined ||
    (ceiling !== undefined && isRestricted(ceiling)) ||
    mode === "deny-all" ||
    policy.defaultAction === "deny" ||
    Boolean(policy.autoDeny?.length || policy.rules?.some((rule) => rule.deny))
  );
}

export function isRestricted(permissions: Limits): boolean {
  const { mode, policy = {} } = permissions;
  const escalates =
    policy.defaultAction === "escalate" || Boolean(policy.escalate?.length || policy.rules?.some((rule) => rule.ask));
  return mode !== "approve-all" || denies(permissions) || escalates;
}

/** The mode for a turn, given the one that the user set, if any. Nothing means that the agent's own stands. */
export function modeForTurn(
  permissions: Permissions,
  chosen: string | undefined,
  { mode, firstMode }: AgentFacts,
  { askingModes }: Quirks,
): string | undefined {
  if (!askingModes) return chosen;
  if (!isRestricted(permissions)) return chosen ?? (mode === askingModes[0] ? firstMode : undefined);
  if (chosen && (askingModes.includes(chosen) || !denies(permissions))) return chosen;
  return mode !== undefined && askingModes.includes(mode) ? mode : askingModes[0];
}

export function refusalToRun(
  permissions: Permissions,
  { neverAsks }: Quirks,
  name = "This agent",
): Failure | undefined {
  if (!neverAsks || !isRestricted(permissions)) return undefined;
  return {
    code: "PERMISSION_PROMPT_UNAVAILABLE",
    detailCode: "AGENT_NEVER_ASKS",
    origin: "runtime",
    message: `${name} edits files and runs commands without asking, so it cannot be restricted. The turn was not started.`,
    hint: "To run it unrestricted, pass --approve-all, with no policy that denies or asks.",
  };
}

/**
 * For agents that are made to ask by a variable. A wrapper hides which agent it starts until that has started, so with
 * no `quirks` known, every such variable is set. What the caller's own value denies stays denied.
 */
export function askingEnvironment(
  permissions: Limits,
  env: Record<string, string>,
  quirks: Quirks | undefined,
): Record<string, string> {
  if (!isRestricted(permissions)) return {};
  const candidates = quirks ? [quirks] : Object.values(AGENTS).map((row) => row.quirks);
  const variables = candidates.flatMap((candidate) => Object.entries(candidate?.askingVariables ?? {}));
  return Object.fromEntries(
    variables.map(([name, asking]) => {
      const parsed = parseJson(env[name] ?? "");
      const own = isObject(parsed) ? parsed : {};
      const tightened = Object.entries(asking).map(([key, ask]) => [key, keepingDenials(own[key] ?? own["*"], ask)]);
      // Later keys win there, and a key that is set again would keep its first place.
      const others = Object.entries(own).filter(([key]) => !(key in asking));
      return [name, JSON.stringify(Object.fromEntries([...others, ...tightened]))];
    }),
  );
}

/** A setting is a verdict, or verdicts by pattern. */
function keepingDenials(own: unknown, ask: string): unknown {
  const denials = Object.entries(isObject(own) ? own : {}).filter(([, verdict]) => verdict === "deny");
  return own === "deny" ? own : denials.length > 0 ? { "*": ask, ...Object.fromEntries(denials) } : ask;
}

/** Whether adding a policy could let through something that `base` would not. Asking loosens what would be denied. */
export function loosens(added: PermissionPolicy | undefined, base: Pick<Permissions, "mode" | "policy">): boolean {
  if (!added) return false;
  const { rules = [], autoApprove = [], escalate = [], defaultAction } = added;
  if (rules.some((rule) => rule.allow) || autoApprove.length > 0 || defaultAction === "approve") return true;
  // A deny rule beats whatever is added, so only the rest of the base can be loosened.
  const asks = rules.some((rule) => rule.ask) || escalate.length > 0 || defaultAction === "escalate";
  return asks && denies({ mode: base.mode, policy: { ...base.policy, rules: [] } });
}
