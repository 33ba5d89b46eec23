import { AnswerText } from "../../model/answer-text.ts";
import type { WireEvent } from "../../model/events.ts";
import type { Outcome } from "../../model/outcome.ts";
import { isObject, mergedMessagesOf, messagesOf, rawLinesOf, type RpcMessage, updateOf } from "../../model/wire.ts";
import { inert } from "../../model/inert.ts";
import type { Format } from "./output.ts";
import { ReadSuppressor } from "./suppress-reads.ts";
import { TextRenderer } from "./text.ts";

/** Turns a turn's messages into the text for stdout. */
export interface MessageRenderer {
  messages(messages: RpcMessage[]): string;
  /** Leaves the cursor at the start of a line. */
  endLine(): string;
  /** For formats that say why a request was refused. */
  notice?(text: string): string;
  end(outcome: Outcome): string;
}

export function messageRenderer(format: Format): MessageRenderer {
  if (format === "text") return new TextRenderer();
  if (format === "quiet") return quietRenderer();
  return {
    messages: (messages) => messages.map((message) => `${JSON.stringify(message)}\n`).join(""),
    endLine: () => "",
    end: () => "",
  };
}

export function trafficRenderer(
  renderer: MessageRenderer,
  format: Format,
  suppressReads: boolean,
): (event: WireEvent) => string {
  if (format === "json" && !suppressReads) return (event) => `${rawLinesOf(event).join("\n")}\n`;
  const read = format === "json" ? messagesOf : mergedMessagesOf;
  const suppressor = suppressReads ? new ReadSuppressor() : undefined;
  return (event) =>
    renderer.messages(suppressor ? read(event).map((message) => suppressor.filter(message)) : read(event));
}

/** The reply alone. In a pipe it is data, and stays exactly as the agent wrote it. */
function quietRenderer(): MessageRenderer {
  const { isTTY } = process.stdout;
  /** A v2 agent may replace what it has said, so a pipe gets its answer only at the end. */
  let held: AnswerText | undefined;
  let last = "";
  const shown = (text: string) => ((last = text.at(-1) ?? last), isTTY ? inert(text) : text);
  const endLine = () => {
    const text = shown(held?.text ?? "");
    held &&= new AnswerText();
    return text + (last !== "" && last !== "\n" ? (last = "\n") : "");
  };
  return {
    messages(messages) {
      if (!isTTY && messages.some(({ params }) => isObject(params) && params.idempotencyKey)) held ??= new AnswerText();
      const answer = held ?? new AnswerText();
      let text = "";
      for (const update of messages.map(updateOf)) {
        // What is on a terminal cannot be taken back, so the new wording gets a line of its own.
        if (update?.sessionUpdate === "agent_message_chunk" && update.replaces) text += "\n";
        text += answer.addUpdate(update);
      }
      return held ? "" : shown(text);
    },
    endLine,
    end: ({ error }) => endLine() || (last === "" && !error ? "\n" : ""),
  };
}
