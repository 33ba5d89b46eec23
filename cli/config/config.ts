import { existsSync } from "node:fs";
import { join } from "node:path";
import type { McpServer } from "@agentclientprotocol/sdk";
import { agentByCommand, agentByName, agentByUrl } from "../../client/agents.ts";
import { DEFAULT_TTL_MS } from "../../client/work.ts";
import { type AgentChoice, canonicalAgentName, DEFAULT_AGENT } from "../../model/agents.ts";
import { splitCommandLine } from "../../model/command-line.ts";
import { DEFAULT_QUEUE_DEPTH, MIB } from "../../model/limits.ts";
import { combinePolicies } from "../../model/permissions.ts";
import { acpxHome, type Home, PROJECT_CONFIG_NAMES } from "../../transport/system/home.ts";
import { badInput, readUserFile } from "../user-files.ts";
import type { ConfigFile, McpServerEntry } from "./schema.ts";

export const MAX_CONFIG_BYTES = MIB;

/** They are about the host, and a cloned folder must have no say in them. */
const HOST_KEYS = ["maxAgents", "offer", "bus", "hostName", "webhooks", "metrics"] as const;
type Optional = "permissionPolicy" | (typeof HOST_KEYS)[number];

export const DEFAULTS: Values = {
  defaultAgent: DEFAULT_AGENT,
  defaultPermissions: "approve-reads",
  nonInteractivePermissions: "deny",
  authPolicy: "skip",
  ttl: DEFAULT_TTL_MS / 1000,
  timeout: null,
  queueMaxDepth: DEFAULT_QUEUE_DEPTH,
  format: "text",
  agents: {},
  auth: {},
  mcpServers: [],
  disableExec: false,
  permissionPolicy: undefined,
  ...Object.fromEntries(HOST_KEYS.map((key) => [key, undefined])),
};

export type Values = Required<Omit<ConfigFile, "$schema" | Optional>> & Pick<ConfigFile, Optional>;

export interface Layer {
  path: string;
  /** Absent if there is no such file. */
  text?: string;
  values: ConfigFile;
}

export interface Config {
  values: Values;
  /** What `values` would be without the project's file. */
  own: Values;
  global: Layer;
  project: Layer;
}

/** The project's file over the user's, over the defaults. Where one of ours is absent, acpx's is read in its place. */
export async function loadConfig(home: Home, cwd: string): Promise<Config> {
  const { own, global } = await readOwnConfig(home);
  const project = await readProjectLayer(cwd);
  return { values: merge(own, project.values), own, global, project };
}

export async function readOwnConfig(home: Home): Promise<Pick<Config, "own" | "global">> {
  const global = await readLayer(join(home.root, "config.json"), join(acpxHome(), "config.json"));
  return { global, own: merge(DEFAULTS, global.values) };
}

export async function readProjectLayer(directory: string): Promise<Layer> {
  const layer = await readLayer(join(directory, PROJECT_CONFIG_NAMES[0]!), join(directory, PROJECT_CONFIG_NAMES[1]!));
  const key = HOST_KEYS.find((name) => layer.values[name] !== undefined);
  if (!key) return layer;
  throw badInput(
    { name: layer.path, code: "RUNTIME" },
    `"${key}" cannot be set by a project`,
    "Move it to your own config file.",
  );
}

/** The agent of that name in the config, or else the built-in one. */
export function configuredAgent({ agents }: Values, name: string): AgentChoice & { settleMs?: number } {
  const key = canonicalAgentName(name);
  if (!Object.hasOwn(agents, key)) return agentByName(name);
  const { argv, command = "", args, env, protocol, settleMs, url, ...grants } = agents[key]!;
  if (url) return { ...agentByUrl({ url, ...grants }), env, protocol, settleMs };
  return {
    ...agentByCommand(argv ?? (args ? [command, ...args] : splitCommandLine(command))),
    env,
    protocol,
    settleMs,
  };
}

/** ACP requires the lists that a config may leave out. */
export function toAcp(server: McpServerEntry): McpServer {
  if ("url" in server) return { ...server, headers: server.headers ?? [] };
  const { name, command, args = [], env = [], _meta } = server;
  return { name, command, args, env, _meta };
}

async function readLayer(ours: string, theirs: string): Promise<Layer> {
  const path = [ours, theirs].find((candidate) => existsSync(candidate));
  if (!path) return { path: ours, values: {} };
  const source = { name: path, code: "RUNTIME" } as const;
  const text = readUserFile(source, MAX_CONFIG_BYTES);
  const [{ parseDocument }, { configSchema }] = await Promise.all([import("./parse.ts"), import("./schema.ts")]);
  const values = parseDocument(text, configSchema, source, { lenient: path === theirs });
  const agents = Object.entries(values.agents ?? {}).map(([name, agent]) => [canonicalAgentName(name), agent]);
  return { path, text, values: { ...values, agents: Object.fromEntries(agents) } };
}

function merge(base: Values, over: ConfigFile): Values {
  const known = Object.entries(over).filter(([key]) => Object.hasOwn(base, key));
  return {
    ...base,
    ...Object.fromEntries(known),
    agents: { ...base.agents, ...over.agents },
    auth: { ...base.auth, ...over.auth },
    permissionPolicy: combinePolicies(base.permissionPolicy, over.permissionPolicy),
  };
}
