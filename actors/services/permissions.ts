import type { RequestPermissionRequest, RequestPermissionResponse } from "@agentclientprotocol/sdk";
import { type Action, allows, responseFor, toolNameOf } from "../../model/permissions.ts";
import { actionOf } from "../../model/rules/action.ts";
import type { Preview } from "../gate.ts";
import type { ServiceScope } from "./scope.ts";

export async function answerPermissionRequest(
  scope: ServiceScope,
  request: RequestPermissionRequest,
): Promise<RequestPermissionResponse> {
  const { toolCall, options } = request;
  const quirks = scope.quirks();
  if (quirks.questionPrefix && toolCall.toolCallId.startsWith(quirks.questionPrefix))
    return responseFor("cancel", options);
  const { gate, tracker } = scope.turn();
  // The request may hold only what has changed since the tool call was announced.
  const announced = tracker.openTools.get(toolCall.toolCallId);
  const action = actionOf(toolCall, quirks, announced);
  const { answer, by, escalated } = await gate.authorize(action, request, async () =>
    toolCall.content?.length ? toolCall.content : announced?.content,
  );
  const response = responseFor(answer, options, quirks.preferredRejections);
  return escalated
    ? { ...response, _meta: { acpx: { permissionEscalation: escalation(request, action, by.detail) } } }
    : response;
}

/** For file and terminal calls. Throws what the agent is told. */
export async function requirePermission(
  scope: ServiceScope,
  method: string,
  action: Action,
  preview?: Preview,
): Promise<void> {
  if (!allows((await scope.turn().gate.authorize(action, undefined, preview)).answer))
    throw new Error(`Permission denied for ${method}`);
}

function escalation({ sessionId, toolCall }: RequestPermissionRequest, action: Action, key = "") {
  return {
    type: "permission_escalation",
    sessionId,
    toolCallId: toolCall.toolCallId,
    toolName: toolNameOf(action),
    toolTitle: action.title,
    toolInput: action.input,
    toolKind: action.kind,
    action: "escalate",
    matchedRule: /^escalate: (.*)/s.exec(key)?.[1],
    message: `Permission escalation required for ${action.title}`,
    timestamp: new Date().toISOString(),
  };
}
