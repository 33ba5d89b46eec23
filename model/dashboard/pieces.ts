// A page draws only the items in view, so a long message is several. Parsing one takes more than linear time.

const PIECE_CHARS = 4000;
export const LONGEST_PIECE_CHARS = 8000;
const MOST_LINES = /^(?:[^\n]*\n){200}/;
const LONGEST_OPENING_CHARS = 40;

const FENCE_OR_BREAK = /^ {0,3}(`{3,}(?=[^`\n]*$)|~{3,})(.*)$|\n\n(?=\S)/gm;

/** The first piece of some Markdown, and the rest. A code block that must be cut is closed, and opened again. */
export function cut(text: string): [head: string, rest: string] {
  const window = text.slice(0, latestEnd(text));
  const isTooLong = window.length < text.length;
  if (!isTooLong && text.length <= PIECE_CHARS) return [text, ""];
  let open: { fence: string; line: string } | undefined;
  for (const { 0: line, 1: fence, 2: info, index } of window.matchAll(FENCE_OR_BREAK)) {
    if (!fence) {
      if (!open && index >= PIECE_CHARS / 2) return [text.slice(0, index + 2), text.slice(index + 2)];
    } else if (!open) open = { fence, line };
    else if (fence.startsWith(open.fence) && info!.trim() === "") open = undefined;
  }
  if (!isTooLong) return [text, ""];
  const rest = text.slice(window.length);
  if (!open || open.line.length > LONGEST_OPENING_CHARS) return [window, rest];
  return [`${window.replace(/\n$/, "")}\n${open.fence}`, `${open.line}\n${rest}`];
}

/** After a line if there is one, and never inside a character. */
function latestEnd(text: string): number {
  const lines = MOST_LINES.exec(text.slice(0, LONGEST_PIECE_CHARS));
  if (lines) return lines[0].length;
  if (text.length <= LONGEST_PIECE_CHARS) return text.length;
  const line = text.lastIndexOf("\n", LONGEST_PIECE_CHARS - 1) + 1;
  if (line > PIECE_CHARS) return line;
  return LONGEST_PIECE_CHARS - (text.codePointAt(LONGEST_PIECE_CHARS - 1)! > 0xffff ? 1 : 0);
}
