import { type RpcMessage, textOf, type Update, updateOf } from "./wire.ts";

/** What the agent has answered so far. */
export class AnswerText {
  /** In the order in which they began. Chunks that name no message are one for as long as nothing comes between them. */
  private readonly messages = new Map<string | symbol, string>();
  private last?: string | symbol;

  get text(): string {
    return [...this.messages.values()].join("");
  }

  /** Gives the text that these messages bring. */
  add(messages: RpcMessage[]): string {
    let added = "";
    for (const message of messages) added += this.addUpdate(updateOf(message));
    return added;
  }

  addUpdate(update: Update | undefined): string {
    if (update?.sessionUpdate !== "agent_message_chunk") return "";
    const text = textOf(update.content);
    const key = (this.last = update.messageId ?? (typeof this.last === "symbol" ? this.last : Symbol()));
    this.messages.set(key, (update.replaces ? "" : (this.messages.get(key) ?? "")) + text);
    return text;
  }
}

/** Puts a message's new text where its first piece stood, and drops its other pieces. */
export function replaced<Part extends object>(parts: Part[], part: Part & { messageId?: string | null }): Part[] {
  const isOld = (other: Part) => "messageId" in other && other.messageId === part.messageId;
  const at = parts.findIndex(isOld);
  return parts.filter((other) => !isOld(other)).toSpliced(at < 0 ? parts.length : at, 0, part);
}
