// The two programs compared. They take the same commands, and differ only in what they keep running.
import { signalIfAlive } from "./processes.ts";
import type { Sandbox } from "./sandbox.ts";

export interface Client {
  name: "acpx" | "acpbus";
  script: string;
  env: Record<string, string>;
  /** The background processes that the client says it has in this sandbox. */
  backgroundPids(sandbox: Sandbox): Promise<number[]>;
  stopBackground(sandbox: Sandbox, pids: number[]): Promise<void>;
}

interface Status {
  pid?: number | null;
  busPid?: number | null;
}

export const acpbusClient = (script: string, serverBinary: string): Client => ({
  name: "acpbus",
  script,
  env: { ACPBUS_NATS_SERVER: serverBinary },
  async backgroundPids(sandbox) {
    const { stdout } = await sandbox.cli("--format", "json", "supervisor", "status");
    const { pid, busPid } = JSON.parse(stdout) as Status;
    return [pid, busPid].filter((value) => typeof value === "number");
  },
  async stopBackground(sandbox) {
    await sandbox.cli("supervisor", "stop");
  },
});

export const acpxClient = (script: string): Client => ({
  name: "acpx",
  script,
  env: {},
  async backgroundPids(sandbox) {
    const queueOwners: number[] = [];
    for (const session of sandbox.sessions) {
      const { pid } = JSON.parse((await sandbox.run("json", "status", "-s", session)).stdout) as Status;
      if (pid) queueOwners.push(pid);
    }
    return queueOwners;
  },
  async stopBackground(_sandbox, queueOwners) {
    for (const pid of queueOwners) signalIfAlive(pid, "SIGTERM");
  },
});
