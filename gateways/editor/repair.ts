import type { Fields } from "../../model/protocol/v2-shapes.ts";

/** What some kind of update cannot do without. */
const REQUIRED = new Set([
  "sessionUpdate",
  "toolCallId",
  "title",
  "content",
  "entries",
  "availableCommands",
  "configOptions",
  "used",
  "size",
]);

/** The update without the fields and list items that the schema refuses, or nothing if it cannot do without one. */
export function repaired(update: Fields, isValid: (update: object) => boolean): Fields | undefined {
  if (isValid(update)) return update;
  const fields = Object.entries(update).filter(([, value]) => value != null);
  const core = Object.fromEntries(
    fields.filter(([key]) => REQUIRED.has(key)).map(([key, value]) => [key, Array.isArray(value) ? [] : value]),
  );
  if (!isValid(core)) return undefined;
  const fits = (key: string, value: unknown) => isValid({ ...core, [key]: value });
  const kept = fields
    .map(([key, value]) => [key, Array.isArray(value) ? value.filter((item) => fits(key, [item])) : value] as const)
    .filter(([key, value]) => fits(key, value));
  return Object.fromEntries(kept);
}
