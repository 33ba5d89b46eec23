import { statSync } from "node:fs";
import { resolve } from "node:path";
import { directoryOn } from "../client/directory.ts";
import { prepareWork } from "../client/work.ts";
import { usageError } from "../model/errors.ts";
import type { Budget } from "../model/budget.ts";
import type { SessionOptions } from "../model/session.ts";
import { agentRow, canonicalAgentName, DEMO_AGENT } from "../model/agents.ts";
import { checkedDelegates } from "../model/delegation.ts";
import { type Settings, someSettings } from "../model/settings.ts";
import { numberFlag } from "./arguments.ts";
import { MAX_CONFIG_BYTES, toAcp } from "./config/config.ts";
import type { McpServerEntry } from "./config/schema.ts";
import type { Context, NamedAgent } from "./context.ts";
import { permissionsFor } from "./permission-options.ts";
import { readUserFile } from "./user-files.ts";

interface Circumstances {
  /** The caller stays, and can be asked. */
  interactive?: boolean;
  /** The session's. */
  directory?: string;
}

/** Turns flags and config into how an agent is run. */
export async function workFor(
  context: Context,
  { agent = context.agent, ...circumstances }: Circumstances & { agent?: NamedAgent } = {},
  adjust = (given: Parameters<typeof prepareWork>[1]) => given,
) {
  if (agent.fromProject) context.requireTrust(agent.fromProject);
  const given = adjust(await workOptionsFor(context, circumstances));
  return prepareWork(context.flags.on === undefined ? agent : undefined, { ...given, settleMs: agent.settleMs });
}

export async function workOptionsFor(
  context: Context,
  { interactive, directory }: Circumstances,
): Promise<Parameters<typeof prepareWork>[1]> {
  const { flags, config, output } = context;
  const { values, project } = config;
  const isRemote = flags.on !== undefined;
  if (!isRemote && Object.keys(project.values.auth ?? {}).length > 0)
    context.requireTrust("sets variables for the agent through `auth`");
  const timeout = numberFlag(flags, "timeout", { positive: true }) ?? values.timeout;
  const approvalTimeout = numberFlag(flags, "approval-timeout", { positive: true });
  const { mode, policy } = await permissionsFor(context, directory);
  return {
    permissionMode: mode,
    approvalTimeoutMs: approvalTimeout && Math.ceil(approvalTimeout * 1000),
    nonInteractivePermissions: flags["non-interactive-permissions"] ?? values.nonInteractivePermissions,
    permissionPolicy: policy,
    asks: interactive && output.canAsk ? "undecided" : undefined,
    elicits: (interactive && output.canAsk) || undefined,
    protocol: flags.protocol && (Number(flags.protocol) as 1 | 2),
    authPolicy: flags["auth-policy"] ?? values.authPolicy,
    auth: values.auth,
    mcpServers: isRemote ? [] : (await mcpServers(context)).map(toAcp),
    fs: !flags["no-fs"],
    terminal: !flags["no-terminal"],
    ttlMs: Math.ceil((numberFlag(flags, "ttl") ?? values.ttl) * 1000),
    timeoutMs: timeout ? Math.ceil(timeout * 1000) : undefined,
    retries: numberFlag(flags, "prompt-retries", { whole: true }),
    verbose: flags.verbose,
    onProgress: (line) => output.progress(line),
  };
}

export function sessionOptions({ flags, cwd }: Context): SessionOptions {
  const directories = flags["add-dir"]?.map((path) => directoryOn(flags.on, resolve(cwd, path)));
  for (const directory of directories ?? []) requireDirectory({ cwd: directory, flags }, "--add-dir");
  const append = flags["append-system-prompt"];
  for (const name of ["model", "system-prompt", "append-system-prompt"] as const) {
    if (flags[name]?.trim() === "") throw usageError(`--${name} must not be empty.`);
  }
  return {
    model: flags.model,
    allowedTools: flags["allowed-tools"]
      ?.split(",")
      .map((tool) => tool.trim())
      .filter(Boolean),
    maxTurns: numberFlag(flags, "max-turns", { whole: true, positive: true }),
    systemPrompt: append === undefined ? flags["system-prompt"] : { append },
    directories,
  };
}

/** What the flags choose for the session, from this request on. */
export function settingsOf(context: Context): Settings | undefined {
  const names = context.flags.delegate?.split(",").map((name) => canonicalAgentName(name));
  const delegate = names && checkedDelegates(names);
  const unknown =
    context.flags.on === undefined &&
    delegate?.find(
      (name) => name !== DEMO_AGENT && !agentRow(name) && !Object.hasOwn(context.config.values.agents, name),
    );
  if (unknown)
    throw usageError(
      `There is no agent "${unknown}" to delegate to.`,
      "`acpbus agents` lists them. Add others to the config.",
    );
  return someSettings({ model: sessionOptions(context).model, budget: budgetOf(context), delegate });
}

function budgetOf({ flags }: Context): Budget | undefined {
  const limit = (name: "max-tokens" | "max-cost") =>
    flags[name] === "none" ? Infinity : numberFlag(flags, name, { positive: true, whole: name === "max-tokens" });
  const [maxTokens, maxCost] = [limit("max-tokens"), limit("max-cost")];
  return (maxTokens ?? maxCost) ? { maxTokens, maxCost } : undefined;
}

export function requireDirectory({ cwd, flags }: Pick<Context, "cwd" | "flags">, flag = "--cwd"): void {
  if (flags.on === undefined && !statSync(cwd, { throwIfNoEntry: false })?.isDirectory())
    throw usageError(`${cwd} is not a directory.`, `Check \`${flag}\`.`);
}

async function mcpServers(context: Context): Promise<McpServerEntry[]> {
  const file = context.flags["mcp-config"];
  if (file === undefined) {
    if (context.config.project.values.mcpServers?.length) context.requireTrust("adds MCP servers");
    return context.config.values.mcpServers;
  }
  const [{ parseDocument }, { mcpConfigSchema }] = await Promise.all([
    import("./config/parse.ts"),
    import("./config/schema.ts"),
  ]);
  const source = { name: resolve(context.cwd, file), code: "RUNTIME" } as const;
  return parseDocument(readUserFile(source, MAX_CONFIG_BYTES), mcpConfigSchema, source).mcpServers;
}
