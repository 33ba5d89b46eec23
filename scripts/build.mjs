// Usage: build.mjs [folder]. Bundles the CLI and the library with everything that they import.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { chmodSync, cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { build } from "esbuild";
import { createJiti } from "jiti";

const outdir = process.argv[2] ?? "dist";
rmSync(outdir, { recursive: true, force: true });

const common = {
  outdir,
  bundle: true,
  platform: "node",
  target: "node20.19",
  metafile: true,
  minifyWhitespace: true,
  minifySyntax: true,
  lineLimit: 200,
  legalComments: "none",
  // Several packages' CommonJS entries cannot be tree-shaken, or load files at run time.
  mainFields: ["module", "main"],
  // Its Node entry looks for a native add-on, which costs more at start-up than it saves.
  alias: { msgpackr: "./node_modules/msgpackr/index.js" },
  logLevel: "warning",
};
const commonJs = {
  ...common,
  format: "cjs",
  outExtension: { ".js": ".cjs" },
  define: { "import.meta.dirname": "__dirname" },
};

const bundles = [await buildCli(), await buildLibrary()];
writeLicences(bundles.flatMap(({ metafile }) => Object.keys(metafile.inputs)));
cpSync("skills/acpbus/SKILL.md", `${outdir}/SKILL.md`);
writeDeclarations();
const { configJsonSchema } = await createJiti(import.meta.url).import("../cli/config/json-schema.ts");
writeFileSync(`${outdir}/config.schema.json`, `${JSON.stringify(configJsonSchema(), null, 2)}\n`);

/** One function expression, and the loader that compiles and calls it. */
async function buildCli() {
  const result = await build({
    ...commonJs,
    entryPoints: { cli: "cli/main.ts" },
    supported: { "dynamic-import": false },
    banner: { js: '(function (require, __dirname) { "use strict"; const module = {};' },
    footer: { js: "return module.exports; })" },
  });
  // The loader reads it as Latin-1, which is quickest. esbuild escapes strings for that, but not regular expressions.
  const escape = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  const bundle = readFileSync(`${outdir}/cli.cjs`, "utf8").replaceAll(/[\u0080-\uffff]/g, escape);
  writeFileSync(`${outdir}/cli.cjs`, bundle);
  const BUILD_ID = JSON.stringify(createHash("sha256").update(bundle).digest("hex").slice(0, 16));
  await build({ ...commonJs, entryPoints: { acpbus: "cli/bin.ts" }, define: { ...commonJs.define, BUILD_ID } });
  chmodSync(`${outdir}/acpbus.cjs`, 0o755);
  return result;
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
    },
    banner: {
      js: 'import { createRequire as __createRequire } from "node:module"; const require = __createRequire(import.meta.url);',
    },
  });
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
