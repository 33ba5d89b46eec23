import { createHash } from "node:crypto";
import { chmodSync, createWriteStream, existsSync, statSync } from "node:fs";
import { mkdtemp, rename, rm } from "node:fs/promises";
import { basename, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { messageOf, runtimeError } from "../../model/errors.ts";
import { MIB } from "../../model/limits.ts";
import type { Binary, Npx } from "../../model/registry.ts";
import { readOwnJson } from "../system/home.ts";
import { installPackages } from "../system/npm.ts";
import { download, withoutSecrets } from "./download.ts";
import { unpack } from "./unpack.ts";

const ARCHIVE_LIMITS = { bytes: 1024 * MIB, ms: 15 * 60_000 };

type Progress = (line: string) => void;

/** Fills `folder` unless it exists, and gives the program in it. The folder appears whole or not at all. */
export async function installBinary(binary: Binary, folder: string, progress: Progress): Promise<string> {
  if (existsSync(folder)) return join(folder, binary.cmd);
  progress(`downloading ${withoutSecrets(binary.archive)}`);
  const staging = await mkdtemp(`${folder}.part-`);
  const archive = `${staging}.download`;
  try {
    await downloadChecked(binary, archive);
    await unpackProgram(binary, archive, staging);
    await rename(staging, folder);
    return join(folder, binary.cmd);
  } finally {
    for (const path of [archive, staging]) await rm(path, { recursive: true, force: true });
  }
}

/** Fills `folder` unless it exists, and gives the program that npx would run. */
export async function installNpm(npx: Npx, folder: string, progress: Progress): Promise<string> {
  if (!existsSync(folder)) await installPackages({ [npx.package]: npx.version }, folder, { progress });
  const modules = join(folder, "node_modules");
  const { bin } = readOwnJson<{ bin?: string | object }>(join(modules, npx.package, "package.json")) ?? {};
  const ownName = basename(npx.package);
  const bins = typeof bin === "string" ? { [ownName]: bin } : (bin ?? {});
  const name = new Set(Object.values(bins)).size === 1 ? Object.keys(bins)[0]! : ownName;
  const program = join(modules, ".bin", basename(name));
  if (Object.hasOwn(bins, name) && isFile(program)) return program;
  throw runtimeError(
    "AGENT_INSTALL_FAILED",
    `${npx.package}@${npx.version} has no single program to run.`,
    "Install it yourself, and name its command under `agents` in your config.",
  );
}

/** The installed packages that have an install script. */
export function packagesWithScripts(folder: string): string[] {
  type Lock = { packages?: Record<string, { hasInstallScript?: boolean }> };
  const { packages = {} } = readOwnJson<Lock>(join(folder, "node_modules", ".package-lock.json")) ?? {};
  return Object.keys(packages)
    .filter((path) => packages[path]!.hasInstallScript)
    .map((path) => path.replace(/.*node_modules\//, ""));
}

async function downloadChecked({ archive, sha256 }: Binary, file: string): Promise<void> {
  const hash = createHash("sha256");
  await pipeline(async function* () {
    for await (const chunk of download(archive, ARCHIVE_LIMITS)) {
      hash.update(chunk);
      yield chunk;
    }
  }, createWriteStream(file));
  const actual = hash.digest("hex");
  if (sha256 === undefined || actual === sha256) return;
  throw runtimeError(
    "DIGEST_MISMATCH",
    `${withoutSecrets(archive)} should have the SHA-256 digest ${sha256}, but has ${actual}.`,
    "Nothing was unpacked. Try again, and tell the agent's publisher if it stays so.",
  );
}

async function unpackProgram({ archive, cmd }: Binary, file: string, folder: string): Promise<void> {
  try {
    await unpack(file, folder, cmd);
    if (!isFile(join(folder, cmd))) throw new Error(`it holds no file "${cmd}"`);
    chmodSync(join(folder, cmd), 0o755);
  } catch (error) {
    throw runtimeError(
      "AGENT_INSTALL_FAILED",
      `Could not unpack ${withoutSecrets(archive)}: ${messageOf(error)}`,
      "Nothing was installed. If you install it yourself, name its command under `agents` in your config.",
    );
  }
}

const isFile = (path: string) => statSync(path, { throwIfNoEntry: false })?.isFile() === true;
