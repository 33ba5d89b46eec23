import * as z from "zod/mini";
import { usageError } from "../errors.ts";
import { type PermissionPolicy, RULE_KINDS } from "../permissions.ts";
import { checked, described, text } from "../schemas.ts";

const MAX_RULES = 10_000;

const oneOrMore = <Schema extends z.ZodMiniType>(item: Schema, error: string) =>
  z.union([item, z.array(item).check(z.minLength(1))], { error });
const kinds = oneOrMore(z.enum(RULE_KINDS), `must be one of ${RULE_KINDS.join(", ")}, or a list of them`);
const pattern = text.check(z.maxLength(1024));
const glob = pattern.check(
  z.refine(
    (path) => !/^[^/]*[{,][/~]|^[^/]*\{[^}]*,[/~]|.\/\/./.test(path),
    "cannot have an absolute path inside braces, or //: give a list of patterns",
  ),
  z.refine((path) => path.split("**").length <= 4 && path.split("{").length <= 5, "has more than three ** or four {"),
  z.refine((path) => !/[^/{,]\*\*|\*\*[^/},]/.test(path), "must have ** alone between slashes, as in **/*.env"),
  z.refine((path) => !path.startsWith("!"), "cannot be negated: write a deny rule"),
  z.refine((path) => !/\\[^*?[\]{}\\]/.test(path), "must use / between folders"),
  z.refine((path) => !/[*?[{].*\/\.\.?(\/|$)/.test(path), "cannot have . or .. after a wildcard"),
  z.refine(
    (path) => path.split("/").every((segment) => segment.split(/\*+/).length <= 5),
    "has more than four * in one name",
  ),
);
const PATTERNS = "must be a pattern, or a list of them";

const rule = z
  .strictObject({
    allow: described("The tool kinds that it allows.", kinds),
    ask: described("The tool kinds that it asks a person about.", kinds),
    deny: described("The tool kinds that it refuses.", kinds),
    path: described("Only for these files: globs, relative to the session's directory.", oneOrMore(glob, PATTERNS)),
    command: described("Only for these commands, where * is any text.", oneOrMore(pattern, PATTERNS)),
  })
  .check(
    z.refine(
      ({ allow, ask, deny }) => [allow, ask, deny].filter(Boolean).length === 1,
      'needs exactly one of "allow", "ask" and "deny"',
    ),
    z.refine(({ path, command }) => !(path && command), 'cannot have both "path" and "command"'),
    z.refine(
      (given) => !given.command || kindsOf(given).every((kind) => kind === "execute" || kind === "*"),
      'with "command" must be about "execute"',
    ),
    z.refine(
      (given) =>
        !given.path || kindsOf(given).every((kind) => !["execute", "fetch", "think", "switch_mode"].includes(kind)),
      'with "path" must be about files',
    ),
  );

const kindsOf = ({ allow, ask, deny }: Partial<Record<"allow" | "ask" | "deny", string | string[]>>) =>
  [allow ?? ask ?? deny ?? []].flat();

const names = z.array(text.check(z.regex(/^(\*|[^*]*)$/, 'must be "*" or a whole name: for patterns, use "rules"')));

export const policySchema = z.strictObject({
  rules: described(
    "Deny beats ask beats allow, in any order. They come before the other keys.",
    z.array(rule).check(z.maxLength(MAX_RULES)),
  ),
  autoDeny: described("Tool kinds, names or titles that are refused. Checked first.", names),
  autoApprove: described("Tool kinds, names or titles that are allowed.", names),
  escalate: described("Tool kinds, names or titles that a person is asked about.", names),
  defaultAction: described(
    "For what no list names. Without it, the mode decides.",
    z.enum(["approve", "deny", "escalate"]),
  ),
});

/** For a policy that did not come from a file. A rule that is misspelt must not quietly match nothing. */
export const checkPolicy = (policy: unknown): PermissionPolicy =>
  checked(policySchema, policy, (problem) => usageError(`permissionPolicy: ${problem}`));
