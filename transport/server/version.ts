import { execa } from "execa";

export interface ServerBinary {
  path: string;
  version: string;
}

/** The oldest server that can sync each write and whose replicated streams are sound. */
export const OLDEST_FULLY_SUPPORTED = "2.10";
export const OLDEST_USABLE = "2.9";

export const EXECUTABLE_SUFFIX = process.platform === "win32" ? ".exe" : "";

const PROBE_TIMEOUT_MS = 10_000;

/** Runs the file to learn its version. Throws, with the reason, unless it is a nats-server that runs here. */
export async function probeServerBinary(path: string, env: NodeJS.ProcessEnv): Promise<ServerBinary> {
  const result = await execa(path, ["--version"], {
    env,
    extendEnv: false,
    stdin: "ignore",
    timeout: PROBE_TIMEOUT_MS,
    killSignal: "SIGKILL",
    reject: false,
  });
  if (result.failed) throw new Error(`it does not run (${result.code ?? (result.stderr || result.shortMessage)})`);
  const version = /^nats-server:? (?:version )?v?(\d+\.\d+\.\d+)/m.exec(result.stdout)?.[1];
  if (!version) throw new Error("its --version output is not that of nats-server");
  return { path, version };
}
