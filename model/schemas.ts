import * as z from "zod/mini";
import { toDotPath } from "zod/v4/core";
import english from "zod/v4/locales/en.js";

/** An optional key, with its description for the published JSON Schema. */
export const described = <Schema extends z.ZodMiniType>(description: string, schema: Schema) =>
  z.optional(schema).check(z.describe(description));

export const text = z.string().check(z.regex(/\S/, "must not be empty"));

export const IN_ENGLISH = { error: english().localeError };

/** Gives the value as the schema reads it, or throws what `refuse` makes of the first problem. */
export function checked<Schema extends z.ZodMiniType>(
  schema: Schema,
  value: unknown,
  refuse: (problem: string) => Error,
): z.infer<Schema> {
  const { data, error } = z.safeParse(schema, value, IN_ENGLISH);
  if (!error) return data;
  const { path, message } = error.issues[0]!;
  throw refuse(`${toDotPath(path) || "the top level"}: ${message}`);
}
