import { existsSync } from "node:fs";
import { isAbsolute } from "node:path";
import * as z from "zod/mini";
import type { Caller, Work } from "../../model/commands.ts";
import { AcpbusError, runtimeError, usageError } from "../../model/errors.ts";
import { offerRefusal, refusalOf } from "../../model/farm/offer.ts";
import { MAX_TIMER_MS } from "../../model/limits.ts";
import { NON_INTERACTIVE_POLICIES, PERMISSION_MODES } from "../../model/permissions.ts";
import { type AgentCall, isAboutLogin } from "../../model/protocol/calls.ts";
import { isRestricted } from "../../model/rules/binding.ts";
import { policySchema } from "../../model/rules/schema.ts";
import { checked } from "../../model/schemas.ts";
import type { SessionSpec } from "../../model/session.ts";
import type { Home } from "../../transport/system/home.ts";
import { placeAt } from "../../transport/system/place.ts";
import { isWorktreeOf } from "../../transport/system/worktree.ts";
import type { Host } from "../supervisor/host.ts";

const ms = z.number().check(z.gte(0), z.lte(MAX_TIMER_MS));

/** All that a remote caller has a say in. Any other key is dropped. */
const optionsSchema = z.object({
  permissions: z.object({
    mode: z.enum(PERMISSION_MODES),
    nonInteractive: z.enum(NON_INTERACTIVE_POLICIES),
    waitMs: z.optional(ms),
    policy: z.optional(policySchema),
    asks: z.optional(z.enum(["undecided", "all"])),
    // Without their directories, which are another host's.
    inherited: z.optional(z.array(z.object({ mode: z.enum(PERMISSION_MODES), policy: z.optional(policySchema) }))),
    elicits: z.optional(z.boolean()),
    asker: z.optional(z.object({ pulse: z.string() })),
  }),
  fs: z.boolean(),
  terminal: z.boolean(),
  protocol: z.optional(z.literal([1, 2])),
  parent: z.optional(
    z.object({
      requestId: z.string(),
      agent: z.string(),
      depth: z.int().check(z.gt(0)),
      canAsk: z.boolean(),
      waiting: z.optional(z.array(z.string())),
      budget: z.optional(z.object({ maxTokens: z.optional(z.number()), maxCost: z.optional(z.number()) })),
    }),
  ),
  authPolicy: z.enum(["skip", "fail"]),
  ttlMs: ms,
  timeoutMs: z.optional(ms),
  retries: z.optional(z.int()),
  settleMs: z.optional(ms),
  verbose: z.optional(z.boolean()),
});

/** Holds remote work to the offer, and gives it this host's own command, environment and limits. */
export async function admitRemote(
  { settings, home }: Host,
  work: Work,
  spec: SessionSpec,
): Promise<Work & { caller: Caller }> {
  const [{ offered }, label] = [settings, `The host ${settings.name}`];
  const refuse = (problem: string, hint: string, detailCode: string) =>
    new AcpbusError(offerRefusal(`${label} ${problem}.`, hint, detailCode));
  const cwd = realPath(spec.cwd, home);
  const realOffer = offered?.offer && {
    ...offered.offer,
    roots: offered.offer.roots.map((root) => realPath(root, home)),
  };
  const wanted = [
    ...[spec.agent, ...(work.settings?.delegate ?? [])].map((agent) => ({ agent, cwd })),
    ...(spec.options?.directories ?? []).map((path) => ({ agent: spec.agent, cwd: realPath(path, home) })),
  ];
  for (const each of wanted) {
    const refusal = refusalOf(label, realOffer, each);
    if (refusal) throw new AcpbusError(refusal);
  }
  if (work.kind === "call" && isAboutLogin(work.call))
    throw refuse("keeps its agents' logins to itself", "Run the command on that host.", "AUTH_NOT_OFFERED");
  const { offer, disableExec, launch, policyAt } = offered!;
  if (!existsSync(cwd))
    throw runtimeError("CWD_MISSING", `${label} has no directory ${spec.cwd}.`, "Make it there, or check --cwd.");
  if (spec.worktree && !isWorktreeOf(spec, home))
    throw refuse("did not make this session's worktree", "Start afresh with `sessions new`.", "CWD_NOT_OFFERED");
  if (spec.oneShot && disableExec && work.kind === "prompt")
    throw refuse("runs no one-shot prompts", "Use a session instead.", "EXEC_DISABLED");
  const ceiling = { mode: offer.maxPermissions, policy: await policyAt(cwd) };
  if (spec.options?.allowedTools?.length && isRestricted(ceiling))
    throw refuse(
      "restricts remote work, and an agent does not ask about --allowed-tools",
      "Leave that flag out.",
      "TOOLS_NOT_OFFERED",
    );
  const options = checked(optionsSchema, work.options, (problem) => usageError(`The request is not valid: ${problem}`));
  const { caller, settleMs } = await launch(spec.agent);
  return {
    ...work,
    // The agent also holds the host's own conversations, so a call is always narrowed to an offered directory.
    ...(work.kind === "call" && { call: narrowed(work.call, spec.cwd) }),
    caller,
    options: { ...options, settleMs: options.settleMs ?? settleMs, permissions: { ...options.permissions, ceiling } },
  };
}

const narrowed = (call: AgentCall, cwd: string): AgentCall =>
  call.name === "list" ? { ...call, cwd } : call.name === "delete" ? { ...call, ifListedIn: cwd } : call;

/** A link inside a root may lead out of it, and a root may itself be a link. */
export const realPath = (path: string, home: Home): string =>
  (isAbsolute(path) && placeAt("/", home).real(path, "/")) || "?";
