import { usageError } from "../errors.ts";
import { nearest } from "../spelling.ts";
import { isObject } from "../wire.ts";

const listOf = (type: string) => (value: unknown) =>
  Array.isArray(value) && value.every((item) => typeof item === type);

export const FIELD_TYPES: Record<string, (value: unknown) => boolean> = {
  string: (value) => typeof value === "string",
  number: (value) => typeof value === "number",
  boolean: (value) => typeof value === "boolean",
  object: isObject,
  array: Array.isArray,
  unknown: (value) => value !== undefined,
  "string[]": listOf("string"),
  "number[]": listOf("number"),
};

/** A field of one of these names would be hidden by the context's own. */
export const CONTEXT_KEYS = ["input", "outputs", "results", "state", "services", "signal", "runShell", "item", "index"];

export function checkInput(spec: Record<string, string>, input: unknown): void {
  const refuse = (problem: string) =>
    usageError(
      `The flow's input ${problem}.`,
      `It takes ${JSON.stringify(spec)}, with --input-json or --input-file.`,
      "FLOW_INPUT_INVALID",
    );
  if (!isObject(input)) throw refuse("must be an object");
  const fields = Object.keys(spec);
  const unknown = Object.keys(input).find((field) => !fields.includes(field));
  if (unknown !== undefined)
    throw refuse(
      `has an unknown field "${unknown}"${fields.length > 0 ? `; the nearest is "${nearest(unknown, fields).word}"` : ""}`,
    );
  for (const [field, type] of Object.entries(spec)) {
    const value = Object.hasOwn(input, field) ? input[field] : undefined;
    if (value === undefined && type.endsWith("?")) continue;
    if (value === undefined) throw refuse(`lacks the field "${field}"`);
    if (!FIELD_TYPES[type.replace("?", "")]!(value))
      throw refuse(`field "${field}" must be of type ${type.replace("?", "")}`);
  }
}
