import { dirname } from "node:path";
import type { Launch } from "../../client/agents.ts";
import { findExecutable } from "../../transport/system/executable.ts";
import { agentRow, canonicalAgentName, DEMO_AGENT } from "../../model/agents.ts";
import { runtimeError, usageError } from "../../model/errors.ts";
import { type Distribution, type Entry, launcherScript, PLAIN_NAME, searchRegistry } from "../../model/registry.ts";
import { shellQuote } from "../../model/rules/shell-line.ts";
import { nearest } from "../../model/spelling.ts";
import { AgentFolder, lockAgents } from "../../transport/registry/agent-folder.ts";
import { commandsUnder } from "../command-table.ts";
import { type Layer, readOwnConfig } from "../config/config.ts";
import { type Change, ownConfigPath, saveAgent } from "../config/edit.ts";
import type { Context } from "../context.ts";
import { PLATFORM, readRegistry } from "../registry-source.ts";
import { clipped, inertLine } from "../../model/inert.ts";
import { table } from "../render/table.ts";

export async function search(context: Context): Promise<void> {
  const found = searchRegistry((await readRegistry(context)).entries, context.args);
  const rows = found.map(({ distributions, ...entry }) => ({ ...entry, via: distributions.map(({ kind }) => kind) }));
  const cells = rows.map(({ id, version, via, name, description }) => [
    id,
    clipped(version, 24),
    via.join(",") || "unavailable",
    clipped(name, 32),
    clipped(description, 80),
  ]);
  await context.output.result({
    json: rows,
    text: rows.length > 0 ? table(["id", "version", "via", "name", "description"], cells) : "No agent matches.",
    quiet: rows.map(({ id }) => id),
  });
}

export async function add(context: Context): Promise<void> {
  const { home, flags, output } = context;
  const entry = entryOf((await readRegistry(context)).entries, context.args[0]!);
  const name = usableName(flags.as ?? entry.id);
  const distribution = chooseDistribution(entry, flags.force);
  const folder = new AgentFolder(home, name, entry, distribution);
  const plan = async () => {
    const { global } = await readOwnConfig(home);
    return { global, changes: changesFor(global, name, folder.launcher, distribution.env, flags.force) };
  };

  await lockAgents(home, (line) => output.progress(line));
  // Once to refuse before anything is downloaded, and again since the user may edit the file meanwhile.
  await plan();
  const { launch, global, changes } = await folder.fill(async () => {
    const installed = { launch: await install(distribution, folder.release, context), ...(await plan()) };
    saveAgent(home, installed.global, name, installed.changes);
    return installed;
  });
  const changed = folder.activate(launcherScript(launch.argv, launch.extraPath)) || changes.length > 0;

  const path = ownConfigPath(home);
  if (global.path !== path) output.note(`${path} starts as a copy of ${global.path}, and is read in its place`);
  const { project } = context.config;
  if (Object.hasOwn(project.values.agents ?? {}, name))
    output.note(`${project.path} also defines "${name}", and comes first in this folder`);
  const { id, version, license, licenseUrl } = entry;
  const terms = [license, licenseUrl].filter(Boolean).join(", ");
  await output.result({
    json: { action: "agent_added", name, id, version, via: distribution.kind, changed, runs: launch.argv, path },
    text: [
      `${changed ? "Added" : "Already added:"} ${id} ${version} as "${name}" in ${path}`,
      ...(terms ? [`Licence: ${terms}`] : []),
      `Try it: acpbus ${name} exec 'hello'`,
    ].map(inertLine),
    quiet: name,
  });
}

function entryOf(entries: Entry[], id: string): Entry {
  const entry = entries.find((candidate) => candidate.id === id.toLowerCase());
  if (entry) return entry;
  const ids = entries.map((candidate) => candidate.id);
  const near = ids.length > 0 ? nearest(id, ids) : undefined;
  const hint = `${near && near.edits <= 2 ? `Did you mean ${near.word}? ` : ""}\`acpbus agents search\` lists them.`;
  throw usageError(`The registry has no agent "${id}".`, hint, "AGENT_NOT_IN_REGISTRY");
}

function usableName(given: string): string {
  const name = canonicalAgentName(given);
  const hint = "Choose another with --as <name>.";
  if (!PLAIN_NAME.test(name))
    throw usageError(`"${given}" cannot name an agent: use up to 64 letters, digits, and inner - or _.`, hint);
  if (commandsUnder(name).length > 0)
    throw usageError(`"${name}" is a command, so \`acpbus ${name}\` would never reach the agent.`, hint, "NAME_TAKEN");
  return name;
}

const findUvx = () => findExecutable("uvx", process.env.PATH ?? "");

function chooseDistribution({ id, distributions }: Entry, force = false): Distribution {
  const chosen = distributions.find(({ kind }) => kind !== "uvx" || findUvx());
  if (chosen?.kind === "binary" && !chosen.sha256 && !force) {
    const message = `The registry gives no sha256 digest for ${id}, so its download cannot be checked.`;
    throw usageError(message, "--force installs it unchecked.", "DIGEST_MISSING");
  }
  if (chosen) return chosen;
  if (distributions.length > 0)
    throw runtimeError("UVX_MISSING", `${id} runs with uvx, which is not on PATH.`, "Install uv, which provides uvx.");
  throw runtimeError(
    "AGENT_UNAVAILABLE",
    `The registry has no package of ${id}, nor a build for ${PLATFORM}, that acpbus can install safely.`,
    "If you install it yourself, name its command under `agents` in your config.",
  );
}

/** What the config needs for `name` to run the launcher. An upgrade keeps all that the user has set there. */
function changesFor(global: Layer, name: string, launcher: string, env: Distribution["env"], force = false): Change[] {
  const { agents = {} } = global.values;
  const present = Object.hasOwn(agents, name) ? agents[name] : undefined;
  if (present?.argv?.[0] === launcher) {
    const missing = Object.entries(env).filter(([variable]) => !Object.hasOwn(present.env ?? {}, variable));
    return missing.map(([variable, value]) => [["env", variable], value]);
  }
  const isBuiltIn = name === DEMO_AGENT || agentRow(name) !== undefined;
  if ((present || isBuiltIn) && !force) {
    const message = `"${name}" is already ${present ? `an agent in ${global.path}` : "a built-in agent"}.`;
    throw usageError(message, "Choose another name with --as <name>, or replace it with --force.", "NAME_TAKEN");
  }
  return [[[], { argv: [launcher], ...(Object.keys(env).length > 0 && { env }) }]];
}

async function install(distribution: Distribution, folder: string, { output }: Context): Promise<Launch> {
  const progress = (line: string) => output.progress(line);
  const { kind, args } = distribution;
  if (kind === "uvx") return { argv: [findUvx()!, distribution.package, ...args] };
  const { installBinary, installNpm, packagesWithScripts } = await import("../../transport/registry/install.ts");
  if (kind === "binary") return { argv: [await installBinary(distribution, folder, progress), ...args] };
  const program = await installNpm(distribution, folder, progress);
  const scripted = packagesWithScripts(folder);
  if (scripted.length > 0) {
    const rebuild = `npm rebuild --prefix ${shellQuote(folder)}`;
    output.note(`install scripts are not run (${scripted.join(", ")}). If the agent needs them: ${rebuild}`);
  }
  return { argv: [program, ...args], extraPath: dirname(program) };
}
