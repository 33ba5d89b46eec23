import { objectsIn } from "../wire.ts";

/** For a field that should be text, whatever the agent really sent. */
export const asText = (value: unknown): string =>
  typeof value === "string" ? value : value == null ? "" : JSON.stringify(value);

export const diffsIn = (content: unknown) =>
  objectsIn(content)
    .filter(({ type }) => type === "diff")
    .map(({ path, oldText, newText }) => ({ path: asText(path), oldText: asText(oldText), newText: asText(newText) }));
