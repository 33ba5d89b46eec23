import { existsSync, readdirSync, statSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { BUILT_IN_PROFILES, defaultProfile, selectSuites, type Suite } from "../conformance/catalogue.ts";
import {
  type Case,
  caseListSchema,
  caseSchema,
  type Profile,
  profileSchema,
  type Protocol,
} from "../conformance/format.ts";
import { usageError } from "../model/errors.ts";
import { MAX_CONFIG_BYTES } from "./config/config.ts";
import { parseDocument, parseJsonc } from "./config/parse.ts";
import type { Flags } from "./flags.ts";
import { badInput, readUserFile } from "./user-files.ts";

const MAX_CASE_FILES = 1000;

/** What `--profile`, `--cases-dir` and `--case` choose. */
export function chosenSuites(flags: Flags, protocol: Protocol): Suite[] {
  const folder = flags["cases-dir"];
  const own = folder === undefined ? [] : readCases(resolve(folder));
  const ofFolder =
    folder === undefined ? [] : [{ id: basename(resolve(folder)), required_cases: own.map(({ id }) => id) }];
  const unnamed = () => {
    if (flags.case || flags.list) return [...ofFolder, ...BUILT_IN_PROFILES];
    return folder === undefined ? [defaultProfile(protocol)] : ofFolder;
  };
  return selectSuites(flags.profile?.flatMap(profilesNamed) ?? unnamed(), own, flags.case);
}

function profilesNamed(name: string): Profile[] {
  const builtIn = BUILT_IN_PROFILES.filter(({ id }) => name === "all" || name === id);
  if (builtIn.length > 0) return builtIn;
  if (!existsSync(name)) {
    const ids = BUILT_IN_PROFILES.map(({ id }) => id).join(", ");
    throw usageError(`"${name}" is neither a built-in profile nor a file.`, `Choose from: all, ${ids}.`);
  }
  const source = { name: resolve(name), code: "USAGE" } as const;
  return [parseDocument(readUserFile(source, MAX_CONFIG_BYTES), profileSchema, source)];
}

function readCases(folder: string): Case[] {
  if (!existsSync(folder) || !statSync(folder).isDirectory())
    throw usageError(`${folder} is not a directory.`, "Check `--cases-dir`.");
  // Editors and macOS leave hidden files with the same ending.
  const names = readdirSync(folder).filter((name) => /^[^.].*\.json$/i.test(name));
  if (names.length === 0) throw usageError(`${folder} has no .json file.`, "Check `--cases-dir`.");
  if (names.length > MAX_CASE_FILES)
    throw usageError(
      `${folder} has more than ${MAX_CASE_FILES} case files.`,
      "Split it, or put several cases in a file.",
    );
  const fileOf = new Map<string, string>();
  return names.sort().flatMap((name) => {
    const source = { name: join(folder, name), code: "USAGE" } as const;
    const text = readUserFile(source, MAX_CONFIG_BYTES);
    const cases = Array.isArray(parseJsonc(text, source))
      ? parseDocument(text, caseListSchema, source)
      : [parseDocument(text, caseSchema, source)];
    for (const { id } of cases) {
      if (fileOf.has(id)) throw badInput(source, `case ${id} is also in ${fileOf.get(id)}`, "Give each its own id.");
      fileOf.set(id, name);
    }
    return cases;
  });
}
