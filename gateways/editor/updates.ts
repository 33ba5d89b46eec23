import type { SessionConfigOption, ToolCallContent, ToolCallUpdate } from "@agentclientprotocol/sdk";
import { type Fields, fieldsOf } from "../../model/protocol/v2-shapes.ts";
import { objectsIn, textOf, type Update } from "../../model/wire.ts";
import type { Editor } from "./editor.ts";
import type { Notification } from "./link.ts";
import { repaired } from "./repair.ts";
import { TerminalOutputs } from "./terminals.ts";

export type Reader = Pick<Editor, "capabilities" | "isValid" | "note">;

const textBlock = (text: string) => ({ type: "text", text });

/** Visible in every editor, and no part of the answer. */
const aside = (...lines: unknown[]) => ({
  sessionUpdate: "agent_thought_chunk",
  content: textBlock(`\n\n${lines.filter(Boolean).join("\n")}\n\n`),
});

/** Turns the updates of our event model into those of ACP v1 that one editor can take. */
export class Updates {
  readonly terminals = new TerminalOutputs();
  private readonly sessionId: string;
  private readonly reader: Reader;
  /** Those that the editor has been told of. */
  private readonly subagents = new Set<unknown>();
  private readonly refusedKinds = new Set<unknown>();

  constructor(sessionId: string, reader: Reader) {
    [this.sessionId, this.reader] = [sessionId, reader];
  }

  /** `from` is the agent's id of the session or subagent that it is about. */
  notifications(update: Update, from?: unknown, _meta?: unknown): Notification[] {
    if (update.sessionUpdate === "subagent_activity")
      return this.subagents.has(update.sessionId) ? this.notifications(update.update, update.sessionId, _meta) : [];
    const sent = this.checked(this.adapted(update, from));
    if (!sent) return [];
    const params = { sessionId: this.addressOf(from), update: sent, _meta };
    if (sent.sessionUpdate === "subagent_update") this.subagents.add(sent.sessionId);
    return [{ method: "session/update", params }];
  }

  /** For a permission request. */
  toolCall(call: ToolCallUpdate, from?: unknown): ToolCallUpdate {
    const adapted = this.adapted({ ...call, sessionUpdate: "tool_call_update" }, from);
    const { sessionUpdate: _kind, ...checked } = this.checked(adapted) ?? {};
    return { ...checked, toolCallId: call.toolCallId };
  }

  configOptions(configOptions: SessionConfigOption[]): SessionConfigOption[] {
    const update = this.checked(this.adapted({ sessionUpdate: "config_option_update", configOptions }));
    return objectsIn(update?.configOptions);
  }

  addressOf(agentsId: unknown): string {
    return this.subagents.has(agentsId) ? (agentsId as string) : this.sessionId;
  }

  private adapted(update: Update, from?: unknown): object | undefined {
    const { session, subagents, plan } = this.reader.capabilities;
    switch (update.sessionUpdate) {
      case "agent_message_chunk":
      case "agent_thought_chunk": {
        if (!update.replaces) return update;
        // v1 cannot take back what has been said.
        const { replaces: _replaces, ...chunk } = update;
        const text = textOf(chunk.content);
        return text ? { ...chunk, content: { ...chunk.content, text: `\n\n[revised]\n\n${text}` } } : chunk;
      }
      case "tool_call":
      case "tool_call_update": {
        const call = this.terminals.withOutput(from, update);
        const isKnown = (item: ToolCallContent) => item.type !== "session" || this.subagents.has(item.sessionId);
        return call.content ? { ...call, content: objectsIn<ToolCallContent>(call.content).filter(isKnown) } : call;
      }
      case "config_option_update": {
        const isTaken = ({ type }: Fields) => type !== "boolean" || session?.configOptions?.boolean;
        return { ...update, configOptions: objectsIn(update.configOptions).filter(isTaken) };
      }
      case "notice":
        return session?.notices ? update : aside(update.title, update.description);
      case "compaction_update":
      case "compaction_summary_chunk":
        return session?.compaction ? update : undefined;
      case "plan_update": {
        const { type, entries, content } = fieldsOf(update.plan);
        return plan ? update : type === "items" ? { sessionUpdate: "plan", entries } : aside(content);
      }
      case "plan_removed":
        return plan ? update : { sessionUpdate: "plan", entries: [] };
      case "subagent_update":
        // A subagent cannot be cancelled on its own from here.
        return subagents ? { ...update, capabilities: undefined } : undefined;
      case "session_message": {
        const [senderSessionId, recipientSessionId] = [update.senderSessionId, update.recipientSessionId].map(
          (id) => id && this.addressOf(id),
        );
        return subagents ? { ...update, senderSessionId, recipientSessionId } : undefined;
      }
      case "session_message_chunk":
        return subagents ? update : undefined;
      case "user_message_chunk":
      case "plan":
      case "available_commands_update":
      case "current_mode_update":
      case "session_info_update":
      case "usage_update":
        return update;
      default:
        return undefined;
    }
  }

  /** The log holds whatever the agent sent, and a strict editor drops the connection over one bad frame. */
  private checked(update: object | undefined): Fields | undefined {
    if (!update || isPlainChunk(update as Fields)) return update as Fields | undefined;
    const valid = repaired(update as Fields, this.reader.isValid);
    const kind = (update as Fields).sessionUpdate;
    if (valid || this.refusedKinds.has(kind)) return valid;
    this.refusedKinds.add(kind);
    this.reader.note(`the agent's ${String(kind)} updates that do not fit ACP v1 are left out`);
    return undefined;
  }
}

/** Nearly all updates are, and need no schema. */
function isPlainChunk({ sessionUpdate, content, messageId = "", _meta }: Fields): boolean {
  const { type, text, annotations, _meta: more } = fieldsOf(content);
  const isChunk = sessionUpdate === "agent_message_chunk" || sessionUpdate === "agent_thought_chunk";
  const isBare = (_meta ?? annotations ?? more) == null;
  return isChunk && isBare && type === "text" && typeof text === "string" && typeof messageId === "string";
}
