import { type RpcMessage, textOf, type Update, updateOf } from "./wire.ts";

/** What the agent has answered so far. */
export class AnswerText {
  private parts: { messageId?: string | null; text: string }[] = [];

  get text(): string {
    return this.parts.map(({ text }) => text).join("");
  }

  /** Gives the text that these messages bring. */
  add(messages: RpcMessage[]): string {
    let added = "";
    for (const message of messages) added += this.addUpdate(updateOf(message));
    return added;
  }

  addUpdate(update: Update | undefined): string {
    if (update?.sessionUpdate !== "agent_message_chunk") return "";
    const [{ messageId }, text] = [update, textOf(update.content)];
    const last = this.parts.at(-1);
    if (update.replaces) this.parts = replaced(this.parts, { messageId, text });
    else if (last && last.messageId === messageId) last.text += text;
    else this.parts.push({ messageId, text });
    return text;
  }
}

/** Puts a message's new text where its first piece stood, and drops its other pieces. */
export function replaced<Part extends object>(parts: Part[], part: Part & { messageId?: string | null }): Part[] {
  const isOld = (other: Part) => "messageId" in other && other.messageId === part.messageId;
  const at = parts.findIndex(isOld);
  return parts.filter((other) => !isOld(other)).toSpliced(at < 0 ? parts.length : at, 0, part);
}
