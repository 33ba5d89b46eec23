import { RequestError } from "@agentclientprotocol/sdk";

/** Past this, Node's timers fire at once. */
const LARGEST_NUMBER = 2 ** 31 - 1;

/** The first word, and everything after the one space that follows it, untouched. */
export function splitFirstWord(text: string): [word: string, rest: string] {
  const [head, word = ""] = /^\s*(\S*)\s?/.exec(text)!;
  return [word, text.slice(head.length)];
}

/** Words, where quotes keep spaces together. There are no escapes and no expansion. */
export function splitWords(text: string): string[] {
  return [...text.matchAll(/"([^"]*)"|'([^']*)'|\S+/g)].map((match) => match[1] ?? match[2] ?? match[0]);
}

export function required(value: string | undefined, name: string): string {
  if (value) return value;
  throw RequestError.invalidParams(undefined, `${name} is missing; see "help"`);
}

export function wholeNumber(value: string | undefined, name: string): number {
  if (/^\d+$/.test(required(value, name)) && Number(value) <= LARGEST_NUMBER) return Number(value);
  throw RequestError.invalidParams(undefined, `${name} must be a whole number up to ${LARGEST_NUMBER}; got "${value}"`);
}

export function oneOf<T extends string>(choices: readonly T[], value: unknown, what: string): T {
  const choice = choices.find((candidate) => candidate === value);
  if (choice) return choice;
  throw RequestError.invalidParams(undefined, `${what} must be one of ${choices.join(", ")}; got "${String(value)}"`);
}
