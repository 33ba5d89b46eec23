import { mkdirSync, readFileSync, renameSync, statfsSync, writeFileSync } from "node:fs";
import { homedir, hostname } from "node:os";
import { join, resolve } from "node:path";
import { hasErrno, messageOf, runtimeError } from "../../model/errors.ts";
import { nameOfMachine } from "../../model/farm/names.ts";
import { DISK_RESERVE_BYTES } from "../../model/limits.ts";

/** Where acpbus keeps its state. */
export type Home = ReturnType<typeof homeAt>;

export function homeAt(directory = process.env.ACPBUS_HOME || join(homedir(), ".acpbus")) {
  const root = resolve(directory);
  return {
    root,
    store: join(root, "store"),
    farm: join(root, "farm.json"),
    run: join(root, "run"),
    cache: join(root, "cache"),
    flowRuns: join(root, "flows", "runs"),
    worktrees: join(root, "worktrees"),
    log: join(root, "logs", "supervisor.log"),
  };
}

export const acpxHome = (userHome = homedir()): string => join(userHome, ".acpx");

/** Ours, and acpx's, which is read in its absence. */
export const PROJECT_CONFIG_NAMES = [".acpbusrc.json", ".acpxrc.json"];

export const machineName = (): string => nameOfMachine(hostname());

export function hasDiskRoom(home: Home, bytes = 0): boolean {
  const { bavail, bsize } = statfsSync(home.store);
  return bavail * bsize >= DISK_RESERVE_BYTES + 2 * bytes;
}

export function makePrivateDirectory(path: string): void {
  mkdirSync(path, { recursive: true, mode: 0o700 });
}

/** A reader sees the old content or the new, never a part. `durable` also survives a power cut. */
export function writePrivateFile(path: string, content: string | Uint8Array, { durable = false } = {}): void {
  const temporary = `${path}.${process.pid}.tmp`;
  writeFileSync(temporary, content, { mode: 0o600, flush: durable });
  renameSync(temporary, path);
}

/** Reads a file that acpbus wrote. Gives nothing if it does not exist. */
export function readOwnJson<T>(path: string): T | undefined {
  try {
    return JSON.parse(readFileSync(path, "utf8")) as T;
  } catch (error) {
    if (hasErrno(error, "ENOENT")) return undefined;
    throw runtimeError("STATE_UNREADABLE", `Cannot read ${path}: ${messageOf(error)}`, "Restore it, or remove it.");
  }
}
