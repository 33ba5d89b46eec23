// Builds the package and finds a nats-server, once for the whole run.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { execa } from "execa";
import type { TestProject } from "vitest/node";
import { findServerBinary } from "../../transport/server/binary.ts";
import { repoRoot } from "./tools.ts";

declare module "vitest" {
  interface ProvidedContext {
    dist: string;
    /** Where the programs under test share V8's compiled code. */
    codeCache: string;
    natsServer: { path: string; version: string };
  }
}

export default async function setup(project: TestProject) {
  // Not the checkout's dist/: a supervisor may be running from that.
  const folder = mkdtempSync(join(tmpdir(), "acpbus-build-"));
  const dist = join(folder, "dist");
  await execa(process.execPath, ["scripts/build.mjs", dist], { cwd: repoRoot });
  project.provide("dist", dist);
  project.provide("codeCache", mkdtempSync(join(folder, "code-")));
  const cacheDir = join(repoRoot, ".cache", "nats");
  project.provide("natsServer", await findServerBinary({ cacheDir, env: process.env, progress: console.error }));
  return () => rmSync(folder, { recursive: true, force: true });
}
