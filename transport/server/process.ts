import type { ChildProcess } from "node:child_process";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { runtimeError } from "../../model/errors.ts";
import { compareVersions } from "../../model/version.ts";
import { type Home, writePrivateFile } from "../system/home.ts";
import type { Nursery } from "../system/nursery.ts";
import type { ProcessTree } from "../system/process-tree.ts";

export interface ServerOptions {
  home: Home;
  binary: { path: string; version: string };
  token: string;
  nursery: Nursery;
  tree: ProcessTree;
  onLog(line: string): void;
}

/** Starts nats-server on a free loopback port, and resolves once it takes clients. */
export async function launchServer(options: ServerOptions): Promise<{ child: ChildProcess; port: number }> {
  const { home, binary, nursery, tree, onLog } = options;
  const configFile = join(home.run, "nats-server.conf");
  writePrivateFile(configFile, configFor(options));
  const { child } = await nursery.spawn(tree, [binary.path, "--config", configFile, "--store_dir", home.store], {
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
        port ||= Number(/client connections on [\d.]+:(\d+)/.exec(line)?.[1] ?? 0);
        if (port > 0) resolve({ child, port });
      })
      .on("close", () => {
        const hint = "`acpbus supervisor logs` shows its output.";
        reject(runtimeError("BUS_START_FAILED", `nats-server did not start: ${lastLine}`, hint));
      });
  });
}

function configFor({ binary, token }: ServerOptions): string {
  // 2.9 refuses to start with this key. Without it, an acknowledged write survives a kill but not a power cut.
  const sync = compareVersions(binary.version, "2.10.0") >= 0 ? "sync_interval: always" : "";
  return `
    host: 127.0.0.1
    port: -1
    logtime: false
    write_deadline: "2s"
    authorization { token: "${token}", timeout: 30 }
    jetstream {
      # The streams carry the real limits; the default here would depend on today's free disk space.
      max_file_store: 1000TB
      ${sync}
    }
  `;
}
