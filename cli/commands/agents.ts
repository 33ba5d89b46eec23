import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { installedLaunch } from "../../client/agents.ts";
import { findExecutable } from "../../transport/system/executable.ts";
import { agentRow, AGENTS, DEMO_AGENT, howToInstall, packagesFor } from "../../model/agents.ts";
import { joinCommandLine } from "../../model/command-line.ts";
import type { Context } from "../context.ts";
import { table } from "../render/table.ts";

export async function agents(context: Context): Promise<void> {
  const names = new Set([...Object.keys(AGENTS), DEMO_AGENT, ...Object.keys(context.config.values.agents)]);
  const rows = [...names]
    .map((name) => describeAgent(context, name))
    .sort((a, b) => Number(b.installed) - Number(a.installed));
  const cells = rows.map(({ name, installed, source, command, install }) => [
    name,
    installed ? "installed" : "missing",
    source,
    installed ? command : install,
  ]);
  await context.output.result({
    json: rows,
    text: table(["agent", "status", "source", "command, or how to get it"], cells),
    quiet: rows.filter(({ installed }) => installed).map(({ name }) => name),
  });
}

export function describeAgent(context: Context, name: string) {
  const agent = context.agentNamed(name);
  const { PATH = "" } = process.env;
  const argv = installedLaunch(agent, context.home, PATH)?.argv;
  const isConfigured = Boolean(agent.argv ?? agent.remote);
  const row = isConfigured ? undefined : agentRow(agent.key);
  const program = argv?.[0] ?? "";
  const installed = program.includes("/")
    ? existsSync(resolve(context.cwd, program))
    : program !== "" && findExecutable(program, PATH) !== undefined;
  const install = row ? howToInstall(row, process.version) : `Check the config. It must put ${program} on PATH.`;
  return {
    name,
    installed,
    source: isConfigured ? "config" : agent.key === DEMO_AGENT ? "scripted" : "built-in",
    command: agent.remote ? agent.key : joinCommandLine(argv ?? row!.argv),
    installsItself: row !== undefined && packagesFor(row, process.version) !== undefined,
    install: installed ? undefined : install,
  };
}
