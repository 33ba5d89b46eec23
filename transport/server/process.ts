import type { ChildProcess } from "node:child_process";
import { createInterface } from "node:readline";
import { runtimeError } from "../../model/errors.ts";
import type { Nursery } from "../system/nursery.ts";
import type { ProcessTree } from "../system/process-tree.ts";
import { type ServerSettings, writeServerConfig } from "./config.ts";

export interface ServerOptions extends ServerSettings {
  nursery: Nursery;
  tree: ProcessTree;
  onLog(line: string): void;
}

/** Starts nats-server on a free loopback port or a hub's address, and resolves once it takes clients. */
export async function launchServer(options: ServerOptions): Promise<{ child: ChildProcess; port: number }> {
  const { home, binary, nursery, tree, onLog } = options;
  const { child } = await nursery.spawn(tree, [binary.path, "--config", writeServerConfig(options)], {
    cwd: home.root,
    env: {},
    umask: 0o077,
    stdin: "ignore",
  });
  return new Promise((resolve, reject) => {
    let port = 0;
    let lastLine = "";
    createInterface({ input: child.stderr! })
      .on("line", (line) => {
        onLog((lastLine = line));
        port ||= Number(/client connections on \S+:(\d+)/.exec(line)?.[1] ?? 0);
        if (port > 0) resolve({ child, port });
      })
      .on("close", () => {
        const hint = options.hub
          ? "If its address is gone or taken, choose another with `acpbus farm init --listen`."
          : "`acpbus supervisor logs` shows its output.";
        reject(runtimeError("BUS_START_FAILED", `nats-server did not start: ${lastLine}`, hint));
      });
  });
}
