import type { ContentBlock } from "@agentclientprotocol/sdk";
import { type AgentFacts, factsOfUpdate } from "../../model/agent-facts.ts";
import type { LogEvent, WireEvent } from "../../model/events.ts";
import { allows, describeDecider } from "../../model/permissions.ts";
import { fieldsOf } from "../../model/protocol/v2-shapes.ts";
import {
  isObject,
  isUserMessage,
  mergedMessagesOf,
  objectsIn,
  type RpcMessage,
  type Update,
  updateOf,
} from "../../model/wire.ts";
import type { Notification } from "./link.ts";
import type { Updates } from "./updates.ts";

/** `replayed`: it is history. `own`: the editor's own request, as it happens. `other`: anything else, as it happens. */
export type Standing = "replayed" | "own" | "other";

/** Tells an editor what a session's log says. */
export class Narrator {
  /** As the editor knows them. */
  readonly facts: AgentFacts;
  private readonly updates: Updates;
  /** The turn whose prompt came last. A retry sends it again. */
  private prompted?: string;
  /** A prompt that is to join the turn. If the agent does not take it, it comes again in a turn of its own. */
  private steering?: { requestId: string; prompt?: ContentBlock[] };

  constructor(updates: Updates, facts: AgentFacts) {
    [this.updates, this.facts] = [updates, { ...facts }];
  }

  tell(event: LogEvent, standing: Standing): Notification[] {
    switch (event.type) {
      case "wire":
        return event.from === "agent" ? this.fromAgent(event, standing) : this.toAgent(event, standing);
      case "turn.steering":
        this.steering = { requestId: event.requestId };
        return [];
      case "turn.steered": {
        const { prompt = [] } = this.steering ?? {};
        this.steering = undefined;
        return event.taken ? this.userMessage(prompt, event.requestId) : [];
      }
      case "turn.started":
        this.steering = undefined;
        return [];
      case "agent.started":
        this.updates.terminals.clear();
        return [];
      default:
        return standing === "replayed" ? [] : this.news(event, standing);
    }
  }

  /** What the response that opens a session has no place for. */
  introduction(): Notification[] {
    const { commands, title, context, cost } = this.facts;
    return this.stateUpdates({ commands, title: title ?? undefined, context, cost });
  }

  notice(severity: "warning" | "error", title: string, description?: string): Notification[] {
    return this.updates.notifications({ sessionUpdate: "notice", severity, title, description });
  }

  private news(event: LogEvent, standing: Standing): Notification[] {
    switch (event.type) {
      case "agent.reported": {
        // A response changes these with no update, such as the one to another client's `set`.
        const changed = (key: "mode" | "configOptions" | "commands" | "title") =>
          JSON.stringify(event.facts[key]) === JSON.stringify(this.facts[key]) ? {} : { [key]: event.facts[key] };
        const changes = {
          ...changed("mode"),
          ...changed("configOptions"),
          ...changed("commands"),
          ...changed("title"),
        };
        Object.assign(this.facts, event.facts);
        return this.stateUpdates(changes);
      }
      case "agent.notice":
        return standing === "own" ? this.notice("warning", event.text) : [];
      case "agent.deferred":
        return standing === "own" ? this.notice("warning", "Waiting for a slot on the host.") : [];
      case "permission.decided": {
        const { answer, by, title } = event;
        const isRefusal = !allows(answer) && answer !== "cancel" && by.source !== "person";
        return isRefusal ? this.notice("warning", `Refused: ${title}`, `By ${describeDecider(by)}.`) : [];
      }
      case "turn.ended": {
        const { error, steeredInto } = event.outcome;
        const isTold = standing === "other" && error && !steeredInto;
        return isTold ? this.notice("error", "Another client's turn failed.", error.message) : [];
      }
      case "session.closed":
        return this.notice("warning", "The session has been closed.");
      default:
        return [];
    }
  }

  private fromAgent(event: WireEvent, standing: Standing): Notification[] {
    return mergedMessagesOf(event).flatMap((message) => {
      if (message.method === "terminal/output") this.updates.terminals.requested(message);
      const update = updateOf(message);
      // In a turn it is the echo of a prompt that has been told.
      if (!update || (update.sessionUpdate === "user_message_chunk" && event.requestId)) return [];
      const facts = factsOfUpdate(update);
      // The editor has been given the latest state, and notices are no part of history.
      if (standing === "replayed" && (facts || update.sessionUpdate === "notice")) return [];
      Object.assign(this.facts, facts);
      const { sessionId, _meta } = fieldsOf(message.params);
      return this.updates.notifications(update, sessionId, isObject(_meta) ? _meta : undefined);
    });
  }

  private toAgent(event: WireEvent, standing: Standing): Notification[] {
    const { terminals } = this.updates;
    if (!event.speaker && !terminals.isReading) return [];
    return mergedMessagesOf(event).flatMap((message) =>
      isUserMessage(message)
        ? this.prompt(message, event.requestId, standing)
        : terminals
            .answered(message)
            .flatMap(({ sessionId, call }) =>
              this.updates.notifications({ sessionUpdate: "tool_call_update", ...call }, sessionId),
            ),
    );
  }

  private prompt({ params }: RpcMessage, requestId: string | undefined, standing: Standing): Notification[] {
    const prompt = objectsIn<ContentBlock>(fieldsOf(params).prompt);
    if (this.steering) {
      this.steering.prompt = prompt;
      return [];
    }
    const isRetry = requestId !== undefined && requestId === this.prompted;
    this.prompted = requestId;
    return isRetry || standing === "own" ? [] : this.userMessage(prompt, requestId);
  }

  private userMessage(prompt: ContentBlock[], messageId: string | undefined): Notification[] {
    return prompt.flatMap((content) =>
      this.updates.notifications({ sessionUpdate: "user_message_chunk", messageId, content }),
    );
  }

  private stateUpdates({ mode, configOptions, commands, title, context, cost }: AgentFacts): Notification[] {
    const updates: (Update | false | undefined)[] = [
      mode !== undefined && this.facts.modes && { sessionUpdate: "current_mode_update", currentModeId: mode },
      configOptions && { sessionUpdate: "config_option_update", configOptions },
      commands && { sessionUpdate: "available_commands_update", availableCommands: commands },
      title !== undefined && { sessionUpdate: "session_info_update", title },
      context && { sessionUpdate: "usage_update", ...context, cost },
    ];
    return updates.flatMap((update) => (update ? this.updates.notifications(update) : []));
  }
}
