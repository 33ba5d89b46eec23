// acpx's `agent-registry` calls, answered from our agent table.
import { existsSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import {
  agentRow,
  type AgentRow,
  AGENTS,
  builtInNameOf,
  canonicalAgentName,
  DEFAULT_AGENT,
  packagesFor,
} from "../model/agents.ts";
import { joinCommandLine, splitCommandLine } from "../model/command-line.ts";
import { homeAt } from "../transport/system/home.ts";
import { installedLaunch } from "./agents.ts";
import { findExecutable } from "../transport/system/executable.ts";

export interface AgentRegistry {
  list(): string[];
  /** An unknown name comes back as it is. */
  resolve(name: string): string | string[];
  inspect?(id: string): AgentInspection | undefined;
}

export interface AgentInspection {
  id: string;
  name: string;
  launch:
    | { kind: "installed"; argv: string[] }
    | { kind: "missing"; requirements: { kind: "command" | "package"; name: string }[] };
}

export interface AgentRegistryOptions {
  overrides?: Record<string, string | string[]>;
  resolveExecutable?(command: string): string | undefined;
  resolvePackageRoot?(packageName: string): string | undefined;
}

export interface BuiltInAgentPackage {
  packageName: string;
  packageRange: string;
  preferredBinName: string;
  fallbackCommand: string;
  legacyFallbackCommands: string[];
}

export interface BuiltInAgentLaunch extends Pick<BuiltInAgentPackage, "packageName" | "packageRange"> {
  source: "installed" | "package-exec";
  command: string;
  args: string[];
}

const mapValues = <From, To>(object: Record<string, From>, convert: (value: From) => To) =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [key, convert(value)]));

/** A command that runs the tested version anywhere. acpbus recognises it, and starts its installed copy instead. */
function portableArgv(row: AgentRow): string[] {
  const { argv, acpxCommand } = row;
  const [name, version] = Object.entries(packagesFor(row, process.version) ?? row.packages ?? {})[0] ?? [];
  return acpxCommand
    ? acpxCommand.split(" ").map((word) => (word.startsWith(name!) ? `${name}@${version}` : word))
    : argv;
}

export const DEFAULT_AGENT_NAME: string = DEFAULT_AGENT;
export const AGENT_ARGV_REGISTRY: Record<string, string[]> = mapValues(AGENTS, portableArgv);
export const AGENT_REGISTRY: Record<string, string> = mapValues(AGENT_ARGV_REGISTRY, joinCommandLine);

export const BUILT_IN_AGENT_PACKAGES: Record<string, BuiltInAgentPackage> = Object.fromEntries(
  Object.entries(AGENTS).flatMap(([name, { argv, packages = {}, acpxCommand }]) => {
    const [packageName, packageRange] = Object.entries(packages)[0] ?? [];
    if (!acpxCommand || !packageName || !packageRange) return [];
    return [
      [
        name,
        {
          packageName,
          packageRange,
          preferredBinName: argv[0],
          fallbackCommand: AGENT_REGISTRY[name]!,
          legacyFallbackCommands: [acpxCommand],
        },
      ],
    ];
  }),
);

export const normalizeAgentName = (name: string): string => name.trim().toLowerCase();
export const resolveCanonicalAgentName = (name: string): string => canonicalAgentName(name);

function byName<Value extends string | string[]>(overrides: Record<string, Value> = {}): Map<string, Value> {
  const entries = Object.entries(overrides).map(
    ([name, value]) => [normalizeAgentName(name), typeof value === "string" ? value.trim() : value] as [string, Value],
  );
  return new Map(entries.filter(([name, value]) => name && value.length > 0));
}

export function mergeAgentRegistry(overrides?: Record<string, string>): Record<string, string> {
  return { ...AGENT_REGISTRY, ...Object.fromEntries(byName(overrides)) };
}

export function listBuiltInAgents(overrides?: Record<string, string | string[]>): string[] {
  return [...new Set([...Object.keys(AGENTS), ...byName(overrides).keys()])];
}

