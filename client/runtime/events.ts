import type { AvailableCommand, PlanEntry } from "@agentclientprotocol/sdk";
import { factsOfUpdate } from "../../model/agent-facts.ts";
import { summarizeInput } from "../../model/tool-calls.ts";
import { readTokens } from "../../model/usage.ts";
import { objectsIn, textOf, type Update } from "../../model/wire.ts";
import type { AcpRuntimeCommand, AcpRuntimeEvent } from "./types.ts";

export const runtimeCommand = ({ name, description, input }: AvailableCommand): AcpRuntimeCommand => ({
  name,
  description,
  hasInput: input != null,
});

/** An ACP update as acpx's runtime reports it, if it does. */
export function runtimeEvent(update: Update): AcpRuntimeEvent | undefined {
  const tag = update.sessionUpdate;
  switch (update.sessionUpdate) {
    case "agent_message_chunk":
    case "agent_thought_chunk": {
      const [text, { messageId }] = [textOf(update.content), update];
      const stream = tag === "agent_message_chunk" ? "output" : "thought";
      return text ? { type: "text_delta", text, stream, tag, ...(messageId && { messageId }) } : undefined;
    }
    case "tool_call":
    case "tool_call_update": {
      const { sessionUpdate: _, _meta, ...call } = update;
      const title = call.title || "tool call";
      const input = summarizeInput(call.rawInput);
      return {
        type: "tool_call",
        text: `${title}${call.status ? ` (${call.status})` : ""}${input ? `: ${input}` : ""}`,
        tag,
        ...call,
        title,
      };
    }
    case "usage_update": {
      const { context, cost } = factsOfUpdate(update)!;
      const breakdown = readTokens(update._meta?.usage) as Record<string, number> | undefined;
      return {
        type: "status",
        text: `usage updated: ${update.used}/${update.size}`,
        tag,
        ...context,
        ...(cost && { cost }),
        ...(breakdown && { breakdown }),
      };
    }
    case "available_commands_update": {
      const availableCommands = objectsIn<AvailableCommand>(update.availableCommands).map(runtimeCommand);
      return {
        type: "status",
        text: `available commands updated (${availableCommands.length})`,
        tag,
        availableCommands,
      };
    }
    case "plan": {
      const entries = objectsIn<PlanEntry>(update.entries);
      return { type: "status", text: `plan: ${entries[0]?.content ?? "empty"}`, tag, entries };
    }
    case "current_mode_update":
      return { type: "status", text: `mode updated: ${update.currentModeId}`, tag };
    case "config_option_update":
      return { type: "status", text: "config updated", tag };
    case "session_info_update":
      return { type: "status", text: "session updated", tag };
    default:
      return undefined;
  }
}
