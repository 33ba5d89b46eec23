import { copyFileSync, existsSync, realpathSync, statSync, utimesSync } from "node:fs";
import { mkdir, mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { execa } from "execa";
import { runtimeError, usageError } from "../../model/errors.ts";
import { MIB } from "../../model/limits.ts";
import { isWithin } from "../../model/rules/place.ts";
import type { SessionSpec, Worktree, WorktreeDiff, WorktreeFate } from "../../model/session.ts";
import { type Home, makePrivateDirectory } from "./home.ts";

let lastAdded: Promise<unknown> = Promise.resolve();

/** A new worktree of the repository that holds `cwd`, with its uncommitted changes and untracked files. */
export function addWorktree(cwd: string, home: Home, label: string): Promise<Worktree> {
  // One at a time: git does not lock its list of worktrees.
  const added = lastAdded.then(() => checkOut(cwd, home, label));
  lastAdded = Promise.allSettled([added]);
  return added;
}

/** Whether this host made it for that session. A farm's log can be written by others. */
export function isWorktreeOf({ id, cwd, worktree }: SessionSpec, home: Home): boolean {
  if (!worktree || ![home.worktrees, cwd].every(existsSync)) return false;
  const { root, source, commit, tree } = worktree;
  return (
    dirname(root) === realpathSync.native(home.worktrees) &&
    root.endsWith(`-${id}`) &&
    isWithin(root, resolve(worktree.cwd)) &&
    isWithin(source, realpathSync.native(cwd)) &&
    [commit, tree].every((hash) => /^[0-9a-f]+$/.test(hash))
  );
}

async function checkOut(cwd: string, home: Home, label: string): Promise<Worktree> {
  const where = await git(cwd, ["rev-parse", "--show-toplevel", "HEAD", "--show-prefix"]).catch(() => {
    throw usageError(`A worktree needs a git repository with a commit, and ${cwd} is not in one.`);
  });
  const [source, commit, prefix = ""] = where.split("\n") as [string, string, string?];
  const tree = await snapshot(source);
  makePrivateDirectory(home.worktrees);
  const root = join(realpathSync.native(home.worktrees), `${basename(source)}-${label.replaceAll(/[^\w.-]+/g, "_")}`);
  await git(source, ["worktree", "add", "--detach", "--no-checkout", root, commit]);
  await git(root, ["read-tree", "--reset", "-u", tree]);
  // The changes are uncommitted here too.
  await git(root, ["reset", "--quiet"]);
  const worktree = { root, cwd: resolve(root, prefix), source, commit, tree };
  await mkdir(worktree.cwd, { recursive: true });
  return worktree;
}

export async function dismissWorktree(worktree: Worktree, { diff = false } = {}): Promise<WorktreeFate> {
  return {
    diff: diff ? await diffOf(worktree) : undefined,
    kept: (await removeIfUnchanged(worktree)) ? undefined : worktree.root,
  };
}

/** What has changed since it was made, committed or not. */
async function diffOf({ root, tree }: Worktree): Promise<WorktreeDiff> {
  const diff = ["diff-tree", "-r", "--no-renames", tree, await snapshot(root)];
  const rows = (await git(root, [...diff, "--numstat", "-z"]))
    .split("\0")
    .filter(Boolean)
    .map((row) => row.split("\t"));
  const sum = (column: number) => rows.reduce((total, row) => total + (Number(row[column]) || 0), 0);
  const patch = await git(root, [...diff, "--patch"]);
  return {
    files: rows.map((row) => row.slice(2).join("\t")),
    insertions: sum(0),
    deletions: sum(1),
    patch: patch && `${patch}\n`,
  };
}

/** Removes it only if it holds nothing that is not also elsewhere. In any doubt it stays. Says whether it is gone. */
async function removeIfUnchanged({ root, source, commit }: Worktree): Promise<boolean> {
  if (!existsSync(root)) return true;
  try {
    const heads = await git(root, ["log", "--walk-reflogs", "--format=%H", "HEAD"]);
    const [head, committed] = (await git(root, ["rev-parse", "HEAD", "HEAD^{tree}"])).split("\n");
    if ([head, ...heads.split("\n")].some((visited) => visited && visited !== commit)) return false;
    if ((await git(root, ["write-tree"])) !== committed) return false;
    if (await git(root, ["ls-files", "--others", "--ignored", "--exclude-standard", "--directory"])) return false;
    const content = await snapshot(root);
    if (content !== committed && content !== (await snapshot(source))) return false;
    // A checked-out submodule may hold changes that no tree of the parent shows.
    if (/^[^-]/m.test(await git(root, ["submodule", "status"]))) return false;
    await git(source, ["worktree", "remove", "--force", root]);
    return true;
  } catch {
    return false;
  }
}

/** Stores a checkout's files as a git tree, through a copy of its index so that what is staged stays as it is. */
async function snapshot(root: string): Promise<string> {
  const folder = await mkdtemp(join(tmpdir(), "acpbus-index-"));
  try {
    const [index, copy] = [resolve(root, await git(root, ["rev-parse", "--git-path", "index"])), join(folder, "index")];
    if (existsSync(index)) {
      copyFileSync(index, copy);
      // git compares files' times with the index's own to know which it must read again.
      utimesSync(copy, new Date(), statSync(index).mtime);
    }
    await git(root, ["add", "--all"], { GIT_INDEX_FILE: copy });
    return await git(root, ["write-tree"], { GIT_INDEX_FILE: copy });
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

async function git(cwd: string, args: string[], env: Record<string, string> = {}): Promise<string> {
  // Inside a git hook these name the caller's checkout, whatever `cwd` is.
  const unset = { GIT_DIR: undefined, GIT_WORK_TREE: undefined, GIT_INDEX_FILE: undefined };
  const result = await execa("git", args, {
    cwd,
    env: { ...unset, ...env },
    stdin: "ignore",
    reject: false,
    maxBuffer: 256 * MIB,
  });
  if (result.failed) throw runtimeError("GIT_FAILED", `git ${args[0]} failed: ${result.stderr || result.shortMessage}`);
  return result.stdout;
}
