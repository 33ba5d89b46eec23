#!/usr/bin/env node
// Loads the CLI bundle with V8's code cache, which takes about a third off each command. Node's own compile cache
// needs Node 22, and leaves out the functions that are compiled only when first called: most of the work here.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Script } from "node:vm";
import { homeAt, makePrivateDirectory, writePrivateFile } from "../transport/system/home.ts";

/** A hash of the bundle, supplied by the build. */
declare const BUILD_ID: string;

// Commands that run very different code have a cache each. A wrong guess costs only time.
const ROLES = ["exec", "compare", "supervisor", "demo-agent", "sessions", "status", "--help", "--version"];

const args = process.argv.slice(2);
const role = args.includes("--on-demand") ? "daemon" : (args.find((arg) => ROLES.includes(arg)) ?? "prompt");
const folder = join(homeAt().cache, "code");
const cacheFile = join(folder, `${BUILD_ID}-${process.version}-${process.arch}-${role}`);
const filename = join(import.meta.dirname, "cli.cjs");

const cachedData = bestEffort(() => readFileSync(cacheFile));
const script = new Script(readFileSync(filename, "latin1"), { filename, cachedData });
if (!cachedData || script.cachedDataRejected) {
  process.once("exit", (code) => {
    if (code !== 0) return;
    bestEffort(() => {
      makePrivateDirectory(folder);
      writePrivateFile(cacheFile, script.createCachedData(), { durable: true });
    });
  });
}
script
  .runInThisContext()(require, import.meta.dirname)
  .main(args);

/** The cache is an optimisation: a missing file or a read-only home must not stop the command. */
function bestEffort<T>(call: () => T): T | undefined {
  try {
    return call();
  } catch {
    return undefined;
  }
}
