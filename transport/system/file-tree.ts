import { type Dirent, type FSWatcher, lstatSync, readdirSync, type Stats, watch } from "node:fs";
import { basename, dirname, join } from "node:path";
import { hasErrno, runtimeError } from "../../model/errors.ts";
import type { FileGlobs } from "../../model/file-globs.ts";
import { IGNORE_FILE, type IgnoreRules } from "./ignore-rules.ts";

export interface TreeOptions {
  root: string;
  globs: FileGlobs;
  /** An absolute path that is never entered. */
  except?: string;
  /** Something has happened to this absolute path. `examine` finds out what. */
  onEvent(path: string): void;
  onFile(path: string, change: { existed: boolean; stats?: Stats; at: number }): void;
}

interface Folder {
  watcher: FSWatcher;
  identity: string;
  rules: IgnoreRules;
  files: Set<string>;
  folders: Set<string>;
}

/** The wanted files under a folder, with one watch for each folder that may hold any. Links are not followed. */
export class FileTree {
  private readonly options: TreeOptions;
  private readonly folders = new Map<string, Folder>();
  private readonly prefixLength: number;

  constructor(options: TreeOptions) {
    this.options = options;
    this.prefixLength = join(options.root, "/").length;
  }

  get size(): { files: number; folders: number } {
    const files = [...this.folders.values()].reduce((sum, folder) => sum + folder.files.size, 0);
    return { files, folders: this.folders.size };
  }

  relative = (path: string): string => path.slice(this.prefixLength);

  /** Whether the rules as they are now want a file there, present or not. */
  wants(path: string): boolean {
    let above = dirname(path);
    while (!this.folders.has(above) && above !== dirname(above)) above = dirname(above);
    return this.options.globs.matches(this.relative(path)) && this.folders.get(above)?.rules.ignores(path) === false;
  }

  /** Brings a folder and all below it up to date, and reports what has gone, or has changed at `since` or later. */
  scan(path: string, above: IgnoreRules, since: number, movedAt?: number): void {
    const old = this.folders.get(path);
    const stats = statsOf(path);
    // The watch comes first, so that nothing falls between it and the listing.
    const watcher = stats?.isDirectory() ? watchFolder(path, this.options.onEvent, this.folders.size) : undefined;
    if (!watcher) return this.leave(path, true);
    old?.watcher.close();
    const identity = `${stats!.ino} ${stats!.birthtimeMs}`;
    // The files of a folder that was moved here keep their old times.
    if (old && old.identity !== identity) movedAt ??= stats!.ctimeMs;
    const entries = listing(path);
    const present = new Map(entries.map((entry) => [entry.name, entry.isDirectory()]));
    const rules = above.inside(path, present.has(IGNORE_FILE));
    const folder: Folder = { watcher, identity, rules, files: new Set(), folders: new Set() };
    this.folders.set(path, folder);
    const prefix = join(path, "/");
    for (const [name, isFolder] of present) {
      const child = prefix + name;
      if (!this.admits(rules, child, isFolder)) continue;
      (isFolder ? folder.folders : folder.files).add(name);
      if (isFolder) this.scan(child, rules, since, movedAt);
      const file = isFolder || since === Infinity ? undefined : statsOf(child);
      if (file && (movedAt !== undefined || file.ctimeMs >= since))
        this.options.onFile(child, {
          existed: old?.files.has(name) ?? false,
          stats: file,
          at: Math.max(file.ctimeMs, movedAt ?? 0),
        });
    }
    // What is still there but no longer wanted has not changed.
    for (const name of old?.files ?? []) if (present.get(name) !== false) this.deleted(prefix + name);
    for (const name of old?.folders ?? []) if (!folder.folders.has(name)) this.leave(prefix + name, !present.get(name));
  }

  examine(path: string): void {
    const [parent, name] = [this.folders.get(dirname(path)), basename(path)];
    if (!parent) return;
    const stats = statsOf(path);
    const isFolder = stats?.isDirectory() ?? false;
    const isWanted = stats !== undefined && this.admits(parent.rules, path, isFolder);
    if (!isFolder && parent.folders.delete(name)) this.leave(path, true);
    if ((!stats || isFolder) && parent.files.delete(name)) this.deleted(path);
    if (!isWanted) return;
    const existed = isFolder ? this.folders.has(path) : parent.files.has(name);
    (isFolder ? parent.folders : parent.files).add(name);
    if (isFolder) this.scan(path, parent.rules, Date.now(), existed ? undefined : stats.ctimeMs);
    else this.options.onFile(path, { existed, stats, at: stats.ctimeMs });
  }

  close(): void {
    for (const { watcher } of this.folders.values()) watcher.close();
    this.folders.clear();
  }

  private admits(rules: IgnoreRules, path: string, isFolder: boolean): boolean {
    const { globs, except } = this.options;
    if (path.endsWith("/.git") || path === except) return false;
    return isFolder
      ? globs.leadsInto(this.relative(path)) && !rules.ignores(`${path}/`)
      : globs.matches(this.relative(path)) && !rules.ignores(path);
  }

  private leave(path: string, isGone: boolean): void {
    const folder = this.folders.get(path);
    if (!folder) return;
    folder.watcher.close();
    this.folders.delete(path);
    for (const name of isGone ? folder.files : []) this.deleted(join(path, name));
    for (const name of folder.folders) this.leave(join(path, name), isGone);
  }

  /** A deletion is dated by the nearest folder that is left. */
  private deleted(path: string): void {
    let [above, stats] = [path, undefined as Stats | undefined];
    while (!(stats = statsOf((above = dirname(above)))));
    this.options.onFile(path, { existed: true, at: stats.ctimeMs });
  }
}

export const statsOf = (path: string): Stats | undefined =>
  ifReachable(() => lstatSync(path, { throwIfNoEntry: false }));

const listing = (path: string): Dirent[] => ifReachable(() => readdirSync(path, { withFileTypes: true })) ?? [];

/** `held` is how many watches the caller has already. */
export function watchFolder(path: string, onEvent: (path: string) => void, held: number): FSWatcher | undefined {
  try {
    const watcher = ifReachable(() => watch(path, (_, name) => onEvent(join(path, name ?? ""))));
    return watcher?.on("error", () => onEvent(path));
  } catch (error) {
    if (!hasErrno(error, "ENOSPC", "EMFILE")) throw error;
    const limit = `fs.inotify.max_user_${hasErrno(error, "ENOSPC") ? "watches" : "instances"}`;
    throw runtimeError(
      "WATCH_LIMIT",
      `Cannot watch ${path}: the system's limit on file watches is reached, with ${held} folders watched here.`,
      `Narrow --glob, put large folders in .gitignore, or raise ${limit} with sysctl.`,
    );
  }
}

/** Any file can go or be replaced at any moment, and some are not ours to read. */
function ifReachable<T>(call: () => T): T | undefined {
  try {
    return call();
  } catch (error) {
    if (hasErrno(error, "ENOENT", "ENOTDIR", "EACCES", "EPERM", "ELOOP", "ENAMETOOLONG")) return undefined;
    throw error;
  }
}
