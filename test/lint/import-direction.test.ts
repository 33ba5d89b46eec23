import { copyFileSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { execa } from "execa";
import { expect, onTestFinished, test } from "vitest";
import { repoRoot } from "../support/tools.ts";

const MAY_IMPORT = {
  model: [],
  machines: ["model"],
  transport: ["model"],
  actors: ["model", "machines", "transport"],
  client: ["model", "transport", "actors"],
  cli: ["model", "transport", "actors", "client", "conformance"],
  conformance: ["model", "transport"],
  web: ["model"],
};
const FOLDERS = Object.keys(MAY_IMPORT);

/** The files that break `rule`, when they are linted with the project's config. */
async function rejected(files, rule = "no-restricted-imports") {
  const cwd = mkdtempSync(join(tmpdir(), "acpbus-lint-"));
  onTestFinished(() => rmSync(cwd, { recursive: true, force: true }));
  copyFileSync(join(repoRoot, ".oxlintrc.json"), join(cwd, ".oxlintrc.json"));
  for (const [path, source] of files) {
    mkdirSync(dirname(join(cwd, path)), { recursive: true });
    writeFileSync(join(cwd, path), source);
  }
  const { stdout } = await execa(join(repoRoot, "node_modules/.bin/oxlint"), ["--format=json"], { cwd, reject: false });
  const errors = JSON.parse(stdout).diagnostics.filter(
    ({ code, severity }) => code.includes(rule) && severity === "error",
  );
  return errors.map(({ filename }) => filename).sort();
}

test.each([
  ["an import", "", (path) => `import { thing } from "../${path}";\nexport const copy = thing;`],
  ["an import between subfolders", "deep/", (path) => `import "../../${path}";`],
  ["an import of a type", "", (path) => `import type { Thing } from "../${path}";\nexport type Copy = Thing;`],
  ["a re-export", "", (path) => `export * from "../${path}";`],
  ["an import on demand", "", (path) => `export const load = () => import("../${path}");`],
])("%s is rejected exactly when it points the wrong way", async (_, subfolder, source) => {
  const pairs = FOLDERS.flatMap((from) => [...FOLDERS, "test"].map((to) => [from, to]));
  const fileOf = ([from, to]) => `${from}/${subfolder}uses-${to}.ts`;
  const files = pairs.map((pair) => [fileOf(pair), source(`${pair[1]}/${subfolder}thing.ts`)]);
  const wrong = pairs.filter(([from, to]) => from !== to && !MAY_IMPORT[from].includes(to));
  expect(await rejected(files)).toEqual(wrong.map(fileOf).sort());
});

test("only the pure folders and the page are kept from modules that do I/O", async () => {
  const modules = ["node:fs", "node:fs/promises", "execa", "pino", "@nats-io/kv"];
  const files = FOLDERS.flatMap((folder) =>
    modules.map((name, index) => [`${folder}/${index}.ts`, `import "${name}";`]),
  );
  const pure = files.map(([path]) => path).filter((path) => /^(model|machines|web)\//.test(path));
  expect(await rejected(files)).toEqual(pure.sort());
});

test("a cycle is rejected", async () => {
  const files = [
    ["model/a.ts", 'import { b } from "./b.ts";\nexport const a = () => b;'],
    ["model/b.ts", 'import { a } from "./a.ts";\nexport const b = () => a;'],
  ];
  expect(await rejected(files, "no-cycle")).toEqual(["model/a.ts", "model/b.ts"]);
});
