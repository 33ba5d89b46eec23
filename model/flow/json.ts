import { parseJson } from "../wire.ts";

export type JsonObjectParseMode = "strict" | "fenced" | "compat";

/** Keeps a long reply full of brackets from taking quadratic time. */
const MAX_SCANNED_CHARS = 32 * 1024 * 1024;

/** `strict` reads the whole text, `fenced` also a fenced block, and `compat` also the first object or array in it. */
export function parseJsonObject(text: string, { mode = "compat" }: { mode?: JsonObjectParseMode } = {}): unknown {
  const trimmed = String(text ?? "").trim();
  if (trimmed === "") throw new Error("Expected JSON output, got empty text");
  for (const candidate of candidatesIn(trimmed, mode)) {
    const value = parseJson(candidate);
    if (value !== undefined) return value;
  }
  throw new Error(`Could not parse JSON from assistant output:\n${trimmed}`);
}

export const parseStrictJsonObject = (text: string): unknown => parseJsonObject(text, { mode: "strict" });
export const extractJsonObject = (text: string): unknown => parseJsonObject(text);

function* candidatesIn(text: string, mode: JsonObjectParseMode): Generator<string> {
  yield text;
  if (mode === "strict") return;
  const pieces = text.split("```");
  for (let index = 1; index < pieces.length - 1; index += 2) yield pieces[index]!.replace(/^json/i, "");
  // The JSON may hold fences of its own.
  if (pieces.length > 3) yield pieces.slice(1, -1).join("```").replace(/^json/i, "");
  if (mode === "fenced") return;
  let scanned = 0;
  for (const { index: start } of text.matchAll(/[{[]/g)) {
    const end = closingOf(text, start);
    if (end) yield text.slice(start, end);
    if ((scanned += (end ?? text.length) - start) > MAX_SCANNED_CHARS) return;
  }
}

/** Just past the bracket that closes the one at `start`. */
function closingOf(text: string, start: number): number | undefined {
  for (let [at, depth, inString] = [start, 0, false]; at < text.length; at++) {
    const character = text[at]!;
    if (inString && character === "\\") at++;
    else if (character === '"') inString = !inString;
    else if (!inString && (character === "{" || character === "[")) depth++;
    else if (!inString && (character === "}" || character === "]") && --depth === 0) return at + 1;
  }
  return undefined;
}
