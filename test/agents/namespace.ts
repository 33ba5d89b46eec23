// Real adapters run only where they can reach nothing but loopback, and where no process outlives the run.
import { dirname } from "node:path";
import { execa } from "execa";

const SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin";

// The shell stays as process 1 to reap orphans: a killed supervisor would otherwise linger as a zombie.
const INIT_SCRIPT = 'ip link set lo up && "$@"; exit $?';

/** Runs Node in new network and PID namespaces, with no variable of the caller's. Returns the exit code. */
export async function runIsolated(node: string, args: string[], env: Record<string, string>): Promise<number> {
  if (process.platform !== "linux") throw new Error("The real adapters are tested on Linux only: they need `unshare`.");
  const asRoot = process.getuid?.() === 0 ? [] : ["--map-root-user"];
  const namespaces = [...asRoot, "--net", "--pid", "--fork", "--kill-child", "--mount-proc"];
  const result = await execa("unshare", [...namespaces, "sh", "-c", INIT_SCRIPT, "sh", node, ...args], {
    env: { PATH: `${dirname(node)}:${SYSTEM_PATH}`, LANG: "C.UTF-8", ...env },
    extendEnv: false,
    stdio: "inherit",
    // unshare ignores SIGTERM while it waits for its child.
    killSignal: "SIGKILL",
    reject: false,
  });
  if (result.exitCode === undefined) throw new Error(result.shortMessage);
  return result.exitCode;
}

export async function requireLoopbackOnly(): Promise<void> {
  const { stdout } = await execa("ip", ["-json", "link", "show", "up"], { env: { PATH: SYSTEM_PATH } });
  const links = JSON.parse(stdout) as { ifname?: string }[];
  // Some versions of ip print an empty object for a link that is down.
  const others = links.flatMap(({ ifname }) => (ifname && ifname !== "lo" ? [ifname] : []));
  if (others.length > 0) {
    throw new Error(`Refusing to run real adapters while ${others.join(", ")} is up. Use \`npm run test:agents\`.`);
  }
}
