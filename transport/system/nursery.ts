import type { ChildProcess } from "node:child_process";
import type { Socket } from "node:net";
import { execa } from "execa";
import { homeAt } from "./home.ts";
import { ProcessTree, TREE_VARIABLE } from "./process-tree.ts";
import { selfCommand } from "./self.ts";
import { withUmask } from "./umask.ts";

export interface SpawnOptions {
  cwd: string;
  env: Record<string, string>;
  umask: number;
  stdin: "pipe" | "ignore";
  /** For a Node program. */
  ipc?: boolean;
}

/**
 * Waits for its stdin to close, which also happens when we are killed, then hands the last line that it read to
 * `acpbus supervisor reap`. A shell does the waiting because it costs 1 MB where Node costs 40.
 */
const WATCHDOG = 'while read -r line; do last=$line; done; [ -z "$last" ] || exec "$@" $last';

/** Starts child processes so that none of them, and none of their descendants, outlives this process. */
export class Nursery {
  private readonly boot: string;
  private readonly groups = new Set<number>();
  private readonly trees = new Set<ProcessTree>();
  private watchdog?: ChildProcess;
  private serial = 0;

  constructor(boot: string) {
    this.boot = boot;
  }

  newTree(parent?: ProcessTree): ProcessTree {
    return new ProcessTree(`${parent?.marker ?? this.boot}.${++this.serial}`);
  }

  /** Rejects with the system's error if the command cannot be started. */
  async spawn(
    tree: ProcessTree,
    [file, ...args]: readonly string[],
    options: SpawnOptions,
  ): Promise<{ child: ChildProcess }> {
    this.trees.add(tree);
    // The watchdog must know the marker before anything carries it.
    this.brief();
    const { cwd, env, umask, stdin, ipc } = options;
    const child = withUmask(umask, () =>
      execa(file!, args, {
        cwd,
        stdin,
        ipc,
        env: { ...env, [TREE_VARIABLE]: tree.marker },
        extendEnv: false,
        detached: true,
        buffer: false,
        reject: false,
      }),
    );
    if (child.pid === undefined) {
      this.forget(tree);
      throw (await child).cause;
    }
    tree.groups.add(child.pid);
    this.groups.add(child.pid);
    this.brief();
    // Wrapped, because execa's child is also a promise of its exit.
    return { child: child as unknown as ChildProcess };
  }

  /** For a tree whose processes are all gone: its group ids may now be reused by strangers. */
  forget(tree: ProcessTree): void {
    for (const group of tree.groups) this.groups.delete(group);
    tree.groups.clear();
    if (this.trees.delete(tree)) this.brief();
  }

  /** Dismisses the watchdog, which first ends any tree that is left. */
  close(): void {
    const { watchdog } = this;
    this.watchdog = undefined;
    watchdog?.stdin!.end();
  }

  private brief(): void {
    if (!this.watchdog && this.trees.size === 0) return;
    this.watchdog ??= this.startWatchdog();
    this.watchdog.stdin!.write(this.trees.size > 0 ? `${[this.boot, ...this.groups].join(" ")}\n` : "\n");
  }

  private startWatchdog(): ChildProcess {
    const watchdog = execa("/bin/sh", ["-c", WATCHDOG, "acpbus-watchdog", ...selfCommand("supervisor", "reap")], {
      cwd: "/",
      // Only so that its code cache goes where ours does.
      env: { ACPBUS_HOME: homeAt().root },
      extendEnv: false,
      detached: true,
      reject: false,
      stdio: ["pipe", "ignore", "ignore"],
    }) as unknown as ChildProcess;
    watchdog.unref();
    (watchdog.stdin as Socket).unref();
    watchdog.once("exit", () => {
      if (this.watchdog !== watchdog) return;
      this.watchdog = undefined;
      this.brief();
    });
    return watchdog;
  }
}
