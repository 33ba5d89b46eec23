import { readdirSync, statSync } from "node:fs";
import { chmod, mkdir, mkdtemp, open, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { hasErrno } from "../../model/errors.ts";
import { compareVersions } from "../../model/version.ts";
import { EXECUTABLE_SUFFIX, probeServerBinary, type ServerBinary } from "./version.ts";
import { isExecutable } from "../system/executable.ts";

/** Puts a nats-server somewhere inside an empty folder and returns its path. */
export type Download = (scratchDir: string, env: NodeJS.ProcessEnv) => Promise<string>;

const CACHED_NAME = /^nats-server-(\d+\.\d+\.\d+)(?:\.exe)?$/;
const FAILED_FETCH_MARKER = "last-failed-fetch";
const FETCH_RETRY_MS = 24 * 60 * 60 * 1000;

/** The version is in the file's name, so a warm start spawns nothing to learn it. */
export function newestCachedBinary(cacheDir: string): ServerBinary | undefined {
  return namesIn(cacheDir)
    .flatMap((name) => {
      const version = CACHED_NAME.exec(name)?.[1];
      return version ? [{ path: join(cacheDir, name), version }] : [];
    })
    .sort((a, b) => compareVersions(b.version, a.version))
    .find(({ path }) => isExecutable(path));
}

/** Concurrent installs need no lock: each has its own scratch folder and ends in one rename. */
export async function installIntoCache(
  cacheDir: string,
  env: NodeJS.ProcessEnv,
  download: Download,
): Promise<ServerBinary> {
  await mkdir(cacheDir, { recursive: true, mode: 0o700 });
  const scratchDir = await mkdtemp(join(cacheDir, ".fetch-"));
  try {
    const downloaded = await download(scratchDir, env);
    await chmod(downloaded, 0o700);
    const { version } = await probeServerBinary(downloaded, env);
    await flushToDisk(downloaded);
    const path = join(cacheDir, `nats-server-${version}${EXECUTABLE_SUFFIX}`);
    await rename(downloaded, path);
    return { path, version };
  } finally {
    await rm(scratchDir, { recursive: true, force: true });
  }
}

export async function recordFailedFetch(cacheDir: string): Promise<void> {
  await mkdir(cacheDir, { recursive: true, mode: 0o700 });
  await writeFile(join(cacheDir, FAILED_FETCH_MARKER), `${new Date().toISOString()}\n`, { mode: 0o600 });
}

export function fetchFailedRecently(cacheDir: string): boolean {
  const marker = statSync(join(cacheDir, FAILED_FETCH_MARKER), { throwIfNoEntry: false });
  return marker !== undefined && Date.now() - marker.mtimeMs < FETCH_RETRY_MS;
}

function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder);
  } catch (error) {
    if (hasErrno(error, "ENOENT")) return [];
    throw error;
  }
}

/** A cached copy is trusted unread, so a power cut must not leave a short file under its name. */
async function flushToDisk(path: string): Promise<void> {
  // Windows only syncs a writable handle; Linux will not run a file while one is open.
  const file = await open(path, process.platform === "win32" ? "r+" : "r");
  try {
    await file.sync();
  } finally {
    await file.close();
  }
}
