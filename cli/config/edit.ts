import { accessSync, chmodSync, constants, readFileSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { applyEdits, type JSONPath, modify } from "jsonc-parser";
import * as z from "zod/mini";
import { canonicalAgentName } from "../../model/agents.ts";
import { messageOf } from "../../model/errors.ts";
import { formatBytes } from "../../model/limits.ts";
import { type Home, makePrivateDirectory, writePrivateFile } from "../../transport/system/home.ts";
import { placeAt } from "../../transport/system/place.ts";
import { badInput, type Source } from "../user-files.ts";
import { type Layer, MAX_CONFIG_BYTES } from "./config.ts";
import { parseDocument, parseJsonc } from "./parse.ts";
import { type ConfigFile, configSchema } from "./schema.ts";

const BYTE_ORDER_MARK = "\ufeff";

/** A value for a path inside an agent's entry. The empty path is the whole entry. */
export type Change = [JSONPath, unknown];

export const ownConfigPath = (home: Home): string => join(home.root, "config.json");

/** Changes one agent in the user's own config, which `layer` has just read. */
export function saveAgent(home: Home, layer: Layer, name: string, changes: Change[]): void {
  const source = { name: ownConfigPath(home), code: "RUNTIME" } as const;
  // Our file hides acpx's from now on, so it starts as a copy of that.
  const before = layer.path === source.name ? (layer.text ?? "{}\n") : withoutUnknownKeys(layer.text!, source);
  const text = withAgent(before, name, changes, source);
  if (text === layer.text && layer.path === source.name) return;
  if (Buffer.byteLength(BYTE_ORDER_MARK + text) > MAX_CONFIG_BYTES)
    throw badInput(source, `would be larger than the limit of ${formatBytes(MAX_CONFIG_BYTES)}`, "Shorten it.");
  parseDocument(text, configSchema, source);
  try {
    replaceFile(placeAt(home.root, home).real(source.name, home.root) ?? source.name, text);
  } catch (error) {
    throw badInput(source, `cannot be written (${messageOf(error)})`, "Make it and its folder writable.");
  }
}

/** Keeps the text's comments, indentation and line ends. */
export function withAgent(text: string, name: string, changes: Change[], source: Source): string {
  const { agents = {} } = parseJsonc(text, source) as ConfigFile;
  const key = Object.keys(agents).findLast((spelling) => canonicalAgentName(spelling) === name) ?? name;
  const indent = /^[ \t]+(?=")/m.exec(text)?.[0] ?? "  ";
  const options = {
    formattingOptions: { insertSpaces: indent[0] === " ", tabSize: indent.length },
    // A new last key would come between the old one and the comment on its line.
    getInsertionIndex: () => 0,
  };
  return changes.reduce(
    (edited, [path, value]) => applyEdits(edited, modify(edited, ["agents", key, ...path], value, options)),
    text,
  );
}

/** They are ignored in acpx's file, and would be refused in ours. */
function withoutUnknownKeys(text: string, source: Source): string {
  const values = parseJsonc(text, source);
  for (const issue of z.safeParse(configSchema, values).error?.issues ?? []) {
    if (issue.code !== "unrecognized_keys") continue;
    const holder = issue.path.reduce((value, step) => Object(value)[step], values);
    for (const key of issue.keys) delete Object(holder)[key];
  }
  return `${JSON.stringify(values, null, 2)}\n`;
}

function replaceFile(path: string, text: string): void {
  const old = statSync(path, { throwIfNoEntry: false });
  // A rename would replace even a file that its owner has made read-only.
  if (old) accessSync(path, constants.W_OK);
  const isMarked = old && readFileSync(path, "utf8").startsWith(BYTE_ORDER_MARK);
  makePrivateDirectory(dirname(path));
  writePrivateFile(path, isMarked ? BYTE_ORDER_MARK + text : text, { durable: true });
  if (old) chmodSync(path, old.mode);
}
