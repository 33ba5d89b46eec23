import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { type Home, writePrivateFile } from "../system/home.ts";
import { isRunning, type ProcessIdentity } from "../system/process-table.ts";

/** How a client on this host reaches the embedded bus. It holds secrets. */
export interface BusRecord {
  /** The supervisor's release. */
  version: string;
  host: string;
  boot: string;
  supervisor: ProcessIdentity;
  server: ProcessIdentity & { version: string };
  port: number;
  token: string;
  sealKey: string;
  storeBytes: number;
  /** Set when the bus is open to a farm. Then it speaks only TLS, and `token` is a password. */
  hub?: { host: string; certificate: string };
}

export const LOCAL_USER = "local";

const recordFile = (home: Home) => join(home.run, "bus.json");
const stopFile = (home: Home) => join(home.run, "stopped");
const bootFile = (home: Home) => join(home.run, "boot.json");

/** The supervisor that took the lock last. It is known from before its bus is up until after it has gone. */
export type BootRecord = Pick<BusRecord, "boot" | "supervisor">;

export const readRecord = (home: Home) => readRunFile<BusRecord>(recordFile(home));
export const readBoot = (home: Home) => readRunFile<BootRecord>(bootFile(home));
export const writeBoot = (home: Home, boot: BootRecord): void => writePrivateFile(bootFile(home), JSON.stringify(boot));

function readRunFile<T>(path: string): T | undefined {
  try {
    return JSON.parse(readFileSync(path, "utf8")) as T;
  } catch {
    // Absent, or cut short by a power cut. Either way nothing is running.
    return undefined;
  }
}

/** Checked before the secret is sent: once the server is gone, its port may belong to anybody. */
export function liveRecord(home: Home): BusRecord | undefined {
  const record = readRecord(home);
  return record && isRunning(record.supervisor) && isRunning(record.server) ? record : undefined;
}

export function publishRecord(home: Home, record: BusRecord): void {
  writePrivateFile(recordFile(home), JSON.stringify(record));
  rmSync(stopFile(home), { force: true });
}

export const withdrawRecord = (home: Home): void => rmSync(recordFile(home), { force: true });

/** Tells waiting clients that the supervisor went on purpose, so that they do not bring it back. */
export const markStopped = (home: Home): void => writePrivateFile(stopFile(home), "");

export const wasStopped = (home: Home): boolean => existsSync(stopFile(home));
