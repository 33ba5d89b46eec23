import type { AgentFacts } from "./agent-facts.ts";
import type { Job } from "./commands.ts";
import { unsupportedContent } from "./handshake.ts";
import { launchDifference } from "./launch.ts";
import type { Outcome } from "./outcome.ts";
import { cannot, supports } from "./protocol/capabilities.ts";
import { denies } from "./rules/binding.ts";
import { isObject, STEER_METHOD } from "./wire.ts";

export type PromptJob = Extract<Job, { kind: "prompt" }>;

/** Why `steer` cannot join the turn that is running, if it cannot. */
export function objectionToSteer(steer: PromptJob, running: Job, facts: AgentFacts): string | undefined {
  if (!supports(facts, "steer")) return cannot(facts, "steer");
  const limits = ({ options: { permissions } }: Job) =>
    JSON.stringify([permissions.mode, permissions.policy, permissions.ceiling, permissions.inherited]);
  // Its words would be acted on with the running turn's permissions.
  if (denies(steer.options.permissions) && limits(steer) !== limits(running))
    return "the running turn has other permissions";
  if (launchDifference(running, steer) === "identity") return "the running turn has other credentials";
  if (steer.options.parent) return "it is delegated, and must be counted and cancelled on its own";
  if (steer.settings) return "it changes the model or the budget";
  return (
    unsupportedContent(steer.prompt, facts.capabilities?.promptCapabilities) && "the agent does not take its content"
  );
}

export function steerRequest(
  { prompt, requestId, _meta }: PromptJob,
  { protocolVersion }: AgentFacts,
): [string, object] {
  return protocolVersion === 2
    ? ["session/prompt", { prompt, idempotencyKey: requestId, _meta }]
    : [STEER_METHOD, { prompt, _meta: { ..._meta, steering: { idleBehavior: "promptRequired" } } }];
}

export const wasTaken = (response: unknown): boolean =>
  !isObject(response) || (response.outcome !== "promptRequired" && response.outcome !== "failed");

/** It ends with the turn that it joined, whose usage is not counted twice. */
export const steeredOutcome = (
  { usage: _usage, cost: _cost, delegated: _delegated, ...outcome }: Outcome,
  into: string,
): Outcome => ({
  ...outcome,
  steeredInto: into,
});
