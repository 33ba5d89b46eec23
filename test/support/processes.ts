// Reads /proc on its own, so that the tests do not take acpbus's word for what is running.
import { readdirSync, readFileSync } from "node:fs";

export interface LiveProcess {
  pid: number;
  parent: number;
  start: string;
  command: string;
}

/** Gives nothing for a process that has ended, even if nobody has reaped it yet. */
export function liveProcess(pid: number, notBefore = 0): LiveProcess | undefined {
  const stat = readProc(pid, "stat");
  const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  if (!stat || fields[0] === "Z" || Number(fields[19]) < notBefore) return undefined;
  const command = readProc(pid, "cmdline").replaceAll("\0", " ").trim();
  return { pid, parent: Number(fields[1]), start: fields[19], command };
}

export function isAlive(pid: number): boolean {
  if (!(pid > 1)) throw new Error(`${pid} is not a pid`);
  return liveProcess(pid) !== undefined;
}

/** The processes whose command line or environment names a folder, and every descendant that was ever seen. */
export class ProcessFamily {
  private readonly folder: string;
  /** Nothing that is older than this process can belong. */
  private readonly ownStart = Number(liveProcess(process.pid)?.start);
  private readonly starts = new Map<number, string>();

  constructor(folder: string) {
    this.folder = folder;
  }

  list(): LiveProcess[] {
    const pids = readdirSync("/proc").map(Number).filter(Boolean);
    const all = pids.flatMap((pid) => liveProcess(pid, this.ownStart) ?? []);
    const members = new Set(all.filter((candidate) => this.isKnown(candidate)));
    for (const { pid, start } of members) {
      this.starts.set(pid, start);
      for (const child of all) if (child.parent === pid) members.add(child);
    }
    return [...members];
  }

  /** Signals those of `pids` that belong to the family, and gives them. A stranger is never touched. */
  signal(pids: number[], signal: NodeJS.Signals): number[] {
    if (pids.length === 0) return [];
    const members = new Set(this.list().map(({ pid }) => pid));
    return pids.filter((pid) => members.has(pid) && deliver(pid, signal));
  }

  private isKnown({ pid, start, command }: LiveProcess): boolean {
    if (this.starts.get(pid) === start) return true;
    return command.includes(this.folder) || readProc(pid, "environ").includes(this.folder);
  }
}

function deliver(pid: number, signal: NodeJS.Signals): boolean {
  try {
    return process.kill(pid, signal);
  } catch (error) {
    if (error.code === "ESRCH") return false;
    throw error;
  }
}

function readProc(pid: number, file: string): string {
  try {
    return readFileSync(`/proc/${pid}/${file}`, "utf8");
  } catch {
    // It ended meanwhile, or belongs to another user.
    return "";
  }
}
