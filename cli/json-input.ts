import { resolve } from "node:path";
import { usageError } from "../model/errors.ts";
import { MIB } from "../model/limits.ts";
import type { Flags } from "./flags.ts";
import { readUserFile } from "./user-files.ts";

const MAX_INPUT_BYTES = 16 * MIB;

/** The value of `--input-json` or `--input-file`. */
export async function jsonInput(flags: Flags): Promise<unknown> {
  const file = flags["input-file"];
  const source = { name: file === undefined ? "--input-json" : resolve(file), code: "USAGE" } as const;
  const text = file === undefined ? flags["input-json"] : readUserFile(source, MAX_INPUT_BYTES);
  if (text === undefined) return undefined;
  // An unset shell variable must not answer a checkpoint.
  if (text.trim() === "") throw usageError(`${source.name} is empty.`, "Give it JSON, such as {}.");
  return (await import("./config/parse.ts")).parseJsonc(text, source);
}
