import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

/** A server or a supervisor. One that ends by itself is reported, and started again so that the run can go on. */
export class Service {
  private readonly options: { command: [string, string[]]; env?: object; log: string; onCrash(how: string): void };
  private child?: ChildProcess;

  constructor(options: Service["options"]) {
    this.options = options;
  }

  get pid() {
    return this.child?.pid;
  }

  start() {
    if (this.child) return;
    const { command, env, log, onCrash } = this.options;
    const output = openSync(log, "a");
    const child = spawn(...command, { env: { ...process.env, ...env }, stdio: ["ignore", output, output] });
    closeSync(output);
    this.child = child;
    child.on("exit", async (code, signal) => {
      if (this.child !== child) return;
      this.child = undefined;
      onCrash(`ended by itself with ${signal ?? code}`);
      await sleep(1000);
      this.start();
    });
  }

  signal(signal: NodeJS.Signals) {
    this.child?.kill(signal);
  }

  async kill() {
    const { child } = this;
    this.child = undefined;
    if (child?.kill("SIGKILL")) await once(child, "exit");
  }
}
