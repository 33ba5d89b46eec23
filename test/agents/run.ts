// Usage: npm run test:agents -- [adapter...] [--node20] [-t <part of a test's name>] [--cli <another build of acpbus>]
// Fetches all that needs a network, then runs the scenarios where there is none.
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { findServerBinary } from "../../transport/server/binary.ts";
import { installNode20, installNode24, installTool, pinnedPackages, repoRoot, toolFor } from "../support/tools.ts";
import { selectAdapters } from "./adapters.ts";
import { runIsolated } from "./namespace.ts";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { test: { type: "string", short: "t" }, cli: { type: "string" }, node20: { type: "boolean" } },
});
const node = await (values.node20 ? installNode20() : installNode24());
const nodeVersion = pinnedPackages[values.node20 ? "node20" : "node"].node;
const names = selectAdapters(positionals)
  .map(({ name }) => name)
  .filter((name) => toolFor(name, nodeVersion));
if (names.length === 0) throw new Error(`None of these adapters runs on Node ${nodeVersion}.`);

for (const name of names) await installTool(toolFor(name, nodeVersion));
const server = await findServerBinary({
  cacheDir: join(repoRoot, ".cache", "nats"),
  env: process.env,
  progress: console.error,
});

const vitest = [
  join(repoRoot, "node_modules", "vitest", "vitest.mjs"),
  "run",
  `--config=${join(repoRoot, "test", "agents", "vitest.config.ts")}`,
  ...(values.test ? [`--testNamePattern=${values.test}`] : []),
];
const scratch = await mkdtemp(join(tmpdir(), "acpbus-agents-"));
try {
  process.exitCode = await runIsolated(node, vitest, {
    HOME: scratch,
    TMPDIR: scratch,
    ACPBUS_NATS_SERVER: server.path,
    TESTED_ADAPTERS: names.join(","),
    TESTED_CLI: resolve(values.cli ?? join(repoRoot, "dist", "acpbus.cjs")),
  });
} finally {
  await rm(scratch, { recursive: true, force: true });
}
