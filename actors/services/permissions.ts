import type { RequestPermissionRequest, RequestPermissionResponse } from "@agentclientprotocol/sdk";
import type { Answer } from "../../model/commands.ts";
import {
  type Action,
  allows,
  decide,
  type Decision,
  kindFromTitle,
  responseFor,
  toolNameOf,
} from "../../model/permissions.ts";
import { randomId } from "../../transport/system/random.ts";
import type { ServiceScope } from "./scope.ts";

export async function answerPermissionRequest(
  scope: ServiceScope,
  request: RequestPermissionRequest,
): Promise<RequestPermissionResponse> {
  const { toolCall, options } = request;
  const { questionPrefix, preferredRejections } = scope.quirks();
  if (questionPrefix && toolCall.toolCallId.startsWith(questionPrefix)) return responseFor("cancel", options);
  // The request may hold only what has changed since the tool call was announced.
  const announced = scope.turn().tracker.openTools.get(toolCall.toolCallId);
  const title = toolCall.title ?? announced?.title ?? "tool";
  const action = {
    title,
    kind: toolCall.kind ?? announced?.kind ?? kindFromTitle(title),
    input: toolCall.rawInput ?? announced?.rawInput,
  };
  const { answer, escalated } = await authorize(scope, action, request);
  const response = responseFor(answer, options, preferredRejections);
  return escalated
    ? { ...response, _meta: { acpx: { permissionEscalation: escalation(request, action, escalated.rule) } } }
    : response;
}

/** For file and terminal calls. Throws what the agent is told. */
export async function requirePermission(scope: ServiceScope, method: string, action: Action): Promise<void> {
  if (!allows((await authorize(scope, action)).answer)) throw new Error(`Permission denied for ${method}`);
}

/** `escalated` is set when the policy wanted a person, and none decided. */
async function authorize(
  scope: ServiceScope,
  action: Action,
  request?: RequestPermissionRequest,
): Promise<{ answer: Answer } & Pick<Decision, "escalated">> {
  const turn = scope.turn();
  if (turn.cancelled) return { answer: "cancel" };
  const { permissions } = turn.job.options;
  const { verdict, escalated } = decide(action, permissions);
  const asks = permissions.asks === "all" ? request !== undefined : permissions.asks && verdict === "ask";
  let answer: Answer | undefined;
  if (asks && turn.phase !== "over") {
    const id = randomId();
    scope.journal.append({
      type: "permission.asked",
      requestId: turn.job.requestId,
      question: { id, ...action, request },
    });
    answer = await turn.awaitAnswer(id);
  }
  const unasked = answer === undefined && verdict === "ask";
  const unanswerable = unasked && !escalated && permissions.nonInteractive === "fail";
  answer ??= verdict === "allow" ? "allow_once" : unanswerable ? "cancel" : "reject_once";

  // A file read that simply goes through is no approval: it must not hide a denial from the exit code.
  if (request || action.kind !== "read" || !allows(answer)) {
    turn.tally.requested++;
    if (allows(answer)) turn.tally.approved++;
    else if (unanswerable) turn.tally.unanswerable++;
    else if (answer !== "cancel") turn.tally.denied++;
  }
  return { answer, escalated: unasked ? escalated : undefined };
}

function escalation({ sessionId, toolCall }: RequestPermissionRequest, action: Action, matchedRule?: string) {
  return {
    type: "permission_escalation",
    sessionId,
    toolCallId: toolCall.toolCallId,
    toolName: toolNameOf(action),
    toolTitle: action.title,
    toolInput: action.input,
    toolKind: action.kind,
    action: "escalate",
    matchedRule,
    message: `Permission escalation required for ${action.title}`,
    timestamp: new Date().toISOString(),
  };
}
