// Usage: build.mjs [folder]. Bundles the CLI, the library and the dashboard's page with everything that they import.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { chmodSync, cpSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, dirname, join, relative, resolve } from "node:path";
import { build, transform } from "esbuild";
import { createJiti } from "jiti";
import { build as buildWithVite } from "vite";

const outdir = process.argv[2] ?? "dist";
rmSync(outdir, { recursive: true, force: true });

const compact = { target: "node20.19", minifyWhitespace: true, minifySyntax: true, lineLimit: 200 };
const common = {
  ...compact,
  outdir,
  bundle: true,
  platform: "node",
  metafile: true,
  legalComments: "none",
  // Several packages' CommonJS entries cannot be tree-shaken, or load files at run time.
  mainFields: ["module", "main"],
  // Its Node entry looks for a native add-on, which costs more at start-up than it saves.
  alias: { msgpackr: "./node_modules/msgpackr/index.js" },
  logLevel: "warning",
};

const [pageInputs, ...bundles] = await Promise.all([buildPage(), buildCli(), buildLibrary(), buildFlowProcess()]);
writeLicences([...pageInputs, ...bundles.flatMap(({ metafile }) => Object.keys(metafile.inputs))]);
cpSync("skills/acpbus/SKILL.md", `${outdir}/SKILL.md`);
// It loads its transformer by path, and only when a flow is not in its cache, so it is copied and not bundled.
for (const file of ["lib/jiti.cjs", "dist/jiti.cjs", "dist/babel.cjs", "LICENSE"])
  cpSync(`node_modules/jiti/${file}`, `${outdir}/jiti/${file}`);
writeDeclarations();
const { configJsonSchema } = await createJiti(import.meta.url).import("../cli/config/json-schema.ts");
writeFileSync(`${outdir}/config.schema.json`, `${JSON.stringify(configJsonSchema(), null, 2)}\n`);

/** Chunks that are each a function, and the loader that compiles and calls them. */
async function buildCli() {
  const define = { "import.meta.dirname": "__dirname" };
  // esbuild splits only ES modules, and only scripts can be given a code cache.
  const result = await build({
    ...common,
    format: "esm",
    splitting: true,
    write: false,
    entryPoints: ["cli/main.ts"],
    outdir: `${outdir}/cli`,
    outExtension: { ".js": ".cjs" },
    // The NATS client wants a few random bytes, for which the global would load all of Web Crypto.
    define: { ...define, "globalThis.crypto": "nodeRandom" },
    inject: ["scripts/node-random.mjs"],
  });
  const together = chunksOf(result.metafile, [
    "cli/main.ts",
    "cli/commands/prompt.ts",
    "cli/commands/status.ts",
    "client/buses.ts",
  ]);
  const files = new Map();
  for (const { path, text } of result.outputFiles) {
    const { code } = await transform(text, { ...compact, format: "cjs", supported: { "dynamic-import": false } });
    const name = basename(path);
    const file = together.has(name) ? "main.cjs" : name;
    files.set(file, `${files.get(file) ?? ""}"./${name}"(module, require, __dirname) {\n${code}},\n`);
  }
  // The loader reads Latin-1, which is quickest. esbuild escapes strings for that, but not regular expressions.
  const escape = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  const hash = createHash("sha256");
  mkdirSync(`${outdir}/cli`, { recursive: true });
  for (const [file, code] of files) {
    hash.update(code);
    writeFileSync(`${outdir}/cli/${file}`, `"use strict";({\n${code.replaceAll(/[\u0080-\uffff]/g, escape)}})`);
  }
  const BUILD_ID = JSON.stringify(hash.digest("hex").slice(0, 16));
  await build({
    ...common,
    format: "cjs",
    entryPoints: { acpbus: "cli/bin.ts" },
    outExtension: { ".js": ".cjs" },
    define: { ...define, BUILD_ID },
  });
  chmodSync(`${outdir}/acpbus.cjs`, 0o755);
  return result;
}

