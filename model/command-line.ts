import { usageError } from "./errors.ts";

const WORD = /(?:[^\s"'\\]|\\.?|"(?:[^"\\]|\\.)*"|'[^']*')+|["']/gs;
const QUOTING = /"((?:[^"\\]|\\.)*)"|'([^']*)'|\\([\s"'\\])/gs;

/** Splits on whitespace and quotes. Nothing is expanded: no shell is involved. */
export function splitCommandLine(line: string): string[] {
  const words = line.match(WORD) ?? [];
  if (words.some((word) => word === '"' || word === "'")) {
    throw usageError(`The agent command has an unclosed quote: ${line}`);
  }
  if (words.length === 0) throw usageError("The agent command is empty.");
  return words.map((word) =>
    word.replaceAll(QUOTING, (_, double?: string, single?: string, escaped?: string) => {
      return double?.replaceAll(/\\(["\\])/g, "$1") ?? single ?? escaped!;
    }),
  );
}

export function joinCommandLine(argv: readonly string[]): string {
  return argv
    .map((word) => (/^[\w@%+=:,./^~-]+$/.test(word) ? word : `"${word.replaceAll(/["\\]/g, "\\$&")}"`))
    .join(" ");
}
