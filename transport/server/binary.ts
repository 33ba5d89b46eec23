import { delimiter, isAbsolute, join, resolve } from "node:path";
import { type AcpbusError, messageOf, runtimeError } from "../../model/errors.ts";
import { compareVersions, majorMinor } from "../../model/version.ts";
import { fetchFailedRecently, installIntoCache, newestCachedBinary, recordFailedFetch } from "./binary-cache.ts";
import { isExecutable } from "../system/executable.ts";
import { type BinarySources, type RemoteSource, sourcesFor } from "./binary-sources.ts";
import { installedSuite } from "./distribution.ts";
import {
  EXECUTABLE_SUFFIX,
  OLDEST_FULLY_SUPPORTED,
  OLDEST_USABLE,
  probeServerBinary,
  type ServerBinary,
} from "./version.ts";

export interface FindOptions {
  cacheDir: string;
  env: NodeJS.ProcessEnv;
  progress(line: string): void;
  /** The version that last wrote the store. No older major.minor is returned, as it could damage the store. */
  minimumVersion?: string;
}

interface Search extends FindOptions {
  /** Why each candidate so far was passed over. */
  tried: string[];
  /** The first usable 2.9, held back in case nothing better turns up. */
  lastResort?: ServerBinary;
}

/** Finds a nats-server, fetching one if need be. `sources` defaults to those of this machine. */
export async function findServerBinary(options: FindOptions, sources?: BinarySources): Promise<ServerBinary> {
  if (options.env.ACPBUS_NATS_SERVER) return explicitBinary(resolve(options.env.ACPBUS_NATS_SERVER), options);

  const search: Search = { ...options, cacheDir: resolve(options.cacheDir), tried: [] };
  const cached = newestCachedBinary(search.cacheDir);
  if (cached && accept(search, cached.path, cached)) return cached;

  const { systemDirs, remotes, installCommand } = sources ?? sourcesFor(installedSuite());
  const found = (await findInstalled(search, systemDirs)) ?? (await fetchRemote(search, remotes)) ?? search.lastResort;
  if (found) return found;
  throw runtimeError(
    "NATS_SERVER_NOT_FOUND",
    [`No usable nats-server was found. Tried:`, ...search.tried].join("\n  "),
    `Install nats-server ${oldestWanted(options)} or later (${installCommand}), or set ACPBUS_NATS_SERVER to its path.`,
  );
}

async function explicitBinary(path: string, options: FindOptions): Promise<ServerBinary> {
  const unusable = (reason: string): AcpbusError =>
    runtimeError(
      "NATS_SERVER_UNUSABLE",
      `ACPBUS_NATS_SERVER names ${path}, but ${reason}`,
      `Set it to the path of nats-server ${oldestWanted(options)} or later, or unset it to let acpbus find one.`,
    );
  const binary = await probeServerBinary(path, options.env).catch((error: unknown) => {
    throw unusable(messageOf(error));
  });
  const objection = objectionTo(binary.version, options);
  if (objection) throw unusable(objection);
  return binary;
}

async function findInstalled(search: Search, systemDirs: string[]): Promise<ServerBinary | undefined> {
  // A relative PATH entry would run a file from whichever checkout the caller is in.
  const folders = new Set([...(search.env.PATH ?? "").split(delimiter), ...systemDirs].filter(isAbsolute));
  const paths = [...folders].map((folder) => join(folder, `nats-server${EXECUTABLE_SUFFIX}`)).filter(isExecutable);
  if (paths.length === 0) search.tried.push(`${["PATH", ...systemDirs].join(" and ")}: none is installed`);
  for (const path of paths) {
    const binary = await attempt(search, path, probeServerBinary(path, search.env));
    if (binary) return binary;
  }
  return undefined;
}

async function fetchRemote(search: Search, remotes: RemoteSource[]): Promise<ServerBinary | undefined> {
  // Otherwise an offline machine that has 2.9 would wait out the downloads at every start.
  if (search.lastResort && fetchFailedRecently(search.cacheDir)) return undefined;

  for (const { name, version, download } of remotes) {
    const objection = version && objectionTo(version, search);
    if (objection) {
      search.tried.push(`${name}: ${objection}`);
      continue;
    }
    if (search.lastResort && version && !isFullySupported(version)) continue;
    search.progress(`Fetching nats-server (once) from ${name}...`);
    const binary = await attempt(search, name, installIntoCache(search.cacheDir, search.env, download));
    if (binary) return binary;
  }
  if (search.lastResort) await recordFailedFetch(search.cacheDir);
  return undefined;
}

async function attempt(
  search: Search,
  source: string,
  candidate: Promise<ServerBinary>,
): Promise<ServerBinary | undefined> {
  try {
    const binary = await candidate;
    return accept(search, source, binary) ? binary : undefined;
  } catch (error) {
    search.tried.push(`${source}: ${messageOf(error)}`);
    return undefined;
  }
}

/** Whether the search can end with this binary. If not, notes the reason or keeps it as the last resort. */
function accept(search: Search, source: string, binary: ServerBinary): boolean {
  const objection = objectionTo(binary.version, search);
  if (objection) search.tried.push(`${source}: ${objection}`);
  else if (isFullySupported(binary.version)) return true;
  else search.lastResort ??= binary;
  return false;
}

function objectionTo(version: string, { minimumVersion }: FindOptions): string | undefined {
  if (compareVersions(version, OLDEST_USABLE) < 0) return `version ${version} is older than ${OLDEST_USABLE}`;
  if (minimumVersion && compareVersions(version, majorMinor(minimumVersion)) < 0) {
    return `version ${version} is older than ${minimumVersion}, which last wrote the store`;
  }
  return undefined;
}

function isFullySupported(version: string): boolean {
  return compareVersions(version, OLDEST_FULLY_SUPPORTED) >= 0;
}

function oldestWanted({ minimumVersion }: FindOptions): string {
  return minimumVersion && isFullySupported(minimumVersion) ? majorMinor(minimumVersion) : OLDEST_FULLY_SUPPORTED;
}