/** The names of the chunks that these modules load up front. */
function chunksOf({ outputs }, modules) {
  const reached = new Set(Object.keys(outputs).filter((path) => modules.includes(outputs[path].entryPoint)));
  for (const path of reached) {
    for (const next of outputs[path].imports)
      if (next.kind === "import-statement" && !next.external) reached.add(next.path);
  }
  return new Set([...reached].map((path) => basename(path)));
}

function buildLibrary() {
  return build({
    ...common,
    format: "esm",
    splitting: true,
    entryPoints: {
      index: "client/index.ts",
      runtime: "client/runtime/index.ts",
      "agent-registry": "client/agent-registry.ts",
      flows: "client/flows/index.ts",
      "flows-in-process": "client/flows/in-process.ts",
    },
    banner: {
      js: 'import { createRequire as __createRequire } from "node:module"; const require = __createRequire(import.meta.url);',
    },
  });
}

/** One small script, since a map starts many of these at once. */
function buildFlowProcess() {
  const leaveOutEngine = (bundler) =>
    bundler.onResolve({ filter: /\/in-process\.ts$/ }, () => ({ path: "./flows-in-process.js", external: true }));
  return build({
    ...common,
    format: "cjs",
    entryPoints: ["client/flows/flow-process.ts"],
    outExtension: { ".js": ".cjs" },
    define: { "import.meta.dirname": "__dirname" },
    plugins: [{ name: "leave-out-engine", setup: leaveOutEngine }],
  });
}

/** The dashboard's page. Gives the files that went into it. */
async function buildPage() {
  // Vite would take a test runner's value, and bundle React's development build.
  process.env.NODE_ENV = "production";
  const { output } = await buildWithVite({
    root: "web",
    configFile: false,
    logLevel: "warn",
    build: {
      outDir: resolve(outdir, "web"),
      emptyOutDir: false,
      target: ["chrome123", "firefox120", "safari17.5"],
      // The content security policy allows no data: address.
      assetsInlineLimit: 0,
      reportCompressedSize: false,
      rolldownOptions: { checks: { moduleLevelDirective: false, pluginTimings: false } },
    },
  });
  return output.flatMap(({ moduleIds = [] }) => moduleIds).map((path) => relative(".", path));
}

function writeLicences(inputs) {
  const folders = new Set(inputs.flatMap((path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []));
  const notices = [...folders].sort().map((folder) => {
    const { name, version, license } = JSON.parse(readFileSync(`${folder}/package.json`, "utf8"));
    const files = readdirSync(folder).filter((file) => /^(licen[cs]e|notice)/i.test(file));
    return [
      `## ${name} ${version} (${license})`,
      ...files.map((file) => readFileSync(`${folder}/${file}`, "utf8").trim()),
    ].join("\n\n");
  });
  writeFileSync(`${outdir}/THIRD-PARTY-LICENSES.md`, `# Packages bundled into acpbus\n\n${notices.join("\n\n")}\n`);
}

/** Keeps only the declarations that the package's entries reach. */
function writeDeclarations() {
  const folder = resolve(outdir, "types");
  execFileSync(
    process.execPath,
    ["node_modules/typescript/bin/tsc", "-p", "tsconfig.types.json", "--outDir", `${folder}.all`],
    { stdio: "inherit" },
  );
  const reached = new Set(JSON.parse(readFileSync("tsconfig.types.json", "utf8")).include);
  for (const source of reached) {
    const file = source.replace(/\.ts$/, ".d.ts");
    cpSync(`${folder}.all/${file}`, `${folder}/${file}`);
    for (const [, path] of readFileSync(`${folder}/${file}`, "utf8").matchAll(/(?:from |import\()"(\.[^"]+)"/g))
      reached.add(join(dirname(source), path));
  }
  rmSync(`${folder}.all`, { recursive: true });
}
