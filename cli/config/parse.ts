import { type ParseError, parse, printParseErrorCode, visit } from "jsonc-parser";
import * as z from "zod/mini";
import { toDotPath } from "zod/v4/core";
import { IN_ENGLISH } from "../../model/schemas.ts";
import { nearest } from "../../model/spelling.ts";
import { badInput, type Source } from "../user-files.ts";

const MISSPELLING_EDITS = 3;
const MAX_DEPTH = 64;

/**
 * Reads JSON as people write it, with comments and trailing commas, and checks it against a schema.
 * `lenient` ignores unknown keys that look like no misspelling, as acpx's own files may hold some.
 */
export function parseDocument<Schema extends z.ZodMiniType>(
  text: string,
  schema: Schema,
  source: Source,
  { lenient = false } = {},
): z.infer<Schema> {
  const value = parseJsonc(text, source);
  const result = z.safeParse(schema, value, IN_ENGLISH);
  // A misspelt key often causes other complaints, and is the one worth reporting.
  const issues = result.error?.issues
    .flatMap(withinUnion)
    .toSorted((a, b) => Number(b.code === "unrecognized_keys") - Number(a.code === "unrecognized_keys"));
  for (const issue of issues ?? []) {
    const where = (...path: PropertyKey[]) => toDotPath([...issue.path, ...path]) || "the top level";
    if (issue.code !== "unrecognized_keys") throw badInput(source, `${where()}: ${issue.message}`);
    for (const key of issue.keys) {
      const { word, edits } = nearest(key, keysAt(z.toJSONSchema(schema), issue.path));
      if (!lenient || issue.path[0] === "permissionPolicy" || edits <= Math.min(MISSPELLING_EDITS, key.length / 3)) {
        throw badInput(source, `unknown key "${where(key)}". The nearest valid key is "${word}".`);
      }
    }
  }
  return value as z.infer<Schema>;
}

/** Where the value is an object and one choice is too, that choice's complaints say more than the union's. */
function withinUnion(issue: z.core.$ZodIssue): z.core.$ZodIssue[] {
  const isInner = (inner: z.core.$ZodIssue) => inner.code === "unrecognized_keys" || typeof inner.path[0] === "string";
  const fitting = issue.code === "invalid_union" ? issue.errors.filter((choice) => choice.some(isInner)) : [];
  return fitting.length === 1
    ? fitting[0]!.map((inner) => ({ ...inner, path: [...issue.path, ...inner.path] }))
    : [issue];
}

export function parseJsonc(text: string, source: Source): unknown {
  const options = { allowTrailingComma: true, allowEmptyContent: true };
  const open: Set<string>[] = [];
  const enter = () => {
    if (open.push(new Set()) > MAX_DEPTH) throw badInput(source, `nested deeper than ${MAX_DEPTH} levels`);
  };
  visit(
    text,
    {
      onObjectBegin: enter,
      onArrayBegin: enter,
      onObjectEnd: () => void open.pop(),
      onArrayEnd: () => void open.pop(),
      onObjectProperty(key, _offset, _length, line) {
        if (open.at(-1)!.has(key))
          throw badInput(source, `line ${line + 1}: "${key}" is given twice`, "Keep one of them.");
        open.at(-1)!.add(key);
      },
      onError(error: ParseError["error"], _offset, _length, line, column) {
        const problem = printParseErrorCode(error)
          .replaceAll(/(?<=.)[A-Z]/g, " $&")
          .toLowerCase();
        throw badInput(source, `line ${line + 1}, column ${column + 1}: not valid JSON (${problem})`);
      },
    },
    options,
  );
  const value: unknown = parse(text, [], options);
  return value === undefined ? {} : value;
}

type JsonSchema = z.core.JSONSchema.JSONSchema;

function keysAt(schema: JsonSchema, [step, ...rest]: PropertyKey[]): string[] {
  const branches = schema.oneOf ?? schema.anyOf;
  if (branches) return branches.flatMap((branch) => keysAt(branch, step === undefined ? [] : [step, ...rest]));
  if (step === undefined) return Object.keys(schema.properties ?? {});
  return keysAt(
    (schema.properties?.[String(step)] ?? schema.items ?? schema.additionalProperties ?? {}) as JsonSchema,
    rest,
  );
}
