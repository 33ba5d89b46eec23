import { createHash } from "node:crypto";
import { chmodSync, copyFileSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const outdir = process.argv[2] ?? "dist";
rmSync(outdir, { recursive: true, force: true });

const common = {
  bundle: true,
  platform: "node",
  target: "node20.19",
  metafile: true,
  legalComments: "none",
  // Several packages' CommonJS entries cannot be tree-shaken, or load files at run time.
  mainFields: ["module", "main"],
  // Its Node entry looks for a native add-on, which costs more at start-up than it saves.
  alias: { msgpackr: "./node_modules/msgpackr/index.js" },
  logLevel: "warning",
};
const commonJs = { ...common, format: "cjs", define: { "import.meta.dirname": "__dirname" } };

// One function expression, for cli/bin.ts to compile and call.
await build({
  ...commonJs,
  entryPoints: { cli: "cli/main.ts" },
  outdir,
  outExtension: { ".js": ".cjs" },
  minifyWhitespace: true,
  minifySyntax: true,
  lineLimit: 200,
  supported: { "dynamic-import": false },
  banner: { js: '(function (require, __dirname) { "use strict"; const module = {};' },
  footer: { js: "return module.exports; })" },
});

// cli/bin.ts reads it as Latin-1, which is quickest. esbuild escapes strings for that, but not regular expressions.
const escape = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
const bundle = readFileSync(`${outdir}/cli.cjs`, "utf8").replaceAll(/[\u0080-\uffff]/g, escape);
writeFileSync(`${outdir}/cli.cjs`, bundle);

const buildId = createHash("sha256").update(bundle).digest("hex").slice(0, 16);
await build({
  ...commonJs,
  entryPoints: ["cli/bin.ts"],
  outfile: `${outdir}/acpbus.cjs`,
  define: { ...commonJs.define, BUILD_ID: `"${buildId}"` },
});
copyFileSync("skills/acpbus/SKILL.md", `${outdir}/SKILL.md`);
chmodSync(`${outdir}/acpbus.cjs`, 0o755);
