import type { RawLine } from "../events.ts";
import type { Frame } from "../frames.ts";
import { isObject, type RpcMessage, updateOf } from "../wire.ts";
import { fieldsOf } from "./v2-shapes.ts";
import { V2 } from "./v2.ts";

export interface EdgeFrame extends Frame {
  /** For a response: the method of our request that it answers. */
  answers?: string;
}

/**
 * Makes one event model of whatever an agent speaks: ACP v1, in which all updates are the session's own. A frame that
 * had to be changed keeps its original line beside the new one.
 */
export class Edge {
  /** Our requests, by id. A v2 prompt is answered on the wire long before its turn ends. */
  private readonly awaited = new Map<RpcMessage["id"], { method: string; isOnWire: boolean }>();
  private readonly subagents = new Map<unknown, { root: unknown }>();
  private v2?: V2;

  get isAwaiting(): boolean {
    return this.awaited.size > 0;
  }

  get isPrompting(): boolean {
    return [...this.awaited.values()].some(({ method }) => method === "session/prompt");
  }

  /** The ids of the requests that the agent has yet to answer. */
  get unanswered(): RpcMessage["id"][] {
    return [...this.awaited].filter(([, { isOnWire }]) => isOnWire).map(([id]) => id);
  }

  outgoing(message: RpcMessage): RpcMessage {
    const { id, method } = message;
    if (method !== undefined && id !== undefined) this.awaited.set(id, { method, isOnWire: true });
    return this.v2?.outgoing(message) ?? message;
  }

  incoming(frame: Frame<RawLine>): EdgeFrame | EdgeFrame[] {
    const { line, message } = frame;
    const request = this.requestOf(message);
    if (request) request.isOnWire = false;
    if (request?.method === "initialize" && fieldsOf(message.result).protocolVersion === 2) {
      const result = fieldsOf(message.result);
      // Some v1 agents repeat whatever version they are offered. Taken at their word, their turns would never end.
      if (!result.info && !result.capabilities) {
        const meant = { ...message, result: { ...result, protocolVersion: 1 } };
        return this.settled({ message: meant, line: { raw: line, as: JSON.stringify(meant) } });
      }
      this.v2 = new V2();
    }
    const subagent = this.subagentOf(message);
    if (!this.v2 && !subagent) return request ? this.settled(frame) : frame;
    const read = this.v2?.incoming(message, request?.method, subagent !== undefined) ?? [message];
    if (read.length === 0) return frame;
    return read.map((each, index) => {
      const meant = subagent ? nested(each, subagent.root) : each;
      if (meant === message) return this.settled(frame);
      const raw = index === 0 ? line : undefined;
      return this.settled({ message: meant, line: { raw, as: JSON.stringify(meant) } });
    });
  }

  private requestOf({ id, method }: RpcMessage) {
    return method === undefined ? this.awaited.get(id) : undefined;
  }

  private settled(frame: Frame): EdgeFrame {
    const request = this.requestOf(frame.message);
    if (request) this.awaited.delete(frame.message.id);
    return request ? { ...frame, answers: request.method } : frame;
  }

  private subagentOf(message: RpcMessage): { root: unknown } | undefined {
    const update = updateOf(message);
    if (!update || !isObject(message.params)) return undefined;
    const { sessionId } = message.params;
    const subagent = this.subagents.get(sessionId);
    const root = subagent?.root ?? sessionId;
    if (update.sessionUpdate === "subagent_update" && update.sessionId !== root)
      this.subagents.set(update.sessionId, { root });
    return subagent;
  }
}

/** A subagent's words and figures must not pass for the session's. Its tool calls are the session's to answer for. */
function nested(message: RpcMessage, root: unknown): RpcMessage {
  const update = updateOf(message)!;
  if (["tool_call", "tool_call_update", "subagent_update"].includes(update.sessionUpdate)) return message;
  const params = fieldsOf(message.params);
  const activity = { sessionUpdate: "subagent_activity", sessionId: params.sessionId, update };
  return { ...message, params: { ...params, sessionId: root, update: activity } };
}
