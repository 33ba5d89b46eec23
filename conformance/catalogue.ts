import { usageError } from "../model/errors.ts";
import { nearest } from "../model/spelling.ts";
import cancelRequest from "./cases/cancel-request.json" with { type: "json" };
import close from "./cases/close.json" with { type: "json" };
import config from "./cases/config.json" with { type: "json" };
import core from "./cases/core.json" with { type: "json" };
import fork from "./cases/fork.json" with { type: "json" };
import list from "./cases/list.json" with { type: "json" };
import load from "./cases/load.json" with { type: "json" };
import resume from "./cases/resume.json" with { type: "json" };
import schema from "./cases/schema.json" with { type: "json" };
import stdio from "./cases/stdio.json" with { type: "json" };
import v2 from "./cases/v2.json" with { type: "json" };
import type { Case, Profile, Protocol } from "./format.ts";

const BUILT_IN = [
  ["acp-core-v1", "The baseline: sessions, prompts, cancellation, errors and files", core],
  ["acp-load-v1", "session/load, after a restart", load],
  ["acp-resume-v1", "session/resume, after a restart", resume],
  ["acp-list-v1", "session/list", list],
  ["acp-fork-v1", "session/fork, which is unstable", fork],
  ["acp-close-v1", "session/close", close],
  ["acp-cancel-request-v1", "$/cancel_request", cancelRequest],
  ["acp-config-v1", "Config options", config],
  ["acp-schema-v1", "Every frame is valid against the schema", schema],
  ["acp-stdio-v1", "A clean stdout, and an exit at the end of stdin", stdio],
  ["acp-v2", "Version 2", v2],
] as [id: string, description: string, cases: Case[]][];

export const BUILT_IN_CASES: Case[] = BUILT_IN.flatMap(([, , cases]) => cases);

export const BUILT_IN_PROFILES: Profile[] = BUILT_IN.map(([id, description, cases]) => ({
  id,
  description,
  required_cases: cases.map((each) => each.id),
}));

export const defaultProfile = (protocol: Protocol): Profile => BUILT_IN_PROFILES.at(protocol === 2 ? -1 : 0)!;

/** A profile with its cases looked up. */
export interface Suite {
  id: string;
  description?: string;
  cases: Case[];
}

/**
 * The cases to run, each once. `own` take the place of built-in cases with the same id. `only` narrows the profiles to
 * those ids, and is the one way to run an optional case.
 */
export function selectSuites(profiles: Profile[], own: Case[], only?: string[]): Suite[] {
  const known = new Map([...BUILT_IN_CASES, ...own].map((each) => [each.id, each]));
  const taken = new Set<string>();
  const suites = profiles.map(({ id, description, required_cases, optional_cases = [] }) => {
    const wanted = only ? [...required_cases, ...optional_cases].filter((each) => only.includes(each)) : required_cases;
    const cases = wanted.flatMap((caseId) => {
      const found = known.get(caseId);
      if (!found)
        throw usageError(`Profile ${id} names an unknown case, ${caseId}.`, "Give its folder with `--cases-dir`.");
      if (taken.has(caseId)) return [];
      taken.add(caseId);
      return [found];
    });
    return { id, description, cases };
  });
  const missing = only?.find((id) => !taken.has(id));
  if (missing !== undefined && known.has(missing))
    throw usageError(`Case ${missing} is in none of the chosen profiles.`, "Leave out `--profile`.");
  if (missing !== undefined) {
    const hint = `The nearest is ${nearest(missing, [...known.keys()]).word}. \`--list\` shows them all.`;
    throw usageError(`Unknown case "${missing}".`, hint);
  }
  if (taken.size === 0) throw usageError("The profile has no cases.", "List their ids in `required_cases`.");
  return suites.filter(({ cases }) => cases.length > 0);
}
