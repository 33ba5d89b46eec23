import { usageError } from "../../model/errors.ts";
import { describeDecider, RULE_KINDS } from "../../model/permissions.ts";
import { Engine } from "../../model/rules/engine.ts";
import { shellQuote } from "../../model/rules/shell-line.ts";
import { placeAt } from "../../transport/system/place.ts";
import type { Context } from "../context.ts";
import { permissionsFor } from "../permission-options.ts";
import { inertLine } from "../../model/inert.ts";

const KINDS: string[] = RULE_KINDS.filter((kind) => kind !== "*");

export async function check(context: Context): Promise<void> {
  const { flags, cwd, home, output } = context;
  const [kind = flags.command === undefined ? "" : "execute", ...targets] = [
    ...(flags.kind?.slice(-1) ?? []),
    ...context.args,
  ];
  if (!KINDS.includes(kind))
    throw usageError(
      `Name the request's kind: one of ${KINDS.join(", ")}.`,
      "For example: acpbus policy check edit src/main.ts",
    );
  // One argument is a shell line. Several are words that the user's own shell has already split.
  const line = targets.length > 1 ? targets.map(shellQuote).join(" ") : targets[0];
  const command = flags.command ?? (kind === "execute" ? line : undefined);
  const paths = [...(kind === "execute" || kind === "fetch" ? [] : targets), ...(flags.path ?? [])];
  const permissions = { ...(await permissionsFor(context)), nonInteractive: "deny" as const };
  const title = command ?? [kind, ...paths].join(" ");
  const { verdict, by } = new Engine(permissions, placeAt(cwd, home)).decide({ kind, title, paths, command });
  const rule = by.source === "rule" ? by.rule : undefined;
  await output.result({
    json: {
      action: "policy_check",
      decision: verdict,
      source: by.source,
      rule,
      reason: describeDecider(by),
      subject: by.subject,
    },
    text: inertLine(`${verdict}: ${describeDecider(by)}${by.subject ? `, for ${by.subject}` : ""}`),
    quiet: verdict,
  });
}
