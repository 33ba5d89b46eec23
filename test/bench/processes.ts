// Starting, timing and weighing whole processes.
import { execFileSync, spawn, type SpawnOptions } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";

export interface Timed {
  ms: number;
  stdout: string;
}

export interface ProcessEntry {
  pid: number;
  parent: number;
  rssKb: number;
}

const COMMAND_TIMEOUT_MS = 120_000;

/** From spawn until exit and the end of output. Plain `spawn`, so that no wrapper's work is in the figure. */
export function timeProcess(file: string, args: string[], options: SpawnOptions): Promise<Timed> {
  return new Promise((resolve, reject) => {
    const stdout: Buffer[] = [];
    const stderr: Buffer[] = [];
    const started = performance.now();
    const child = spawn(file, args, { ...options, stdio: ["ignore", "pipe", "pipe"], timeout: COMMAND_TIMEOUT_MS });
    child.stdout.on("data", (bytes: Buffer) => stdout.push(bytes));
    child.stderr.on("data", (bytes: Buffer) => stderr.push(bytes));
    child.on("error", reject);
    child.on("close", (code, signal) => {
      const ms = performance.now() - started;
      if (code === 0) return resolve({ ms, stdout: Buffer.concat(stdout).toString() });
      const output = Buffer.concat([...stdout, ...stderr]).toString();
      reject(new Error(`${args.join(" ")} ended with ${signal ?? code}:\n${output.slice(-2000)}`));
    });
  });
}

/** The live processes among the roots, and all their descendants. */
export function processTrees(roots: number[]): ProcessEntry[] {
  const all = liveProcesses();
  const members = new Set(all.filter(({ pid }) => roots.includes(pid)));
  // A Set's iterator also visits what is added on the way.
  for (const member of members) {
    for (const entry of all) if (entry.parent === member.pid) members.add(entry);
  }
  return [...members];
}

export async function waitUntil(what: string, holds: () => boolean, { timeoutMs = 60_000, everyMs = 2 } = {}) {
  const deadline = performance.now() + timeoutMs;
  while (!holds()) {
    if (performance.now() > deadline) throw new Error(`Waited ${timeoutMs} ms for ${what}`);
    await sleep(everyMs);
  }
}

export function signalIfAlive(pid: number, signal: NodeJS.Signals): void {
  try {
    process.kill(pid, signal);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ESRCH") throw error;
  }
}

function liveProcesses(): ProcessEntry[] {
  return execFileSync("ps", ["-A", "-o", "pid=,ppid=,rss=,stat="], { encoding: "utf8" })
    .trim()
    .split("\n")
    .map((line) => line.trim().split(/\s+/))
    .filter(([, , , state]) => !state?.startsWith("Z"))
    .map(([pid, parent, rssKb]) => ({ pid: Number(pid), parent: Number(parent), rssKb: Number(rssKb) }));
}
