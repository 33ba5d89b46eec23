import type { WireEvent } from "../../model/events.ts";
import type { Outcome } from "../../model/outcome.ts";
import { messagesOf, textOf, updateOf } from "../../model/wire.ts";
import { inert } from "./inert.ts";
import type { Format } from "./output.ts";
import { ReadSuppressor } from "./suppress-reads.ts";
import { TextRenderer } from "./text.ts";

/** Turns a turn's traffic into the text for stdout. */
export interface TurnRenderer {
  traffic(event: WireEvent): string;
  /** Leaves the cursor at the start of a line, for something else to be printed. */
  pause(): string;
  end(outcome: Outcome): string;
}

export function turnRenderer(format: Format, suppressReads: boolean): TurnRenderer {
  const suppressor = suppressReads ? new ReadSuppressor() : undefined;
  const read = (event: WireEvent) =>
    suppressor ? messagesOf(event).map((message) => suppressor.filter(message, event.from)) : messagesOf(event);
  if (format === "text") return new TextRenderer(read);
  if (format === "quiet") return quietRenderer();
  const traffic = (event: WireEvent) =>
    suppressor
      ? read(event)
          .map((message) => `${JSON.stringify(message)}\n`)
          .join("")
      : event.lines;
  return { traffic, pause: () => "", end: () => "" };
}

/** The reply alone. In a pipe it is data, and stays exactly as the agent wrote it. */
function quietRenderer(): TurnRenderer {
  let last = "";
  const pause = () => {
    const midLine = last !== "" && last !== "\n";
    if (midLine) last = "\n";
    return midLine ? "\n" : "";
  };
  return {
    traffic(event) {
      const text = replyText(event);
      last = text.at(-1) ?? last;
      return process.stdout.isTTY ? inert(text) : text;
    },
    pause: () => (process.stdout.isTTY ? pause() : ""),
    end: ({ error }) => (last === "" && !error ? "\n" : pause()),
  };
}

export function replyText(event: WireEvent): string {
  let text = "";
  for (const message of event.from === "agent" ? messagesOf(event) : []) {
    const update = updateOf(message);
    if (update?.sessionUpdate === "agent_message_chunk") text += textOf(update.content);
  }
  return text;
}
