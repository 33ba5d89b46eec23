import type { Quirks } from "./quirks.ts";
import type { Failure } from "./errors.ts";
import { failed, type Outcome } from "./outcome.ts";
import type { TurnTracker } from "./turn-tracker.ts";
import { isObject } from "./wire.ts";

/** What an agent's answer to a prompt means for the turn. */
export interface Reply {
  outcome: Outcome;
  /** How long the agent must stay silent before the turn counts as over. */
  settleMs: number;
  retryable: boolean;
  /** Something of the turn lives on inside the agent, and only ending the agent ends it. */
  taintsAgent: boolean;
}

const INTERNAL_ERROR = -32603;

export function replyOf(response: unknown, tracker: TurnTracker, quirks: Quirks, settleMs: number): Reply {
  const { stopReason, usage, _meta } = isObject(response) ? response : ({} as Record<string, unknown>);
  const cancelled = stopReason === "cancelled";
  const modelError = cancelled ? undefined : tracker.hiddenError(quirks);
  const outcome: Outcome = {
    status: cancelled ? "cancelled" : "completed",
    stopReason: typeof stopReason === "string" ? stopReason : undefined,
    usage: tracker.tokens(usage, quirks),
    _meta: isObject(_meta) ? _meta : undefined,
    ...(modelError && failed({ code: "RUNTIME", detailCode: "MODEL_ERROR", origin: "acp", message: modelError })),
  };
  const taintsAgent = cancelled && quirks.cancelLeavesCommands === true && tracker.hasRunningCommand;
  return { outcome, settleMs: cancelled ? 0 : settleMs, retryable: false, taintsAgent };
}

export function replyOfFailure(failure: Failure, tracker: TurnTracker): Reply {
  const retryable = failure.agentError?.code === INTERNAL_ERROR && !tracker.hasOutput;
  return { outcome: failed(failure), settleMs: 0, retryable, taintsAgent: false };
}

const AUTH_REQUIRED = -32000;
const NOT_FOUND = -32002;

/** `loginHint` is used if the error is about credentials. */
export function failureOfAgentError(agentError: NonNullable<Failure["agentError"]>, loginHint: string): Failure {
  const { code, data } = agentError;
  const details = isObject(data) ? (data.details ?? data.message) : data;
  const adds = typeof details === "string" && !agentError.message.includes(details);
  const message = adds ? `${agentError.message}: ${details}` : agentError.message;
  const failure: Failure = { code: "RUNTIME", origin: "acp", message, agentError };
  if (code === AUTH_REQUIRED) return { ...failure, detailCode: "AUTH_REQUIRED", hint: loginHint };
  // The same code is used for a missing file, which says nothing about the session.
  if (code === NOT_FOUND && !(isObject(data) && "uri" in data)) return { ...failure, code: "NO_SESSION" };
  return failure;
}