export function resolveAgentArgv(name: string): string[] | undefined {
  const row = agentRow(canonicalAgentName(name));
  return row && [...portableArgv(row)];
}

export function resolveAgentCommand(name: string, overrides?: Record<string, string>): string {
  const command = createAgentRegistry({ overrides }).resolve(name);
  return typeof command === "string" ? command : joinCommandLine(command);
}

export function findBuiltInAgentPackage(agentCommand: string): BuiltInAgentPackage | undefined {
  return BUILT_IN_AGENT_PACKAGES[builtInNameOf(agentCommand) ?? ""];
}

export function resolveInstalledBuiltInAgentLaunch(agentCommand: string): BuiltInAgentLaunch | undefined {
  const key = builtInNameOf(agentCommand);
  return launchFrom(
    "installed",
    agentCommand,
    key === undefined ? undefined : installedLaunch({ key }, homeAt(), process.env.PATH)?.argv,
  );
}

export function resolvePackageExecBuiltInAgentLaunch(agentCommand: string): BuiltInAgentLaunch | undefined {
  return launchFrom("package-exec", agentCommand, AGENT_ARGV_REGISTRY[builtInNameOf(agentCommand) ?? ""]);
}

export function resolveBuiltInAgentLaunch(agentCommand: string): BuiltInAgentLaunch | undefined {
  return resolveInstalledBuiltInAgentLaunch(agentCommand) ?? resolvePackageExecBuiltInAgentLaunch(agentCommand);
}

function launchFrom(
  source: BuiltInAgentLaunch["source"],
  agentCommand: string,
  [command, ...args]: string[] = [],
): BuiltInAgentLaunch | undefined {
  const found = findBuiltInAgentPackage(agentCommand);
  return found && command
    ? { source, command, args, packageName: found.packageName, packageRange: found.packageRange }
    : undefined;
}

export function createAgentRegistry(options: AgentRegistryOptions = {}): Required<AgentRegistry> {
  const overrides = byName(options.overrides);
  const overrideOf = (name: string) =>
    overrides.get(normalizeAgentName(name)) ?? overrides.get(canonicalAgentName(name));
  return {
    list: () => listBuiltInAgents(options.overrides),
    resolve: (name) => overrideOf(name) ?? resolveAgentArgv(name) ?? name,
    inspect(name) {
      const id = canonicalAgentName(name);
      const override = overrideOf(name);
      const row = override ? undefined : agentRow(id);
      const wanted = typeof override === "string" ? splitCommandLine(override) : (override ?? row?.argv);
      if (!wanted) return undefined;
      const argv = locate(wanted, row && id, options);
      const packageName = row && BUILT_IN_AGENT_PACKAGES[id]?.packageName;
      const requirement = packageName
        ? ({ kind: "package", name: packageName } as const)
        : ({ kind: "command", name: wanted[0]! } as const);
      return {
        id,
        name: row?.title ?? id,
        launch: argv ? { kind: "installed", argv } : { kind: "missing", requirements: [requirement] },
      };
    },
  };
}

function locate(
  [program = "", ...args]: string[],
  builtIn: string | undefined,
  { resolveExecutable, resolvePackageRoot }: AgentRegistryOptions,
): string[] | undefined {
  const { PATH = "" } = process.env;
  const executable = resolveExecutable
    ? resolveExecutable(program)
    : program.includes("/")
      ? existsSync(program) && resolve(program)
      : findExecutable(program, PATH);
  if (executable) return [executable, ...args];
  const packageName = BUILT_IN_AGENT_PACKAGES[builtIn ?? ""]?.packageName;
  const root = packageName && resolvePackageRoot?.(packageName);
  if (root) {
    const { bin } = JSON.parse(readFileSync(join(root, "package.json"), "utf8")) as {
      bin?: string | Record<string, string>;
    };
    const script = typeof bin === "string" ? bin : bin?.[program];
    if (script) return [process.execPath, join(root, script), ...args];
  }
  return builtIn && !resolveExecutable ? installedLaunch({ key: builtIn }, homeAt(), PATH)?.argv : undefined;
}
