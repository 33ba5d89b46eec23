// Usage: npx jiti test/stored/save.ts [another build's acpbus.cjs]
// Saves a store and an archive from this release, with what it read from them, for every later release to open.
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { findServerBinary } from "../../transport/server/binary.ts";
import { repoRoot } from "../support/tools.ts";

const cli = resolve(process.argv[2] ?? join(repoRoot, "dist", "acpbus.cjs"));
const home = mkdtempSync(join(tmpdir(), "acpbus-saved-"));
const cacheDir = join(repoRoot, ".cache", "nats");
const server = await findServerBinary({ cacheDir, env: process.env, progress: console.error });
const env = { PATH: "/usr/bin:/bin", HOME: home, ACPBUS_HOME: home, ACPBUS_NATS_SERVER: server.path };
// The sessions are in "/", which every system has.
const run = (...args: string[]) => execFileSync(process.execPath, [cli, ...args], { cwd: "/", env }).toString();
const json = (...args: string[]) =>
  run("--format", "json", ...args)
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));

const version = run("--version").trim();
const folder = join(import.meta.dirname, version);
mkdirSync(folder);
try {
  run("demo", "sessions", "new", "--name", "notes");
  run("demo", "-s", "notes", "echo héllo 世界 ; think ; plan ; diff");
  const [{ requestId }] = json("demo", "-s", "notes", "--no-wait", "stream 50");
  run("wait", requestId);
  run("demo", "sessions", "export", "notes", "--output", join(folder, "archive.json"));

  const flow = join(home, "ask.flow.ts");
  writeFileSync(
    flow,
    `import { acp, checkpoint, defineFlow } from "acpbus/flows";
    const steps = { draft: acp({ agent: "demo", prompt: () => "echo a draft" }), ask: checkpoint() };
    export default defineFlow({ id: "ask", steps, edges: [["draft", "ask"]] });`,
  );
  const runId = /^ +flow /m.test(run("--help")) ? json("flow", "run", flow).at(-1).runId : undefined;

  run("supervisor", "stop");
  const read = [
    ["demo", "sessions", "history", "notes"],
    ["demo", "sessions", "read", "notes"],
    ["wait", requestId],
    ...(runId ? [["flow", "show", runId]] : []),
  ].map((args) => ({ args, lines: json(...args) }));
  writeFileSync(join(folder, "read.json"), `${JSON.stringify(read).replaceAll(join(home, "flows"), "<flows>")}\n`);
  run("supervisor", "stop");
  execFileSync("tar", ["-czf", join(folder, "store.tgz"), "--owner=0", "--group=0", "-C", home, "store"]);
} finally {
  run("supervisor", "stop");
  rmSync(home, { recursive: true });
}
