import { fstatSync, type FSWatcher } from "node:fs";
import { basename, dirname, join } from "node:path";
import { runtimeError } from "../../model/errors.ts";
import { FILE_CLOCK_LAG_MS, type FileChange } from "../../model/reruns.ts";
import { FileTree, statsOf, type TreeOptions, watchFolder } from "./file-tree.ts";
import { IGNORE_FILE, IgnoreRules } from "./ignore-rules.ts";

/** An ignore file is empty or missing for a moment while it is saved, and must not let its folders in meanwhile. */
const RULES_SETTLE_MS = 100;
/** The kernel drops events past 16,384 that are unread, and Node does not say so. */
const FLOOD_EVENTS = 8192;

export interface ChangesOptions extends Pick<TreeOptions, "root" | "globs" | "except"> {
  onChange(): void;
  onError(error: unknown): void;
}

/** Collects what happens to the wanted files of a folder, other than those that this process prints to. */
export class FileChanges {
  private readonly options: ChangesOptions;
  private readonly tree: FileTree;
  private readonly outerWatchers: (FSWatcher | undefined)[] = [];
  private readonly ownOutput = [1, 2].map((descriptor) => fstatSync(descriptor));
  private readonly pending = new Map<string, { existed: boolean; exists: boolean; times: number[] }>();
  private batch?: { paths: Set<string>; events: number; task: NodeJS.Immediate };
  private lastBatchAt = Date.now();
  private newRules?: { since: number; timer: NodeJS.Timeout };

  /** It is watching when this returns. */
  constructor(options: ChangesOptions) {
    this.options = options;
    this.tree = new FileTree({
      ...options,
      onEvent: (path) => this.queue(path),
      onFile: (...file) => this.note(...file),
    });
    try {
      for (const file of IgnoreRules.above(options.root).files)
        this.outerWatchers.push(watchFolder(dirname(file), (path) => path === file && this.rulesChanged(file), 0));
      this.scan(Infinity);
    } catch (error) {
      this.close();
      throw error;
    }
  }

  get size(): FileTree["size"] {
    return this.tree.size;
  }

  /** The changes since the last call. A file that came and went meanwhile, as an editor's do, is left out. */
  take(): FileChange[] {
    if (this.pending.size > 0) this.applyRules();
    const changes = [...this.pending]
      .filter(([path, { existed, exists }]) => (existed || exists) && this.tree.wants(path))
      .map(([path, { existed, exists, times }]): FileChange => {
        return { path: this.tree.relative(path), kind: exists ? (existed ? "changed" : "added") : "deleted", times };
      });
    this.pending.clear();
    return changes.sort((a, b) => (a.path < b.path ? -1 : 1));
  }

  close(): void {
    clearImmediate(this.batch?.task);
    clearTimeout(this.newRules?.timer);
    for (const watcher of this.outerWatchers) watcher?.close();
    this.tree.close();
  }

  private queue(path: string): void {
    this.batch ??= { paths: new Set(), events: 0, task: setImmediate(() => this.guarded(() => this.examineBatch())) };
    this.batch.paths.add(path);
    this.batch.events++;
  }

  private examineBatch(): void {
    const { paths, events } = this.batch!;
    const since = this.lastBatchAt - FILE_CLOCK_LAG_MS;
    [this.batch, this.lastBatchAt] = [undefined, Date.now()];
    const { root } = this.options;
    for (const path of paths) {
      if (basename(path) === IGNORE_FILE) this.rulesChanged(path);
      this.tree.examine(path);
    }
    if (events >= FLOOD_EVENTS) this.scan(since);
    // A folder's own watch gives its name when it is deleted or moved.
    else if (paths.has(join(root, basename(root)))) this.scan(Date.now());
  }

  private scan(since: number): void {
    const { root } = this.options;
    this.tree.scan(root, IgnoreRules.above(root).rules, since);
    if (this.size.folders === 0)
      throw runtimeError("WATCH_ROOT_GONE", `Cannot watch ${root}: it is gone, or cannot be read.`);
  }

  private rulesChanged(file: string): void {
    clearTimeout(this.newRules?.timer);
    this.newRules = {
      since: this.newRules?.since ?? statsOf(file)?.ctimeMs ?? statsOf(dirname(file))?.ctimeMs ?? Date.now(),
      timer: setTimeout(() => this.guarded(() => this.applyRules()), RULES_SETTLE_MS),
    };
  }

  private applyRules(): void {
    if (!this.newRules) return;
    const { since, timer } = this.newRules;
    this.newRules = undefined;
    clearTimeout(timer);
    this.scan(since);
  }

  private note(...[path, { existed, stats, at }]: Parameters<TreeOptions["onFile"]>): void {
    if (this.ownOutput.some(({ dev, ino }) => stats?.ino === ino && stats.dev === dev)) return;
    const change = this.pending.get(path) ?? { existed, exists: true, times: [] };
    change.exists = stats !== undefined;
    const time = Math.floor(Math.min(at, Date.now()));
    if (time > (change.times.at(-1) ?? 0)) change.times.push(time);
    this.pending.set(path, change);
    this.options.onChange();
  }

  private guarded(step: () => void): void {
    try {
      step();
    } catch (error) {
      this.close();
      this.options.onError(error);
    }
  }
}
