import type { Failure } from "../errors.ts";
import type { PermissionMode } from "../permissions.ts";
import { isWithin } from "../rules/place.ts";

/** The remote work that a host runs. */
export interface Offer {
  agents: string[];
  roots: string[];
  pools: string[];
  maxPermissions: PermissionMode;
}

export interface Wanted {
  agent: string;
  cwd: string;
}

export function offerRefusal(message: string, hint: string, detailCode: string): Failure {
  return { code: "PERMISSION_DENIED", origin: "queue", retryable: false, detailCode, message, hint };
}

/** Why the host will not run it, if it will not. The directory is taken as it is written. */
export function refusalOf(host: string, offer: Offer | undefined, { agent, cwd }: Wanted): Failure | undefined {
  if (!offer)
    return offerRefusal(`${host} runs no remote work.`, "Add an `offer` to the config on that host.", "NO_OFFER");
  if (!offer.agents.includes(agent))
    return offerRefusal(
      `${host} does not offer the agent "${agent}".`,
      `It offers ${offer.agents.join(", ")}.`,
      "AGENT_NOT_OFFERED",
    );
  if (offer.roots.some((root) => isWithin(root, cwd))) return undefined;
  return offerRefusal(
    `${host} does not offer the directory ${cwd}.`,
    `Pass --cwd with a directory in ${offer.roots.join(" or ")}.`,
    "CWD_NOT_OFFERED",
  );
}
