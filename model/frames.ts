import type { ChunkRun, Line, RawLine } from "./events.ts";
import { isObject, parseMessage, type RpcMessage, textOf, updateOf } from "./wire.ts";

/** One message, or a run of text chunks whose `message` holds all of their text. */
export interface Frame<Kind extends Line = Line> {
  line: Kind;
  message: RpcMessage;
}

/** Longer chunks gain nothing from a run, and would make the regular expression's stack grow. */
const MAX_CHUNK_CHARS = 2048;
// oxlint-disable-next-line no-control-regex
const STRING_BODY = /^(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*$/;

/**
 * Reads whole lines, and passes over those that are not JSON-RPC. An agent streams its answer as thousands of lines
 * that differ only in their text, so once the first is parsed, the rest need only be compared with it.
 */
export function readFrames(text: string): Frame<RawLine>[] {
  const lines = text.split("\n");
  const frames: Frame<RawLine>[] = [];
  for (let index = 0; index < lines.length;) {
    const line = lines[index++]!.trim();
    const message = line ? parseMessage(line) : undefined;
    if (!message) continue;
    const content = chunkContent(message);
    const run = content && runFrom(line, content.text, lines, index);
    if (run) {
      index += run.texts.length - 1;
      content.text = JSON.parse(`"${run.texts.join("")}"`) as string;
    }
    frames.push({ line: run ? { ...run, texts: run.texts.join("\n") } : line, message });
  }
  return frames;
}

/** A chunk that reports usage is counted each time that it comes, so it stays alone. */
function chunkContent(message: RpcMessage | undefined): { text: string } | undefined {
  const update = message && message.id === undefined ? updateOf(message) : undefined;
  const isChunk = update?.sessionUpdate === "agent_message_chunk" || update?.sessionUpdate === "agent_thought_chunk";
  return isChunk && !update._meta?.usage && isObject(update.content) && textOf(update.content)
    ? (update.content as { text: string })
    : undefined;
}

function runFrom(
  first: string,
  text: string,
  lines: string[],
  next: number,
): (Omit<ChunkRun, "texts"> & { texts: string[] }) | undefined {
  const quoted = text.length < MAX_CHUNK_CHARS && JSON.stringify(text);
  const at = quoted ? first.lastIndexOf(quoted) : -1;
  if (!quoted || at < 0) return undefined;
  const [before, after] = [first.slice(0, at + 1), first.slice(at + quoted.length - 1)];
  const texts = [quoted.slice(1, -1)];
  for (let line; (line = lines[next]) !== undefined; next++) {
    const end = line.length - after.length;
    if (end < before.length || end > before.length + MAX_CHUNK_CHARS) break;
    const body = line.slice(before.length, end);
    // Comparing slices is several times quicker than `startsWith` and `endsWith`.
    // oxlint-disable-next-line prefer-string-starts-ends-with
    if (line.slice(0, before.length) !== before || line.slice(end) !== after || !STRING_BODY.test(body)) break;
    texts.push(body);
  }
  // The same string may stand elsewhere in the line, so the place is proved by putting another there.
  const probe = text === "a" ? "b" : "a";
  const isTheText = texts.length > 1 && chunkContent(parseMessage(before + probe + after))?.text === probe;
  return isTheText ? { before, texts, after } : undefined;
}
