import type { ElicitationSchema } from "@agentclientprotocol/sdk";
import { usageError } from "./errors.ts";
import { isObject, objectsIn } from "./wire.ts";

/** An agent's question to a person: a form to fill in, or a page to visit. */
export interface Elicitation {
  message: string;
  requestedSchema?: ElicitationSchema;
  url?: string;
}

export type FieldValue = string | number | boolean | string[];
export type FormContent = Record<string, FieldValue>;

export interface Field {
  name: string;
  type: string;
  required: boolean;
  title?: string;
  description?: string;
  default?: FieldValue;
  choices?: { value: string; title?: string }[];
  minimum?: number;
  maximum?: number;
  pattern?: string;
}

export function formFields({ requestedSchema }: Elicitation): Field[] {
  return Object.entries(requestedSchema?.properties ?? {}).map(([name, property]) => {
    const given = Object.fromEntries(Object.entries(property).filter(([, value]) => value !== null));
    const { enum: plain, oneOf, anyOf } = isObject(given.items) ? given.items : given;
    const titled = objectsIn(oneOf ?? anyOf).map((option) => ({ value: option.const, title: option.title }));
    return {
      ...given,
      name,
      required: requestedSchema!.required?.includes(name) ?? false,
      choices: Array.isArray(plain) ? plain.map((value) => ({ value })) : titled.length > 0 ? titled : undefined,
      minimum: given.minimum ?? given.minLength ?? given.minItems,
      maximum: given.maximum ?? given.maxLength ?? given.maxItems,
    } as Field;
  });
}

/** The answers as the form wants them, with its defaults filled in. Text is read as the field's type. */
export function checkedContent(elicitation: Elicitation, given: Record<string, unknown> = {}): FormContent {
  const fields = formFields(elicitation);
  const unknown = Object.keys(given).find((name) => !fields.some((field) => field.name === name));
  if (unknown !== undefined)
    throw usageError(
      `The form has no field "${unknown}".`,
      `Its fields: ${fields.map(({ name }) => name).join(", ") || "none"}.`,
    );
  const answers = fields.map((field) => [
    field.name,
    checkedValue(field, Object.hasOwn(given, field.name) ? given[field.name] : undefined),
  ]);
  return Object.fromEntries(answers.filter(([, value]) => value !== undefined));
}

export function checkedValue(field: Field, given: unknown): FieldValue | undefined {
  const refuse = (need: string) =>
    usageError(`"${field.name}" ${need}.`, `Give it as --answer ${field.name}=VALUE.`, "BAD_ANSWER");
  if (given === undefined) {
    if (field.required && field.default === undefined) throw refuse("needs an answer");
    return field.default;
  }
  const value = typeof given === "string" ? parsed(field.type, given) : given;
  if (!(IS_TYPE[field.type] ?? IS_TYPE.string!)(value)) throw refuse(`must be ${describeType(field)}`);
  const { choices, minimum = -Infinity, maximum = Infinity, pattern } = field;
  if (choices && ![value].flat().every((item) => choices.some((choice) => choice.value === item)))
    throw refuse(`must be ${describeType(field)}`);
  const size = typeof value === "number" ? value : typeof value === "boolean" ? 0 : [...(value as string)].length;
  const measure = typeof value === "number" ? "be" : "have a length of";
  if (size < minimum) throw refuse(`must ${measure} at least ${minimum}`);
  if (size > maximum) throw refuse(`must ${measure} at most ${maximum}`);
  if (pattern && !new RegExp(pattern).test(String(value))) throw refuse(`must match ${pattern}`);
  return value as FieldValue;
}

const IS_TYPE: Record<string, (value: unknown) => boolean> = {
  string: (value) => typeof value === "string",
  number: Number.isFinite,
  integer: Number.isInteger,
  boolean: (value) => typeof value === "boolean",
  array: (value) => Array.isArray(value) && value.every((item) => typeof item === "string"),
};

function parsed(type: string, text: string): unknown {
  if (type === "number" || type === "integer") return text.trim() === "" ? text : Number(text);
  if (type === "boolean") return /^(true|y|yes)$/i.test(text) || (/^(false|n|no)$/i.test(text) ? false : text);
  return type === "array"
    ? text
        .split(",")
        .map((item) => item.trim())
        .filter(Boolean)
    : text;
}

export function describeType({ type, choices }: Field): string {
  const values = choices?.map(({ value }) => value).join(", ");
  if (values) return `${type === "array" ? "any" : "one"} of ${values}`;
  return { number: "a number", integer: "a whole number", boolean: "yes or no", array: "a list" }[type] ?? "text";
}
