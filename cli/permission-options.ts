import { resolve } from "node:path";
import { combinePolicies, PERMISSION_MODES, type PermissionPolicy, type Permissions } from "../model/permissions.ts";
import { loosens } from "../model/rules/binding.ts";
import { MAX_CONFIG_BYTES, readProjectLayer } from "./config/config.ts";
import type { Context } from "./context.ts";
import { badInput, readUserFile } from "./user-files.ts";

/** The mode and policy of this command. A session in a folder above also keeps whatever the config there restricts. */
export async function permissionsFor(
  context: Context,
  directory = context.cwd,
): Promise<Pick<Permissions, "mode" | "policy">> {
  const here = await permissionsHere(context);
  if (directory === context.cwd) return here;
  const { defaultPermissions = here.mode, permissionPolicy } = (await readProjectLayer(directory)).values;
  const mode =
    PERMISSION_MODES.find((candidate) => context.flags[candidate]) ??
    PERMISSION_MODES.find((candidate) => candidate === here.mode || candidate === defaultPermissions)!;
  const { denials, questions } = restrictionsOf(permissionPolicy);
  return { mode, policy: combinePolicies(here.policy, denials, loosens(questions, here) ? undefined : questions) };
}

/** The parts of a policy that need no trust. */
export function restrictionsOf({ rules = [], autoDeny, escalate, defaultAction }: PermissionPolicy = {}) {
  const denials = {
    rules: rules.filter((rule) => rule.deny),
    autoDeny,
    defaultAction: defaultAction === "deny" ? defaultAction : undefined,
  };
  const questions = {
    rules: rules.filter((rule) => rule.ask),
    escalate,
    defaultAction: defaultAction === "escalate" ? defaultAction : undefined,
  };
  return { denials, questions };
}

/** Whatever the project's config would loosen needs trust. */
async function permissionsHere(context: Context): Promise<Pick<Permissions, "mode" | "policy">> {
  const { values, own, project } = context.config;
  const chosen = PERMISSION_MODES.find((mode) => context.flags[mode]);
  const [mode, ownMode] = [chosen ?? values.defaultPermissions, chosen ?? own.defaultPermissions];
  if (PERMISSION_MODES.indexOf(mode) > PERMISSION_MODES.indexOf(ownMode))
    context.requireTrust(`loosens permissions to ${mode}`);
  const given = await givenPolicy(context);
  const withoutProject = { mode: ownMode, policy: combinePolicies(own.permissionPolicy, given) };
  if (loosens(project.values.permissionPolicy, withoutProject))
    context.requireTrust("has a policy that loosens permissions");
  return { mode, policy: combinePolicies(values.permissionPolicy, given) };
}

async function givenPolicy({ flags, cwd }: Context): Promise<PermissionPolicy | undefined> {
  if (flags.policy === undefined) return undefined;
  const [{ parseDocument }, { policySchema }] = await Promise.all([
    import("./config/parse.ts"),
    import("../model/rules/schema.ts"),
  ]);
  const inline = flags.policy.trimStart().startsWith("{");
  const source = { name: inline ? "--policy" : resolve(cwd, flags.policy), code: "USAGE" } as const;
  const text = inline ? flags.policy : readUserFile(source, MAX_CONFIG_BYTES);
  // A file that was cut short must not quietly lift its deny rules.
  if (text.trim() === "") throw badInput(source, "is empty", "For a policy with no rules, write {}.");
  return parseDocument(text, policySchema, source);
}
