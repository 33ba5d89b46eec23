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
  format?: string;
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
  if (!kindOf(field).accepts(value)) throw refuse(`must be ${describeType(field)}`);
  const { choices, minimum = -Infinity, maximum = Infinity, pattern } = field;
  if (choices && ![value].flat().every((item) => choices.some((choice) => choice.value === item)))
    throw refuse(`must be ${describeType(field)}`);
  const size = typeof value === "number" ? value : typeof value === "boolean" ? 0 : [...(value as string)].length;
  const measure = typeof value === "number" ? "be" : "have a length of";
  if (size < minimum) throw refuse(`must ${measure} at least ${minimum}`);
  if (size > maximum) throw refuse(`must ${measure} at most ${maximum}`);
  if (pattern && !matches(pattern, String(value))) throw refuse(`must match ${pattern}`);
  return value as FieldValue;
}

interface Kind {
  name: string;
  accepts(value: unknown): boolean;
}

const isText = (value: unknown): value is string => typeof value === "string";
const textKind = (name: string, fits: (text: string) => boolean): Kind => ({
  name,
  accepts: (value) => isText(value) && fits(value),
});
// `Date` takes 30 February for a day in March.
const isDate = (text: string) => /^\d{4}-\d\d-\d\d$/.test(text) && new Date(text).toJSON()?.startsWith(text) === true;
const TIME = /^T([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d+)?(Z|[+-]\d\d:\d\d)$/i;

/** By type, or for text by format. */
const KINDS = new Map<unknown, Kind>([
  ["number", { name: "a number", accepts: Number.isFinite }],
  ["integer", { name: "a whole number", accepts: Number.isSafeInteger }],
  ["boolean", { name: "yes or no", accepts: (value) => typeof value === "boolean" }],
  ["array", { name: "a list", accepts: (value) => Array.isArray(value) && value.every(isText) }],
  ["email", textKind("an email address", (text) => /^[^\s@]+@[^\s@]+$/.test(text))],
  ["uri", textKind("a URL", (text) => URL.canParse(text))],
  ["date", textKind("a date such as 2027-01-31", isDate)],
  [
    "date-time",
    textKind("a time such as 2027-01-31T09:30:00Z", (text) => isDate(text.slice(0, 10)) && TIME.test(text.slice(10))),
  ],
]);

const kindOf = ({ type, format }: Field): Kind =>
  KINDS.get(type === "string" ? format : type) ?? { name: "text", accepts: isText };

function matches(pattern: string, text: string): boolean {
  try {
    return new RegExp(pattern, "u").test(text);
  } catch {
    // A pattern in another language's dialect is left to the agent, or the form could never be filled in.
    return true;
  }
}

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

export function describeType(field: Field): string {
  const values = field.choices?.map(({ value }) => value).join(", ");
  return values ? `${field.type === "array" ? "any" : "one"} of ${values}` : kindOf(field).name;
}
