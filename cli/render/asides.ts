import { isObject, objectsIn, textOf, type Update } from "../../model/wire.ts";
import { clipped, inert, inertLine } from "../../model/inert.ts";
import { paint } from "./style.ts";

const QUOTED_CHARS = 2000;
const SEVERITIES: Record<string, "yellow" | "red"> = { warning: "yellow", error: "red" };

const line = (value: unknown) => inertLine(String(value));
const quoted = (text: string) =>
  text.trim()
    ? inert(clipped(text.trim(), QUOTED_CHARS))
        .split("\n")
        .map((each) => `  ${each}`)
    : [];
const textIn = (blocks: unknown) => objectsIn(blocks).map(textOf).join("");

/** What goes on beside the answer and the tool calls: plans, notices, compaction and subagents. */
export class Asides {
  private readonly subagents = new Map<string, { title: string; state?: string }>();
  /** By compaction or subagent: text that is shown once it is complete, so that it does not cut into the answer. */
  private readonly held = new Map<string, string>();

  /** The lines of a block, if the update calls for one. */
  describe(update: Update): string[] | undefined {
    switch (update.sessionUpdate) {
      case "plan":
        return [
          paint("cyan", "[plan]"),
          ...objectsIn(update.entries).map(({ status, content }) => `  - ${line(`[${status}] ${content}`)}`),
        ];
      case "plan_update":
        return update.plan?.type === "items"
          ? this.describe({ sessionUpdate: "plan", entries: update.plan.entries })
          : [
              paint("cyan", "[plan]"),
              ...inert(String(update.plan?.content ?? ""))
                .trimEnd()
                .split("\n")
                .map((each) => `  ${each}`),
            ];
      case "plan_removed":
        return [`${paint("cyan", "[plan]")} removed`];
      case "notice":
        return [
          `${paint(SEVERITIES[update.severity] ?? "cyan", "[notice]")} ${line(`${update.severity}: ${update.title}`)}`,
          ...quoted(String(update.description ?? "")),
        ];
      case "compaction_summary_chunk":
        return this.hold(update.compactionId, textOf(update.content));
      case "compaction_update": {
        const { compactionId, status = "in_progress", summary, error } = update;
        const streamed = status === "in_progress" ? "" : this.release(compactionId);
        return [
          `${paint("cyan", "[compaction]")} ${line(status).replace("in_progress", "running")}`,
          ...quoted(String(error ?? (textIn(summary) || streamed))),
        ];
      }
      case "subagent_update":
        return this.subagent(update.sessionId, update.title, update.state?.state);
      case "subagent_activity": {
        const { sessionId, update: own } = update;
        if (own?.sessionUpdate === "agent_message_chunk") {
          if (own.replaces) this.release(sessionId);
          return this.hold(sessionId, textOf(own.content));
        }
        const state = isObject(own) && "state" in own && own.state;
        return typeof state === "string" ? this.subagent(sessionId, undefined, state) : undefined;
      }
      case "session_message":
      case "session_message_chunk": {
        const text = textIn([update.content].flat());
        return text.trim() ? [paint("cyan", "[subagent message]"), ...quoted(text)] : undefined;
      }
      default:
        return undefined;
    }
  }

  /** What subagents that are still at work have said. */
  remainder(): string[][] {
    return [...this.subagents]
      .filter(([id]) => this.held.has(id))
      .map(([id, { title }]) => [`${paint("cyan", "[subagent]")} ${line(title)}`, ...quoted(this.release(id))]);
  }

  private subagent(id: string, title?: string | null, state?: string): string[] | undefined {
    const known = this.subagents.get(id);
    const now = { title: title ?? known?.title ?? id, state: state ?? known?.state };
    this.subagents.set(id, now);
    if (known && known.state === now.state) return undefined;
    return [
      `${paint("cyan", "[subagent]")} ${line(now.title)} (${line(now.state ?? "started")})`,
      ...quoted(now.state === "idle" ? this.release(id) : ""),
    ];
  }

  private hold(id: string, text: string): undefined {
    const held = this.held.get(id) ?? "";
    if (held.length <= QUOTED_CHARS) this.held.set(id, held + text);
    return undefined;
  }

  private release(id: string): string {
    const text = this.held.get(id) ?? "";
    this.held.delete(id);
    return text;
  }
}
