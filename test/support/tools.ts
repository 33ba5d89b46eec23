// Programs that the tests and the benchmark run but that are too large, or too new, to be dependencies.
import { existsSync } from "node:fs";
import { mkdir, mkdtemp, readFile, rename, rm, writeFile } from "node:fs/promises";
import { delimiter, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { execa } from "execa";
import { AGENTS, packagesFor } from "../../model/agents.ts";

export const repoRoot = join(dirname(fileURLToPath(import.meta.url)), "..", "..");

export const pinnedPackages = {
  node: { node: "24.24.0" },
  node20: { node: "20.19.0" },
  acpx: { acpx: "0.19.1" },
  codex: AGENTS.codex.packages,
  "codex-on-node20": AGENTS.codex.minNode.otherwise,
  claude: AGENTS.claude.packages,
  gemini: AGENTS.gemini.packages,
  opencode: AGENTS.opencode.packages,
  qwen: AGENTS.qwen.packages,
  pi: AGENTS.pi.packages,
} satisfies Record<string, Record<string, string>>;

export type ToolName = keyof typeof pinnedPackages;

const toolsDir = join(repoRoot, ".cache", "tools");

/** The tool's `node_modules`, whether or not it is installed yet. */
export const toolModules = (name: ToolName): string => join(toolsDir, name, "node_modules");

/** Returns the path of the Node 24 executable. */
export async function installNode24(): Promise<string> {
  return join(await installTool("node"), "node", "bin", "node");
}

/** The oldest Node that acpbus supports. */
export async function installNode20(): Promise<string> {
  return join(await installTool("node20"), "node", "bin", "node");
}

/** The tool that holds what acpbus would install for this agent on that Node, if there is one. */
export function toolFor(agent: string, nodeVersion: string): ToolName | undefined {
  const packages = packagesFor(AGENTS[agent], nodeVersion);
  return Object.keys(pinnedPackages).find((name) => pinnedPackages[name] === packages);
}

/** Installs the tool unless its pinned versions are already there, and returns its `node_modules`. */
export async function installTool(name: ToolName): Promise<string> {
  if (await isInstalled(name)) return toolModules(name);
  process.stderr.write(`Installing ${name} into .cache/tools\n`);
  await mkdir(toolsDir, { recursive: true });
  // The folder gets its name only when it is complete, so an interrupted install is never taken for a finished one.
  const staging = await mkdtemp(join(toolsDir, `.${name}-`));
  try {
    await writeFile(join(staging, "package.json"), manifest(name));
    await npmInstall(name, staging);
    // Another process may have finished first, and may be running the tool by now.
    if (!(await isInstalled(name))) {
      await rm(join(toolsDir, name), { recursive: true, force: true });
      await rename(staging, join(toolsDir, name));
    }
  } finally {
    await rm(staging, { recursive: true, force: true });
  }
  return toolModules(name);
}

const manifest = (name: ToolName): string => JSON.stringify({ private: true, dependencies: pinnedPackages[name] });

async function isInstalled(name: ToolName): Promise<boolean> {
  const file = join(toolsDir, name, "package.json");
  return existsSync(file) && (await readFile(file, "utf8")) === manifest(name);
}

async function npmInstall(name: ToolName, cwd: string): Promise<void> {
  const args = ["install", "--prefix", cwd, "--no-audit", "--no-fund", "--no-package-lock"];
  if (pinnedPackages[name].node) {
    // This package's install script is what fetches the executable.
    await execa("npm", args, { cwd });
    return;
  }
  // On an older Node, npm would silently leave out optional packages whose `engines` do not fit.
  const PATH = [dirname(await installNode24()), process.env.PATH].join(delimiter);
  await execa("npm", [...args, "--ignore-scripts"], { cwd, env: { PATH } });
}
