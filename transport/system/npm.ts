import { mkdtemp, rename, rm } from "node:fs/promises";
import { dirname } from "node:path";
import { execa } from "execa";
import { hasErrno, runtimeError } from "../../model/errors.ts";
import { makePrivateDirectory } from "./home.ts";

const INSTALL_LIMIT_MS = 15 * 60_000;

/** Installs npm packages into a folder of their own, which appears whole or not at all. */
export async function installPackages(
  packages: Record<string, string>,
  folder: string,
  { scripts, progress }: { scripts?: boolean; progress(line: string): void },
): Promise<void> {
  const specs = Object.entries(packages).map(([name, version]) => `${name}@${version}`);
  progress(`installing ${specs.join(" and ")} (once)`);
  makePrivateDirectory(dirname(folder));
  const staging = await mkdtemp(`${folder}.part-`);
  try {
    const flags = [
      "--prefix",
      staging,
      "--global=false",
      "--no-audit",
      "--no-fund",
      "--loglevel=error",
      `--ignore-scripts=${!scripts}`,
    ];
    // Run from the staging folder, so that a project's .npmrc cannot choose where the adapter comes from.
    const result = await execa("npm", ["install", ...flags, ...specs], {
      cwd: staging,
      stdin: "ignore",
      reject: false,
      timeout: INSTALL_LIMIT_MS,
    });
    if (result.failed) {
      const cause = result.stderr?.trim().split("\n").slice(0, 4).join(" ") || result.shortMessage;
      const hint = `Install it yourself with \`npm install -g ${specs.join(" ")}\`.`;
      throw runtimeError("AGENT_INSTALL_FAILED", `Could not install ${specs.join(" and ")}: ${cause}`, hint);
    }
    await rename(staging, folder).catch((error) => {
      // Another command has installed it meanwhile.
      if (!hasErrno(error, "ENOTEMPTY", "EEXIST")) throw error;
    });
  } finally {
    await rm(staging, { recursive: true, force: true });
  }
}
