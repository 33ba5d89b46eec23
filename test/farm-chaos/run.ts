// `npm run test:chaos`. Exits with 1 when the checker finds a violation, and with 2 when the run could not be made.
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { findServerBinary } from "../../transport/server/binary.ts";
import { runIsolated } from "../agents/namespace.ts";
import { ProcessFamily } from "../support/processes.ts";
import { repoRoot } from "../support/tools.ts";
import { copyBundle, removeFence } from "./bundle.ts";
import { whyNoNetwork } from "./network.ts";

try {
  process.exitCode = await main();
} catch (error) {
  console.error(error.message);
  process.exitCode = 2;
}

async function main() {
  const { values: flags } = parseArgs({
    options: {
      seed: { type: "string", default: String(Date.now() % 1e6) },
      prompts: { type: "string", default: "10000" },
      faults: { type: "string", default: "100" },
      "gap-ms": { type: "string", default: "4000" },
      server: { type: "string" },
      dist: { type: "string", default: join(repoRoot, "dist") },
      "no-fence": { type: "boolean" },
      keep: { type: "boolean" },
    },
  });
  const [seed, prompts, faults, gapMs] = ["seed", "prompts", "faults", "gap-ms"].map((name) => {
    if (!/^[1-9]\d{0,8}$/.test(flags[name])) throw new Error(`--${name} must be a positive whole number.`);
    return Number(flags[name]);
  });
  const obstacle = whyNoNetwork();
  if (obstacle) throw new Error(`The chaos test needs Linux namespaces, \`ip\` and \`nft\`: ${obstacle}`);
  const server = await findServerBinary({
    cacheDir: join(repoRoot, ".cache", "nats"),
    env: { ...process.env, ...(flags.server && { ACPBUS_NATS_SERVER: flags.server }) },
    progress: console.error,
  });

  const folder = realpathSync(mkdtempSync(join(tmpdir(), "acpbus-chaos-")));
  let keep = flags.keep;
  process.on("exit", () => (keep ? console.log(`Kept ${folder}`) : rmSync(folder, { recursive: true, force: true })));
  let isInterrupted = false;
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"])
    process.on(signal, () => {
      isInterrupted = true;
      killNamespaces(folder);
    });
  const dist = copyBundle(flags.dist, folder);
  if (flags["no-fence"]) removeFence(dist);

  const fence = flags["no-fence"] ? ", fence taken out" : "";
  console.log(`Seed ${seed}, ${prompts} prompts, ${faults} faults, nats-server ${server.version}${fence}`);
  const settings = JSON.stringify({ seed, prompts, faults, gapMs, folder, dist, server: server.path });
  const args = [join(repoRoot, "node_modules/jiti/lib/jiti-cli.mjs"), join(repoRoot, "test/farm-chaos/scenario.ts")];
  const exitCode = await runIsolated(process.execPath, [...args, settings], { HOME: folder }).catch((error) => {
    if (!isInterrupted) console.error(error.message);
    return 2;
  });
  keep ||= exitCode !== 0 && !isInterrupted;
  return isInterrupted ? 130 : exitCode;
}

/** With their process 1 go every process, interface and rule of the run. Only then does `unshare` exit. */
function killNamespaces(folder: string) {
  const family = new ProcessFamily(folder);
  const childOf = (pid?: number) => family.list().find(({ parent }) => parent === pid)?.pid;
  const unshare = childOf(process.pid);
  if (unshare) family.signal([childOf(unshare) ?? unshare], "SIGKILL");
}
