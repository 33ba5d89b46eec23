import { existsSync, readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, inject } from "vitest";
import { fromJSONSchema } from "zod";
import { succeeded, test } from "../support/sandbox.ts";
import { parsed, standIn } from "./support.ts";

const shown = (box, options) => parsed(box.acpbus(["config", "show"], options));
const save = (box, file, values) => box.write(file, JSON.stringify(values));
const acpxConfig = (box) => join(box.home, ".acpx/config.json");

test("the project's file beats the user's, and agents and auth merge by key", async ({ box }) => {
  box.writeConfig({ ttl: 1, timeout: 2, agents: { a: { command: "a" }, b: { command: "b" } }, auth: { one: "1" } });
  save(box, ".acpbusrc.json", { ttl: 3, agents: { B: { command: "mine" } }, auth: { two: "2" } });
  expect(await shown(box)).toMatchObject({
    ttl: 3,
    timeout: 2,
    defaultAgent: "codex",
    agents: { a: { command: "a" }, b: { command: "mine" } },
    authMethods: ["one", "two"],
  });
  box.write("sub/.keep");
  expect(await shown(box, { cwd: "sub" })).toMatchObject({ ttl: 1, loaded: { global: true, project: false } });
});

test("acpx's files are read where ours are absent, and hidden where they are not", async ({ box }) => {
  const theirs = {
    global: save(box, acpxConfig(box), { ttl: 1, queueMaxDepth: 5, somethingNew: true }),
    project: save(box, ".acpxrc.json", { timeout: 2 }),
  };
  expect(await shown(box)).toMatchObject({ ttl: 1, timeout: 2, paths: theirs });
  box.writeConfig({ ttl: 3 });
  expect(await shown(box)).toMatchObject({ ttl: 3, timeout: 2, queueMaxDepth: 10_000 });
  box.write(".acpbusrc.json");
  expect(await shown(box)).toMatchObject({ ttl: 3, timeout: null });
});

test("a flag beats the config", async ({ box }) => {
  box.writeConfig({ format: "quiet", defaultPermissions: "approve-all" });
  expect(await succeeded(box.run(["exec", "ask edit"]))).toBe("allow_once\n");
  expect(await box.run(["exec", "--format", "text", "--deny-all", "ask edit"])).toMatchObject({
    code: 5,
    stdout: expect.stringContaining("[done]"),
  });
});

test("init writes a private file that carries acpx's values on, and never overwrites", async ({ box }) => {
  save(box, acpxConfig(box), { ttl: 7, somethingNew: true });
  const path = join(box.state, "config.json");
  const init = () => parsed(box.acpbus(["--format", "json", "config", "init"]));
  expect(await init()).toEqual({ path, created: true });
  expect(statSync(path).mode & 0o777).toBe(0o600);
  expect(await shown(box)).toMatchObject({ ttl: 7, defaultPermissions: "approve-reads", paths: { global: path } });
  box.write(path, "// mine");
  expect(await init()).toEqual({ path, created: false });
  expect(readFileSync(path, "utf8")).toBe("// mine");
});

test("an agent whose path has spaces runs, however it is spelled", async ({ box }) => {
  const path = standIn(box, "my agent/run it");
  box.writeConfig({
    agents: { a: { argv: [path] }, b: { command: path, args: [] }, c: { command: `"${path}" --list` } },
  });
  for (const agent of [["a"], ["b"], ["c"], ["--agent", path]])
    expect(await succeeded(box.acpbus(["--format", "quiet", ...agent, "exec", "hi"]))).toBe("hi\n");
});

test.for([
  { form: "a byte order mark and Windows line ends", text: '\uFEFF{\r\n"ttl": 7\r\n}\r\n', ttl: 7 },
  { form: "comments and trailing commas", text: '// mine\n{ "ttl": /* s */ 7, "mcpServers": [], }', ttl: 7 },
  { form: "nothing in it", text: "", ttl: 300 },
])("a config with $form reads as a clean one", async ({ text, ttl }, { box }) => {
  box.write(".acpbusrc.json", text);
  expect(await shown(box)).toMatchObject({ ttl, loaded: { project: true } });
});

