import { spawn, type StdioOptions } from "node:child_process";
import { closeSync, openSync, readdirSync } from "node:fs";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { AcpbusError, type Failure, runtimeError } from "../../model/errors.ts";
import type { Home } from "../system/home.ts";
import { isRunning } from "../system/process-table.ts";
import { OWN_TREE, TREE_VARIABLE } from "../system/process-tree.ts";
import { selfCommand } from "../system/self.ts";
import { type BusRecord, liveRecord, readBoot } from "./record.ts";

/** What a supervisor that was started on demand prints for its starter, as JSON lines. */
export type StartReport = { progress: string } | { failure: Failure } | { settled: "serving" | "lockHeld" };

/** Long enough for another client's supervisor to fetch nats-server. */
const START_LIMIT_MS = 180_000;

/** The supervisor outlives its starter and serves other callers, so it takes only what it needs to find a server. */
const INHERITED =
  /^(PATH|HOME|TMPDIR|LANG|(https?|no|all)_proxy|NODE_EXTRA_CA_CERTS|SSL_CERT_(FILE|DIR)|ACPBUS_(NATS_SERVER|STORE_BYTES|IDLE_EXIT_MS|LOG_LEVEL))$/i;

/** Gives the running supervisor's record, starting one if there is none. Any number of clients may race here. */
export async function ensureSupervisor(home: Home, progress: (line: string) => void): Promise<BusRecord> {
  const deadline = Date.now() + START_LIMIT_MS;
  let unseenHolders = 0;
  for (let patienceMs = 50; Date.now() < deadline; patienceMs = Math.min(patienceMs * 2, 3000)) {
    const last = readBoot(home);
    // One that is alive is still starting, or is leaving; either way a rival could not take the lock.
    if (last && isRunning(last.supervisor)) unseenHolders = 0;
    else if ((await startSupervisor(home, progress)) === "lockHeld" && ++unseenHolders > 8) throw heldElsewhere(home);
    for (const until = Date.now() + patienceMs; Date.now() < until; await sleep(10)) {
      const record = liveRecord(home);
      if (record) return record;
    }
  }
  throw runtimeError(
    "SUPERVISOR_UNAVAILABLE",
    "The supervisor did not start in time.",
    "See `acpbus supervisor logs`.",
  );
}

async function startSupervisor(
  home: Home,
  progress: (line: string) => void,
): Promise<"serving" | "lockHeld" | undefined> {
  const [file, ...args] = selfCommand("supervisor", "run", "--on-demand");
  const inherited = Object.entries(process.env).filter(([name]) => INHERITED.test(name));
  const nothing = openSync("/dev/null", "r");
  const child = spawn(file, args, {
    detached: true,
    env: { ...Object.fromEntries(inherited), ACPBUS_HOME: home.root, [TREE_VARIABLE]: OWN_TREE },
    stdio: ["ignore", "pipe", "ignore", ...coverOpenDescriptors(nothing)] as StdioOptions,
  });
  closeSync(nothing);
  child.unref();
  let spawnError: Error | undefined;
  child.once("error", (error) => (spawnError = error));
  try {
    for await (const line of createInterface({ input: child.stdout! })) {
      const report = JSON.parse(line) as StartReport;
      if ("failure" in report) throw new AcpbusError(report.failure);
      if ("settled" in report) return report.settled;
      progress(report.progress);
    }
  } finally {
    child.stdout!.destroy();
  }
  // Ended with no report: it was killed, and the caller starts another.
  if (spawnError) throw spawnError;
  return undefined;
}

function heldElsewhere(home: Home): AcpbusError {
  const message = `A supervisor that this process cannot see, as in another container or sandbox, is using ${home.root}.`;
  return runtimeError(
    "SUPERVISOR_UNAVAILABLE",
    message,
    "Run the command beside it, or set ACPBUS_HOME to another folder.",
  );
}

/**
 * Node closes inherited descriptors on exec only up to the first gap after 15. One such as `flock`'s 200 would stay
 * open in the supervisor for as long as it runs, so each is covered with /dev/null.
 */
function coverOpenDescriptors(cover: number): (number | "ignore")[] {
  const high = readdirSync("/dev/fd")
    .map(Number)
    .filter((fd) => fd > 15);
  return Array.from({ length: Math.max(3, ...high) - 2 }, (_, index) => (high.includes(index + 3) ? cover : "ignore"));
}
