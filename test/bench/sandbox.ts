// A client's own home and project for one row, so that no row inherits another's state or processes.
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { repoRoot } from "../support/tools.ts";
import type { Client } from "./clients.ts";
import { processTrees, signalIfAlive, type Timed, timeProcess, waitUntil } from "./processes.ts";

export interface Setup {
  node: string;
  agentCommand: string;
  interrupted: AbortSignal;
}

// Not the system's temp folder: that is often in memory, where a durable write costs nothing.
const SANDBOXES = join(repoRoot, ".cache", "bench");

export class Sandbox {
  /** The sessions that may have a process running. */
  readonly sessions = new Set<string>();
  /** Home and project in one. */
  readonly folder: string;
  readonly env: NodeJS.ProcessEnv;
  private cleaningUp = false;

  constructor(
    readonly client: Client,
    readonly setup: Setup,
    env: NodeJS.ProcessEnv = {},
  ) {
    mkdirSync(SANDBOXES, { recursive: true });
    this.folder = mkdtempSync(join(SANDBOXES, `${client.name}-`));
    this.env = {
      ...client.env,
      PATH: [dirname(setup.node), process.env.PATH].join(delimiter),
      HOME: this.folder,
      TMPDIR: this.folder,
      FIXTURE_STATE: join(this.folder, "agent-state"),
      ...env,
    };
  }

  node(...args: string[]): Promise<Timed> {
    if (!this.cleaningUp) this.setup.interrupted.throwIfAborted();
    return timeProcess(this.setup.node, args, { cwd: this.folder, env: this.env });
  }

  cli(...args: string[]): Promise<Timed> {
    return this.node(this.client.script, ...args);
  }

  /** A command on the benchmark's agent. */
  run(format: "quiet" | "json" | "text", ...args: string[]): Promise<Timed> {
    return this.cli("--agent", this.setup.agentCommand, "--format", format, ...args);
  }

  newSession(name: string): Promise<Timed> {
    this.sessions.add(name);
    return this.run("quiet", "sessions", "new", "--name", name);
  }

  prompt(session: string, ...args: string[]): Promise<Timed> {
    return this.run("quiet", "prompt", "-s", session, ...args);
  }

  /** Returns once the client's processes and their agents are gone, so they cannot disturb the next sample. */
  async stopBackground(): Promise<void> {
    const roots = await this.client.backgroundPids(this);
    const pids = processTrees(roots).map(({ pid }) => pid);
    try {
      await this.client.stopBackground(this, roots);
      const allGone = () => processTrees(pids).length === 0;
      await waitUntil(`${this.client.name} to stop`, allGone, { timeoutMs: 15_000, everyMs: 25 });
    } finally {
      for (const { pid } of processTrees(pids)) signalIfAlive(pid, "SIGKILL");
      this.sessions.clear();
    }
  }

  async remove(): Promise<void> {
    this.cleaningUp = true;
    await this.stopBackground();
    rmSync(this.folder, { recursive: true, force: true });
  }
}
