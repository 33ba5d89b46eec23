import { cpSync, existsSync, mkdtempSync, readdirSync, realpathSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { execa } from "execa";
import { beforeAll, expect } from "vitest";
import { lines, succeeded, test } from "../support/sandbox.ts";
import { installNode24, repoRoot } from "../support/tools.ts";

let prefix;

beforeAll(async () => {
  const folder = mkdtempSync(join(tmpdir(), "acpbus-package-"));
  const source = join(folder, "source");
  prefix = join(folder, "prefix");
  const tracked = lines((await execa("git", ["ls-files"], { cwd: repoRoot })).stdout);
  for (const file of tracked) if (existsSync(join(repoRoot, file))) cpSync(join(repoRoot, file), join(source, file));
  symlinkSync(join(repoRoot, "node_modules"), join(source, "node_modules"));

  // Under `npm test`, these variables would point npm back at the checkout.
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith("npm_")));
  const npm = (cwd, ...args) => execa("npm", args, { cwd, env, extendEnv: false });
  await npm(source, "pack", "--pack-destination", folder);
  rmSync(source, { recursive: true });
  const tarball = readdirSync(folder).find((name) => name.endsWith(".tgz"));
  await npm(folder, "install", "--global", "--prefix", prefix, "--prefer-offline", "--no-audit", join(folder, tarball));
  return () => rmSync(folder, { recursive: true, force: true });
});

test("the package holds the bundle and the docs, and no source or tests", () => {
  const entries = readdirSync(join(prefix, "lib", "node_modules", "acpbus"));
  expect(entries).toEqual(expect.arrayContaining(["LICENSE", "dist", "docs", "package.json"]));
  expect(entries.filter((name) => ["cli", "test"].includes(name))).toEqual([]);
});

test.for([
  { name: "this Node", findNode: async () => process.execPath },
  { name: "Node 24", findNode: installNode24 },
])("the installed command runs exec and a session on $name", async ({ findNode }, { box }) => {
  const node = realpathSync(await findNode());
  symlinkSync(node, join(box.bin, "node"));
  box.command = [join(prefix, "bin", "acpbus")];
  expect(await succeeded(box.acpbus(["demo", "exec", "echo hello"]))).toMatch(/^hello$/m);
  await succeeded(box.acpbus(["demo", "sessions", "new"]));
  expect(await succeeded(box.acpbus(["--format", "quiet", "demo", "echo hello"]))).toBe("hello\n");
  const { pid } = await box.supervisor();
  const { command } = box.processes().find((candidate) => candidate.pid === pid);
  expect(command).toContain(`${node} ${prefix}`);
});
