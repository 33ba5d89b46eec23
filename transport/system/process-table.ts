import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { hasErrno } from "../../model/errors.ts";

/** A pid is reused once its process is gone; together with the start time it names one process for good. */
export interface ProcessIdentity {
  pid: number;
  start: string;
}

export interface ProcessInfo extends ProcessIdentity {
  parent: number;
  group: number;
}

const HAS_PROCFS = process.platform === "linux";

/** Zombies are left out everywhere: they hold nothing and cannot be signalled away. */
export function processInfo(pid: number): ProcessInfo | undefined {
  if (!HAS_PROCFS) return listWithPs(["-p", String(pid)])[0];
  const stat = readProc(pid, "stat");
  const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  if (!stat || fields[0] === "Z") return undefined;
  return { pid, parent: Number(fields[1]), group: Number(fields[2]), start: fields[19]! };
}

export function listProcesses(): ProcessInfo[] {
  if (!HAS_PROCFS) return listWithPs(["-A"]);
  return readdirSync("/proc").flatMap((name) => (/^\d+$/.test(name) && processInfo(Number(name))) || []);
}

export function identify(pid: number): ProcessIdentity {
  return { pid, start: processInfo(pid)?.start ?? "" };
}

export const isRunning = ({ pid, start }: ProcessIdentity): boolean => processInfo(pid)?.start === start;

/** Changes whenever the process has a child that it had not before. Nothing where that cannot be told. */
export function offspringOf(pid: number): string | undefined {
  if (!HAS_PROCFS || !existsSync(`/proc/${pid}/task/${pid}/children`)) return undefined;
  const stat = readProc(pid, "stat");
  // The page faults of the children that it has waited for.
  return `${readProc(pid, `task/${pid}/children`)}/${stat.slice(stat.lastIndexOf(")") + 2).split(" ")[8]}`;
}

/** The variable as the process was started with it. Gives nothing if that cannot be read now, as during an exec. */
export function variableOf(pid: number, name: string): string | undefined {
  const environment = HAS_PROCFS ? readProc(pid, "environ") : "";
  if (!environment) return undefined;
  return (
    environment
      .split("\0")
      .find((variable) => variable.startsWith(`${name}=`))
      ?.slice(name.length + 1) ?? ""
  );
}

/** Says whether the signal was delivered. */
export function signalProcess(pid: number, signal: NodeJS.Signals): boolean {
  try {
    return process.kill(pid, signal);
  } catch (error) {
    if (hasErrno(error, "ESRCH", "EPERM")) return false;
    throw error;
  }
}

function readProc(pid: number, file: string): string {
  try {
    return readFileSync(`/proc/${pid}/${file}`, "utf8");
  } catch (error) {
    if (hasErrno(error, "ENOENT", "ESRCH", "EACCES", "EPERM")) return "";
    throw error;
  }
}

function listWithPs(selection: string[]): ProcessInfo[] {
  let table: string;
  try {
    const options = { encoding: "utf8", env: { LC_ALL: "C", TZ: "UTC" } } as const;
    table = execFileSync("/bin/ps", [...selection, "-o", "pid=,ppid=,pgid=,stat=,lstart="], options);
  } catch {
    // ps exits 1 when no process matches.
    return [];
  }
  return [...table.matchAll(/^ *(\d+) +(\d+) +(\d+) +[^Z\s]\S* +(.*\S)/gm)].map(([, pid, parent, group, start]) => ({
    pid: Number(pid),
    parent: Number(parent),
    group: Number(group),
    start: start!,
  }));
}
