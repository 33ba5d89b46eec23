import { resolve } from "node:path";
import { combinePolicies, PERMISSION_MODES, type PermissionPolicy, type Permissions } from "../model/permissions.ts";
import { loosens } from "../model/rules/binding.ts";
import { MAX_CONFIG_BYTES } from "./config/config.ts";
import type { Context } from "./context.ts";
import { readUserFile } from "./user-files.ts";

/** The mode and policy of this command. Whatever the project's config would loosen needs trust. */
export async function permissionsFor(context: Context): Promise<Pick<Permissions, "mode" | "policy">> {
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
  return parseDocument(inline ? flags.policy : readUserFile(source, MAX_CONFIG_BYTES), policySchema, source);
}
