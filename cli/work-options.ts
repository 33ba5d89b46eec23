import { statSync } from "node:fs";
import { resolve } from "node:path";
import type { McpServer } from "@agentclientprotocol/sdk";
import { prepareWork } from "../client/work.ts";
import { usageError } from "../model/errors.ts";
import { PERMISSION_MODES, type PermissionMode, type PermissionPolicy } from "../model/permissions.ts";
import type { SessionOptions } from "../model/session.ts";
import { numberFlag } from "./arguments.ts";
import { MAX_CONFIG_BYTES } from "./config/config.ts";
import type { McpServerEntry } from "./config/schema.ts";
import type { Context, NamedAgent } from "./context.ts";
import { readUserFile } from "./user-files.ts";

const parsing = () => Promise.all([import("./config/parse.ts"), import("./config/schema.ts")]);

/** Turns flags and config into how an agent is run. `interactive`: the caller stays, and can be asked. */
export async function workFor(
  context: Context,
  { agent = context.agent, interactive = false }: { agent?: NamedAgent; interactive?: boolean } = {},
) {
  const { flags, config, output } = context;
  const { values, project } = config;
  if (agent.fromProject) context.requireTrust(agent.fromProject);
  if (Object.keys(project.values.auth ?? {}).length > 0)
    context.requireTrust("sets variables for the agent through `auth`");
  const timeout = numberFlag(flags, "timeout", { positive: true }) ?? values.timeout;
  return prepareWork(agent, {
    permissionMode: permissionMode(context),
    nonInteractivePermissions: flags["non-interactive-permissions"] ?? values.nonInteractivePermissions,
    permissionPolicy: await policy(context),
    asks: interactive && output.canAsk ? "undecided" : undefined,
    authPolicy: flags["auth-policy"] ?? values.authPolicy,
    auth: values.auth,
    mcpServers: (await mcpServers(context)).map(toAcp),
    fs: !flags["no-fs"],
    terminal: !flags["no-terminal"],
    ttlMs: Math.ceil((numberFlag(flags, "ttl") ?? values.ttl) * 1000),
    timeoutMs: timeout ? Math.ceil(timeout * 1000) : undefined,
    retries: numberFlag(flags, "prompt-retries", { whole: true }),
    settleMs: agent.settleMs,
    verbose: flags.verbose,
    onProgress: (line) => output.progress(line),
  });
}

export function sessionOptions({ flags }: Context): SessionOptions {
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
  };
}

export function requireDirectory({ cwd }: Context): void {
  if (!statSync(cwd, { throwIfNoEntry: false })?.isDirectory())
    throw usageError(`${cwd} is not a directory.`, "Check `--cwd`.");
}

function permissionMode(context: Context): PermissionMode {
  const chosen = PERMISSION_MODES.find((mode) => context.flags[mode]);
  if (chosen) return chosen;
  const [mode, own] = [context.config.values.defaultPermissions, context.config.own.defaultPermissions];
  if (PERMISSION_MODES.indexOf(mode) > PERMISSION_MODES.indexOf(own))
    context.requireTrust(`loosens permissions to ${mode}`);
  return mode;
}

async function policy({ flags, cwd }: Context): Promise<PermissionPolicy | undefined> {
  if (flags.policy === undefined) return undefined;
  const [{ parseDocument }, { policySchema }] = await parsing();
  const inline = flags.policy.trimStart().startsWith("{");
  const source = { name: inline ? "--policy" : resolve(cwd, flags.policy), code: "USAGE" } as const;
  return parseDocument(inline ? flags.policy : readUserFile(source, MAX_CONFIG_BYTES), policySchema, source);
}

async function mcpServers(context: Context): Promise<McpServerEntry[]> {
  const file = context.flags["mcp-config"];
  if (file === undefined) {
    if (context.config.project.values.mcpServers?.length) context.requireTrust("adds MCP servers");
    return context.config.values.mcpServers;
  }
  const [{ parseDocument }, { mcpConfigSchema }] = await parsing();
  const source = { name: resolve(context.cwd, file), code: "RUNTIME" } as const;
  return parseDocument(readUserFile(source, MAX_CONFIG_BYTES), mcpConfigSchema, source).mcpServers;
}

/** ACP requires the lists that a config may leave out. */
function toAcp(server: McpServerEntry): McpServer {
  if ("url" in server) return { ...server, headers: server.headers ?? [] };
  const { name, command, args = [], env = [], _meta } = server;
  return { name, command, args, env, _meta };
}
