import { isObject } from "../wire.ts";
import { extractJsonObject } from "./json.ts";

export interface Choices {
  choices: readonly string[];
  field: string;
  isLabel: boolean;
}

const listed = (choices: readonly string[], between = ", ") =>
  choices.map((choice) => JSON.stringify(choice)).join(between);

export function howToAnswer({ choices, field, isLabel }: Choices): string {
  if (isLabel) return `Answer with one of these words, and nothing else: ${choices.join(", ")}.`;
  const shape = `{\n  ${JSON.stringify(field)}: ${listed(choices, " | ")},\n  "reason": "a short justification"\n}`;
  return `Answer with one JSON object of this shape, and nothing else:\n${shape}`;
}

export const askAgain = (choices: Choices): string => `That answer could not be used. ${howToAnswer(choices)}`;

/** Gives the label, or in acpx's spelling the object that holds it. */
export function readDecision(reply: string, { choices, field, isLabel }: Choices): unknown {
  if (isLabel) return readLabel(reply, choices, field);
  const answer = extractJsonObject(reply);
  if (!isObject(answer)) throw new Error(`Decision response must be a JSON object, got ${typeof answer}`);
  if (choices.includes(answer[field] as string)) return answer;
  throw new Error(
    `Decision returned invalid ${field}=${JSON.stringify(answer[field])}; expected one of ${listed(choices)}`,
  );
}

/** A label inside a sentence does not count: "not a defect" holds one too. */
function readLabel(reply: string, choices: readonly string[], field: string): string {
  const bare = (text: string) =>
    text
      .slice(0, 1000)
      .replaceAll(/^[\s*_`"']+|[\s*_`"'.!]+$/g, "")
      .toLowerCase();
  const labelsIn = (texts: unknown[]) =>
    new Set(
      texts.flatMap((text) =>
        typeof text !== "string"
          ? []
          : choices.includes(text.trim())
            ? text.trim()
            : choices.filter((choice) => bare(choice) === bare(text)),
      ),
    );
  const lines = reply.split("\n").filter((line) => !/^\s*(```\w*)?\s*$/.test(line));
  // An item of a list is more likely an option than the answer.
  const alone = labelsIn([lines[0], lines.at(-1)].filter((line) => !line?.trimStart().startsWith("* ")));
  const [label, ...others] = alone.size > 0 ? alone : labelsIn(valuesIn(reply, field));
  if (label !== undefined && others.length === 0) return label;
  throw new Error(`Decision returned ${JSON.stringify(reply.slice(0, 200))}; expected one of ${listed(choices)}`);
}

function valuesIn(reply: string, field: string): unknown[] {
  try {
    const value = extractJsonObject(reply);
    return isObject(value) ? (field in value ? [value[field]] : Object.values(value)) : [value].flat();
  } catch {
    return [];
  }
}
