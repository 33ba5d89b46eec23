#!/usr/bin/env node
// Loads the CLI's chunks with V8's code cache, which halves what a command adds to Node's own start. Node's compile
// cache needs Node 22, and leaves out the functions that are compiled only when first called: most of the work here.
import { readdirSync, readFileSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { Script } from "node:vm";
import { homeAt, makePrivateDirectory, writePrivateFile } from "../transport/system/home.ts";

/** A hash of the chunks, supplied by the build. */
declare const BUILD_ID: string;

// A cache holds the functions that its first run called, so commands that differ much have one each.
const ROLES = [
  "--on-demand",
  "flow",
  "exec",
  "compare",
  "supervisor",
  "demo-agent",
  "remote-agent",
  "mcp",
  "serve",
  "ui",
  "sessions",
  "status",
  "--help",
  "--version",
];
// Libraries import these up front, and most commands never use them.
const RARELY_USED: Record<string, object> = {
  // The NATS client asks of every connection whether it is one of these.
  "node:tls": { TLSSocket: { [Symbol.hasInstance]: (socket: { encrypted?: true }) => socket.encrypted === true } },
  "node:dns": {},
  "node:child_process": {},
};

const args = process.argv.slice(2);
const role = ROLES.find((word) => args.includes(word)) ?? "prompt";
const cacheFolder = join(homeAt().cache, "code", `${BUILD_ID}-${process.version}-${process.arch}-${role}`);
const factories: Record<string, (module: object, require: typeof load, directory: string) => void> = {};
const loaded = new Map<string, { exports: unknown }>();
const uncached = new Map<string, Script>();

process.once("exit", (code) => code === 0 && bestEffort(saveCaches));
(load("./main.cjs") as typeof import("./main.ts")).main(args);

function load(name: string): unknown {
  const standIn = RARELY_USED[name];
  if (standIn)
    return new Proxy(standIn, {
      get: (_, key) => (key === "__esModule" ? undefined : (Reflect.get(standIn, key) ?? require(name)[key])),
    });
  if (!name.startsWith("./")) return require(name);
  let module = loaded.get(name);
  if (!module) {
    loaded.set(name, (module = { exports: {} }));
    if (!factories[name]) Object.assign(factories, compile(name.slice(2)));
    factories[name]!(module, load, import.meta.dirname);
  }
  return module.exports;
}

/** A file holds one chunk, except that `main.cjs` holds all those of a prompt. */
function compile(file: string): typeof factories {
  const filename = join(import.meta.dirname, "cli", file);
  const cachedData = bestEffort(() => readFileSync(join(cacheFolder, file)));
  const script = new Script(readFileSync(filename, "latin1"), { filename, cachedData });
  if (!cachedData || script.cachedDataRejected) uncached.set(file, script);
  return script.runInThisContext();
}

function saveCaches(): void {
  if (uncached.size === 0) return;
  makePrivateDirectory(cacheFolder);
  const all = dirname(cacheFolder);
  for (const old of readdirSync(all))
    if (!old.startsWith(BUILD_ID)) rmSync(join(all, old), { recursive: true, force: true });
  for (const [name, script] of uncached) writePrivateFile(join(cacheFolder, name), script.createCachedData());
}

/** The cache is an optimisation: a missing file or a read-only home must not stop the command. */
function bestEffort<T>(call: () => T): T | undefined {
  try {
    return call();
  } catch {
    return undefined;
  }
}
