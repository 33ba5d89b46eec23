import { isObject } from "../../model/wire.ts";
import { CaseFailure } from "./traffic.ts";

/** What lies at a dotted path, in a value of any shape. */
export const at = (value: unknown, path: string): unknown =>
  path
    .split(".")
    .reduce(
      (inner, key) => (inner instanceof Object && Object.hasOwn(inner, key) ? Reflect.get(inner, key) : undefined),
      value,
    );

export const show = (value: unknown): string => JSON.stringify(value) ?? "nothing";

/** An object needs the pattern's keys, and a list an item for each of the pattern's. `[]` matches only itself. */
export function matches(value: unknown, pattern: unknown): boolean {
  if (Array.isArray(pattern)) {
    if (!Array.isArray(value)) return false;
    if (pattern.length === 0) return value.length === 0;
    return pattern.every((wanted) => value.some((item) => matches(item, wanted)));
  }
  if (!isObject(pattern)) return value === pattern;
  return isObject(value) && Object.entries(pattern).every(([key, wanted]) => matches(value[key], wanted));
}

/** The values that a case's steps have saved. */
export class Saved {
  private readonly values = new Map<string, unknown>();

  set(name: string, value: unknown): void {
    this.values.set(name, value);
  }

  /** `key` is a name, or a name and a dotted path into its value. */
  get(key: string): unknown {
    if (this.values.has(key)) return this.values.get(key);
    const [name = "", ...path] = key.split(".");
    if (!this.values.has(name)) throw new CaseFailure(`the case has saved nothing as "${name}"`);
    return at(this.values.get(name), path.join("."));
  }

  /** Replaces each string `$key` with that value. `$$` begins a string that really begins with `$`. */
  resolve(value: unknown): unknown {
    return mapStrings(value, (text) => {
      if (text.startsWith("$$")) return text.slice(1);
      return /^\$[^{]/.test(text) ? this.get(text.slice(1)) : this.withDirectory(text);
    });
  }

  /** Replaces `${cwd}` and `${cwd_url}` and no more, since a prompt may well hold a `$`. */
  withDirectory(value: unknown): unknown {
    return mapStrings(value, (text) => text.replaceAll(/\$\{(cwd|cwd_url)\}/g, (_, name) => String(this.get(name))));
  }
}

function mapStrings(value: unknown, change: (text: string) => unknown): unknown {
  if (typeof value === "string") return change(value);
  if (Array.isArray(value)) return value.map((item) => mapStrings(item, change));
  if (!isObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, mapStrings(item, change)]));
}