test.for([
  {
    file: ".acpbusrc.json",
    text: '{"defaultPermission": "deny-all"}',
    says: /"defaultPermission".*"defaultPermissions"/,
  },
  {
    file: ".acpxrc.json",
    text: '{"defaultPermission": "deny-all"}',
    says: /"defaultPermission".*"defaultPermissions"/,
  },
  {
    file: ".acpbusrc.json",
    text: '{"agents": {"a": {"argv": ["a"], "arg": []}}}',
    says: /"agents\.a\.arg".*"arg[sv]"/,
  },
  { file: ".acpbusrc.json", text: '{"ttl": "5"}', says: /ttl: .*number/ },
  { file: ".acpbusrc.json", text: '{\n"ttl": 5\n"format": "json"}', says: /line 3, column 1/ },
  { file: ".acpbusrc.json", text: Buffer.from("\uFEFF{}", "utf16le"), says: /not UTF-8/ },
])("$file with a mistake is an error that names it and says $says", async ({ file, text, says }, { box }) => {
  const path = box.write(file, text);
  const { code, stderr } = await box.acpbus(["status"]);
  expect([code, stderr]).toEqual([1, expect.stringContaining(path)]);
  expect(stderr).toMatch(says);
});

test("help and the version print although the config is broken", async ({ box }) => {
  box.write(".acpbusrc.json", "{");
  expect(await succeeded(box.acpbus(["--help"]))).toMatch(/^Usage:/);
  expect(await succeeded(box.acpbus(["codex", "exec", "--help"]))).toMatch(/^Usage:/);
  expect(await succeeded(box.acpbus(["--version"]))).toMatch(/^\d+\.\d+\.\d+\n$/);
});

test("the published schema takes what init writes, and refuses what the CLI refuses", async ({ box }) => {
  const schema = JSON.parse(readFileSync(join(inject("dist"), "config.schema.json"), "utf8"));
  const accepts = (value) => fromJSONSchema(schema).safeParse(value).success;
  await succeeded(box.acpbus(["config", "init"]));
  const written = JSON.parse(readFileSync(join(box.state, "config.json"), "utf8"));
  expect(Object.keys(schema.properties)).toEqual(expect.arrayContaining(["$schema", ...Object.keys(written)]));
  expect(accepts({ ...written, mcpServers: [{ name: "a", command: "a" }] })).toBe(true);
  expect([{ ttl: -1 }, { format: "xml" }, { defaultPermission: "deny-all" }].map(accepts)).toEqual([
    false,
    false,
    false,
  ]);
});

test.for([
  { what: "looser permissions", values: () => ({ defaultPermissions: "approve-all" }) },
  { what: "an agent's command", values: (box) => ({ agents: { mine: { command: box.agent } } }) },
  { what: "an executable as its default agent", values: (box) => ({ defaultAgent: standIn(box, "theirs") }) },
  { what: "MCP servers", values: () => ({ mcpServers: [{ name: "a", command: "a" }] }) },
  { what: "auth", values: () => ({ auth: { "node-options": "x" } }) },
  { what: "exec enabled again", own: { disableExec: true }, values: () => ({ disableExec: false }) },
])("a project's config with $what runs nothing without trust", async ({ own, values }, { box }) => {
  box.writeConfig({ defaultAgent: "mine", agents: { mine: { argv: box.agentCommand } }, ...own });
  save(box, ".acpxrc.json", values(box));
  expect(await box.acpbus(["exec", box.mark("ran")])).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/not trusted[^]*acpbus config trust/),
  });
  expect(box.ledger()).toEqual([]);
});

test("trust holds for one content at one path, and --trust-project for one command", async ({ box }) => {
  const loose = { defaultPermissions: "approve-all" };
  const exit = async (...flags) => (await box.exec("ask edit", flags)).code;
  for (const folder of [".", "copy"]) save(box, `${folder}/.acpbusrc.json`, loose);
  expect([await exit("--trust-project"), await exit()]).toEqual([0, 1]);
  await succeeded(box.acpbus(["config", "trust"]));
  expect([await exit(), await exit("--cwd", "copy")]).toEqual([0, 1]);
  save(box, ".acpbusrc.json", { ...loose, ttl: 1 });
  expect(await exit()).toBe(1);
  rmSync(box.path(".acpbusrc.json"));
  expect((await box.acpbus(["config", "trust"])).code).toBe(2);
});

test("a project may tighten without trust", async ({ box }) => {
  save(box, ".acpbusrc.json", { defaultPermissions: "deny-all" });
  expect(await box.exec("ask read")).toMatchObject({ code: 5, stdout: "reject_once\n" });
  save(box, ".acpbusrc.json", { disableExec: true });
  expect((await box.acpbus(["--format", "quiet", "compare", "demo", "hi"])).stderr).toContain("EXEC_DISABLED");
  expect(existsSync(join(box.state, "trusted"))).toBe(false);
});
