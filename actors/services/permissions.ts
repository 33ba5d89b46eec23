import type {
  CreateElicitationRequest,
  CreateElicitationResponse,
  RequestPermissionRequest,
  RequestPermissionResponse,
} from "@agentclientprotocol/sdk";
import { callsDelegateServer } from "../../model/delegation.ts";
import type { Elicitation } from "../../model/elicitation.ts";
import { type Action, allows, responseFor, toolNameOf } from "../../model/permissions.ts";
import { actionOf } from "../../model/rules/action.ts";
import type { Asking } from "../gate.ts";
import type { ServiceScope } from "./scope.ts";

export async function answerPermissionRequest(
  scope: ServiceScope,
  request: RequestPermissionRequest,
  signal: AbortSignal,
): Promise<RequestPermissionResponse> {
  const { toolCall, options } = request;
  const quirks = scope.quirks();
  if (quirks.questionPrefix && toolCall.toolCallId.startsWith(quirks.questionPrefix))
    return responseFor("cancel", options);
  const { gate, tracker } = scope.turn();
  // The request may hold only what has changed since the tool call was announced.
  const announced = tracker.openTools.get(toolCall.toolCallId);
  const action = actionOf(toolCall, quirks, announced);
  const { answer, optionId, by, escalated } = await gate.authorize(action, {
    request,
    signal,
    isDelegating: scope.delegates && callsDelegateServer(request, announced),
    preview: async () => (toolCall.content?.length ? toolCall.content : announced?.content),
  });
  const chosen = options.filter((option) => option.optionId === optionId);
  const response = responseFor(answer, chosen.length > 0 ? chosen : options, quirks.preferredRejections);
  return escalated
    ? { ...response, _meta: { acpx: { permissionEscalation: escalation(request, action, by.detail) } } }
    : response;
}

/** For file and terminal calls. Throws what the agent is told. */
export async function requirePermission(
  scope: ServiceScope,
  method: string,
  action: Action,
  asking: Asking,
): Promise<void> {
  const { answer } = await scope.turn().gate.authorize(action, asking);
  asking.signal?.throwIfAborted();
  if (!allows(answer)) throw new Error(`Permission denied for ${method}`);
}

export async function answerElicitation(
  scope: ServiceScope,
  request: CreateElicitationRequest,
  signal: AbortSignal,
): Promise<CreateElicitationResponse> {
  if (request.mode !== "form" && request.mode !== "url") return { action: "decline" };
  const { message, requestedSchema, url } = request as Elicitation;
  const asked = request.mode === "form" ? { message, requestedSchema } : { message, url };
  const { answer, content } = await scope.turn().gate.elicit(asked, signal);
  if (allows(answer)) return { action: "accept", content: request.mode === "form" ? content : undefined };
  return { action: answer === "cancel" ? "cancel" : "decline" };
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
