import { existsSync, readFileSync, realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import {
  type AgentChoice,
  agentRow,
  type AgentRow,
  agentKeyOf,
  canonicalAgentName,
  DEMO_AGENT,
  howToInstall,
  packagesFor,
} from "../model/agents.ts";
import { AcpbusError, usageError } from "../model/errors.ts";
import { isAgentUrl, publicAddress, type RemoteAgent } from "../model/remote-agent.ts";
import { compareVersions } from "../model/version.ts";
import { findExecutable } from "../transport/system/executable.ts";
import type { Home } from "../transport/system/home.ts";
import { selfCommand } from "../transport/system/self.ts";

export interface Launch {
  argv: string[];
  /** A folder of helper programs that were installed with it, to be added to PATH. */
  extraPath?: string;
}

export function agentByCommand(argv: string[]): AgentChoice {
  return argv.length === 1 && isAgentUrl(argv[0]!) ? agentByUrl({ url: argv[0]! }) : { key: agentKeyOf(argv), argv };
}

export const agentByUrl = (remote: RemoteAgent): AgentChoice => ({ key: publicAddress(remote), remote });

/** A name that is not built in is taken for an executable. */
export function agentByName(name: string): AgentChoice {
  const key = canonicalAgentName(name);
  return key === DEMO_AGENT || agentRow(key) ? { key } : agentByCommand([name]);
}

/** On another host an agent is only a name, and that host's config says what it runs. */
export function offeredAgent(name: unknown): AgentChoice {
  if (typeof name === "string" && /^[\w.-]+$/.test(name)) return { key: canonicalAgentName(name) };
  throw usageError(
    "Remote work cannot name a command.",
    "Name an agent that the host offers: `acpbus hosts` lists them.",
    "REMOTE_COMMAND",
  );
}

/** How to start the agent, installing its adapter first if it has one and that is missing. */
export async function launchOf(
  agent: AgentChoice,
  home: Home,
  path: string | undefined,
  progress: (line: string) => void,
): Promise<Launch> {
  const found = installedLaunch(agent, home, path);
  if (found) return found;
  const row = agentRow(agent.key)!;
  const packages = packagesFor(row, process.version);
  if (packages) {
    const { installPackages } = await import("../transport/system/npm.ts");
    await installPackages(packages, cacheFolder(agent.key, packages, home), { scripts: row.installScripts, progress });
  }
  const installed = installedLaunch(agent, home, path);
  if (installed) return installed;
  throw new AcpbusError({
    code: "RUNTIME",
    origin: "cli",
    detailCode: "AGENT_SPAWN_ENOENT",
    message: `The ${agent.key} agent is not installed: ${row.argv[0]} is not on PATH.`,
    hint: howToInstall(row, process.version),
  });
}

export function installedLaunch({ key, argv, remote }: AgentChoice, home: Home, path = ""): Launch | undefined {
  if (argv) return { argv };
  if (remote) return { argv: selfCommand("remote-agent") };
  if (key === DEMO_AGENT) return { argv: selfCommand("demo-agent") };
  const row = agentRow(key)!;
  const [program, ...args] = row.argv;
  const onPath = findExecutable(program, path);
  if (onPath) return { argv: [onPath, ...argumentsFor(onPath, args, row)] };
  const packages = packagesFor(row, process.version);
  if (!packages) return undefined;
  const extraPath = join(cacheFolder(key, packages, home), "node_modules", ".bin");
  return existsSync(join(extraPath, program)) ? { argv: [join(extraPath, program), ...args], extraPath } : undefined;
}

function cacheFolder(name: string, packages: Record<string, string>, home: Home): string {
  return join(home.cache, "agents", [name, ...Object.values(packages)].join("-").replaceAll(/[^\w.-]/g, ""));
}

function argumentsFor(executable: string, args: string[], { quirks, packages = {} }: AgentRow): string[] {
  const renamed = quirks?.renamedFlag;
  // Its manifest is read because running it with --version takes over a second.
  const version = renamed && packageVersion(realpathSync(executable), Object.keys(packages)[0]);
  const isOld = version && compareVersions(version, renamed.since) < 0;
  return isOld ? args.map((arg) => (arg === renamed.flag ? renamed.was : arg)) : args;
}

function packageVersion(file: string, packageName: string | undefined): string | undefined {
  for (let directory = dirname(file); directory !== dirname(directory); directory = dirname(directory)) {
    const manifest = join(directory, "package.json");
    const { name, version } = existsSync(manifest)
      ? JSON.parse(readFileSync(manifest, "utf8"))
      : ({} as Record<string, string>);
    if (name === packageName) return version;
  }
  return undefined;
}
