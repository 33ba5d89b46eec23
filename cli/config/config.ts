import { existsSync } from "node:fs";
import { join } from "node:path";
import { DEFAULT_TTL_MS } from "../../client/work.ts";
import { canonicalAgentName, DEFAULT_AGENT } from "../../model/agents.ts";
import { DEFAULT_QUEUE_DEPTH, MIB } from "../../model/limits.ts";
import { combinePolicies } from "../../model/permissions.ts";
import { acpxHome, type Home, PROJECT_CONFIG_NAMES } from "../../transport/system/home.ts";
import { readUserFile } from "../user-files.ts";
import type { ConfigFile } from "./schema.ts";

export const MAX_CONFIG_BYTES = MIB;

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
};

export type Values = Required<Omit<ConfigFile, "$schema" | "permissionPolicy">> & Pick<ConfigFile, "permissionPolicy">;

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
  const global = await readLayer(join(home.root, "config.json"), join(acpxHome(), "config.json"));
  const project = await readProjectLayer(cwd);
  const own = merge(DEFAULTS, global.values);
  return { values: merge(own, project.values), own, global, project };
}

export function readProjectLayer(directory: string): Promise<Layer> {
  return readLayer(join(directory, PROJECT_CONFIG_NAMES[0]!), join(directory, PROJECT_CONFIG_NAMES[1]!));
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
