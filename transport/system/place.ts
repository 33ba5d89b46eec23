import { lstatSync, readlinkSync, realpathSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, isAbsolute, join, resolve } from "node:path";
import { isWithin, type Place } from "../../model/rules/place.ts";
import { agentDirectory, type SessionSpec } from "../../model/session.ts";
import { acpxHome, type Home, PROJECT_CONFIG_NAMES } from "./home.ts";

const MAX_LINKS = 40;
const MAX_PATH_CHARS = 4096;

/** The real file system, as the permission rules see it from a session's directory. */
export function placeAt(directory: string, home: Home, userHome = homedir()): Place {
  // Not `join`: it would fold a `..` before the links ahead of it are resolved.
  const anchored = (path: string, base: string) =>
    /^~(\/|$)/.test(path) ? userHome + path.slice(1) : isAbsolute(path) ? path : `${base}/${path}`;
  const real = (path: string, base: string) => {
    try {
      return path.length > MAX_PATH_CHARS ? undefined : resolveLinks(anchored(path, base));
    } catch {
      // A loop of links, a folder that cannot be entered, or no possible file name.
      return undefined;
    }
  };
  const cwd = real(directory, "/") ?? directory;
  const caseless = process.platform !== "linux";
  const fold = (path: string) => (caseless ? path.toLowerCase() : path);
  // A config file is often a link into a folder of dotfiles.
  const own = [home.root, acpxHome(userHome)].flatMap((folder) => [folder, join(folder, "config.json")]);
  const guarded = [...own, ...PROJECT_CONFIG_NAMES]
    .flatMap((path) => [resolve(cwd, path), real(path, cwd) ?? path])
    .map(fold);
  const worktrees = real(home.worktrees, "/") ?? home.worktrees;
  // A worktree is kept among our files, but is its agent's to work in.
  const ownWorktree =
    cwd !== worktrees && isWithin(worktrees, cwd)
      ? join(worktrees, cwd.slice(worktrees.length).split("/")[1]!)
      : undefined;
  return {
    cwd,
    caseless,
    real,
    absolute: (path, base) => resolve(anchored(path, base)),
    isProtected(path) {
      if (PROJECT_CONFIG_NAMES.includes(fold(basename(path)))) return true;
      return !(ownWorktree && isWithin(ownWorktree, path)) && guarded.some((folder) => isWithin(folder, fold(path)));
    },
  };
}

/** Like `realpath`, for a file that may not exist yet. A dangling link is followed, since writing would follow it. */
function resolveLinks(path: string, links = 0): string {
  if (statSync(path, { throwIfNoEntry: false })) return realpathSync.native(path);
  if (links > MAX_LINKS) throw new Error("Too many links");
  const parent = resolveLinks(dirname(path), links);
  const located = join(parent, basename(path));
  if (!lstatSync(located, { throwIfNoEntry: false })?.isSymbolicLink()) return located;
  const target = readlinkSync(located);
  return resolveLinks(isAbsolute(target) ? target : `${parent}/${target}`, links + 1);
}

export function placeOf(spec: SessionSpec, home: Home, userHome?: string): Place {
  const place = placeAt(agentDirectory(spec), home, userHome);
  return { ...place, extra: spec.options?.directories?.flatMap((path) => place.real(path, "/") ?? []) };
}
