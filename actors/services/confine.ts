import { readlink, realpath } from "node:fs/promises";
import { basename, dirname, isAbsolute, join, sep } from "node:path";
import { hasErrno } from "../../model/errors.ts";
import { homeAt } from "../../transport/system/home.ts";
import type { ServiceScope } from "./scope.ts";

const MAX_LINKS = 40;

/** The real location of a path that an agent named, provided that it is inside the session's directory. */
export async function confine({ cwd, host }: ServiceScope, path: string): Promise<string> {
  if (!isAbsolute(path)) throw new Error(`Path must be absolute: ${path}`);
  const [real, root, state] = await Promise.all([
    resolveLinks(path),
    resolveLinks(cwd),
    resolveLinks(host.stateDirectory),
  ]);
  if (!isWithin(root, real)) throw new Error(`Path is outside the session's directory: ${path}`);
  if (isWithin(state, real) && !isWithin(homeAt(state).worktrees, root))
    throw new Error(`Path is inside acpbus's own state: ${path}`);
  return real;
}

const isWithin = (root: string, path: string) => join(path, sep).startsWith(join(root, sep));

/** Like `realpath`, for a file that may not exist yet. A dangling link is followed, since writing would follow it. */
async function resolveLinks(path: string, links = 0): Promise<string> {
  try {
    return await realpath(path);
  } catch (error) {
    if (!hasErrno(error, "ENOENT") || links > MAX_LINKS) throw error;
  }
  const parent = await resolveLinks(dirname(path), links);
  const located = join(parent, basename(path));
  const target = await readlink(located).catch(() => undefined);
  // Not `join`: it would fold a `..` in the target before the links ahead of it are resolved.
  return target === undefined ? located : resolveLinks(isAbsolute(target) ? target : parent + sep + target, links + 1);
}
