import type { WireEvent } from "../../model/events.ts";
import type { Outcome } from "../../model/outcome.ts";
import { linesOf, mergedMessagesOf, messagesOf, replyText, type RpcMessage } from "../../model/wire.ts";
import { inert } from "./inert.ts";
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
  if (format === "json" && !suppressReads) return (event) => `${linesOf(event).join("\n")}\n`;
  const read = format === "json" ? messagesOf : mergedMessagesOf;
  const suppressor = suppressReads ? new ReadSuppressor() : undefined;
  return (event) =>
    renderer.messages(suppressor ? read(event).map((message) => suppressor.filter(message)) : read(event));
}

/** The reply alone. In a pipe it is data, and stays exactly as the agent wrote it. */
function quietRenderer(): MessageRenderer {
  let last = "";
  const endLine = () => (last !== "" && last !== "\n" ? (last = "\n") : "");
  return {
    messages(messages) {
      const text = replyText(messages);
      last = text.at(-1) ?? last;
      return process.stdout.isTTY ? inert(text) : text;
    },
    endLine,
    end: ({ error }) => (last === "" && !error ? "\n" : endLine()),
  };
}
