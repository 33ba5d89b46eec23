import { chmodSync, existsSync, lstatSync, mkdirSync, readdirSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect } from "vitest";
import { registryPlatform } from "../../model/registry.ts";
import { serve, sha256, tarGz, zip } from "../support/registry.ts";
import { fixtureAgent, jsonError, shellWords, succeeded, test } from "../support/sandbox.ts";

const HERE = registryPlatform(process.platform, process.arch);
const entry = (id, distribution, more = {}) => ({ id, name: id, version: "1.0.0", distribution, ...more });
const byUvx = (id) => entry(id, { uvx: { package: `${id}==1.0.0`, args: ["acp"] } });
const configPath = (box) => join(box.state, "config.json");
const config = (box) => JSON.parse(readFileSync(configPath(box), "utf8"));
const add = (box, ...args) => box.acpbus(["agents", "add", ...args]);
const installUvx = (box) => box.write(join(box.bin, "uvx"), '#!/bin/sh\necho uvx "$@"', 0o755);

/** An agent that first writes its version, its arguments and $MODE to the ledger. */
const agentScript = (box, version) =>
  `#!/bin/sh\necho ${version} "$@" $MODE >> ${box.path("ledger")}\nexec ${shellWords([process.execPath, fixtureAgent])}`;

async function registry(box, ...agents) {
  const server = await serve({ "/registry.json": { version: "1.0.0", agents } });
  box.env.ACPBUS_REGISTRY = `${server.url}/registry.json`;
  const publish = (id, version, bytes, target) => {
    server.routes[`/${id}-${version}`] = bytes;
    const build = { archive: `${server.url}/${id}-${version}`, sha256: sha256(bytes), ...target };
    server.routes["/registry.json"].agents = [entry(id, { binary: { [HERE]: build } }, { version }), ...agents];
  };
  return { ...server, publish };
}

test("search reads the flag's copy before the variable's, and prints its text inert", async ({ box }) => {
  const loud = entry("loud", { npx: { package: "loud" } }, { description: "Rust\x1b[2J\nforged" });
  const { url } = await registry(box, loud, entry("later", { oci: {} }), { id: 7 });
  const file = box.write("copy.json", `\ufeff{"agents": [${JSON.stringify(byUvx("copied"))},]}\r\n`);
  const [text, json, quiet] = await Promise.all([
    box.acpbus(["agents", "search"]),
    box.acpbus(["agents", "search", "rust", "--format=json"], {
      env: { ACPBUS_REGISTRY: undefined, ACPBUS_REGISTRY_URL: `${url}/registry.json` },
    }),
    box.acpbus(["agents", "search", "--registry", file, "--format", "quiet"]),
  ]);
  expect(text.stdout).toMatch(/^later +1\.0\.0 +unavailable +later\nloud +1\.0\.0 +npx +loud +Rust␛\[2J forged\n$/m);
  expect(text.stderr).toContain("not understood: 1");
  expect(JSON.parse(json.stdout)).toMatchObject([{ id: "loud", via: ["npx"], description: loud.description }]);
  expect(quiet.stdout).toBe("copied\n");
});

test("an added build runs by its name, and an upgrade keeps its sessions and the user's settings", async ({ box }) => {
  const { publish, requests } = await registry(box);
  const release = (version, pack, target) => {
    const cmd = `./tool-${version}/run`;
    publish("tool", version, pack([{ path: cmd, text: agentScript(box, version) }]), { cmd, ...target });
  };
  release("1.0.0", tarGz, { args: ["--acp", "$(id)"], env: { MODE: "theirs" } });
  await succeeded(add(box, "tool"));
  expect(JSON.parse(await succeeded(add(box, "tool", "--format=json")))).toMatchObject({
    name: "tool",
    changed: false,
  });
  expect(requests.filter((path) => path === "/tool-1.0.0")).toHaveLength(1);
  expect(await succeeded(box.acpbus(["agents"]))).toMatch(/^tool +installed +config/m);
  const session = await succeeded(box.acpbus(["--format", "quiet", "tool", "sessions", "new"]));

  const { argv } = config(box).agents.tool;
  box.writeConfig({ agents: { tool: { argv, env: { MODE: "mine" }, settleMs: 1 } } });
  release("2.0.0", zip, { args: ["serve"], env: { MODE: "theirs", NEW: "1" } });
  await succeeded(add(box, "tool"));
  expect(config(box).agents.tool).toEqual({ argv, env: { MODE: "mine", NEW: "1" }, settleMs: 1 });
  expect(await succeeded(box.acpbus(["--format", "quiet", "tool", "sessions", "ensure"]))).toBe(session);
  expect(await succeeded(box.acpbus(["--format", "quiet", "tool", "exec", "echo hi"]))).toBe("hi\n");
  expect([box.ledger()[0], box.ledger().at(-1)]).toEqual(["1.0.0 --acp $(id) theirs", "2.0.0 serve mine"]);

  const releases = () => readdirSync(dirname(argv[0])).filter((name) => name.startsWith("release."));
  const kept = releases();
  release("3.0.0", zip, { sha256: sha256("other") });
  expect(jsonError(await add(box, "tool", "--force", "--format=json")).data.detailCode).toBe("DIGEST_MISMATCH");
  expect(releases()).toEqual(kept);
  release("3.0.0", zip);
  await succeeded(add(box, "tool"));
  expect(
    releases()
      .map((name) => kept.includes(name))
      .sort(),
  ).toEqual([false, true]);
});

test("an npm package is installed without its scripts, and runs without npx", async ({ box }) => {
  const { url, routes } = await registry(box, entry("pkg", { npx: { package: "@acme/pkg@1.0.0", args: ["--acp"] } }));
  const manifest = {
    name: "@acme/pkg",
    version: "1.0.0",
    bin: { other: "other.sh", pkg: "run.sh" },
    scripts: { postinstall: `touch ${box.path("script-ran")}` },
  };
  routes["/@acme%2fpkg"] = { versions: { "1.0.0": { ...manifest, dist: { tarball: `${url}/pkg.tgz` } } } };
  routes["/pkg.tgz"] = tarGz([
    { path: "package/package.json", text: JSON.stringify(manifest) },
    { path: "package/other.sh", text: "#!/bin/sh\nexit 1" },
    { path: "package/run.sh", text: agentScript(box, "npm") },
  ]);
  const PATH = `${dirname(process.execPath)}:${box.env.PATH}`;
  const env = { PATH, npm_config_registry: url, npm_config_update_notifier: "false" };
  const added = await box.acpbus(["agents", "add", "pkg"], { env });
  expect(added).toMatchObject({ code: 0, stderr: expect.stringContaining("install scripts are not run (@acme/pkg)") });
  expect(existsSync(box.path("script-ran"))).toBe(false);
  await succeeded(box.spawn(config(box).agents.pkg.argv));
  expect(box.ledger()).toEqual(["npm --acp"]);
});

test("what is refused says why and saves nothing, and --force and --as lift what they can", async ({ box }) => {
  const { publish, requests } = await registry(box, ...["mine", "gemini", "status"].map(byUvx));
  publish("unchecked", "1.0.0", Buffer.from("#!/bin/sh\necho bare"), { cmd: "./bare", sha256: undefined });
  box.writeConfig({ agents: { Mine: { command: "my-agent" } } });
  const noUvx = await box.acpbus(["agents", "add", "mine", "--as", "other"], { env: { PATH: box.bin } });
  expect(noUvx).toMatchObject({ code: 1, stderr: expect.stringContaining("uvx, which is not on PATH") });
  installUvx(box);
  const refusals = [
    [["mine"], /already an agent in .*--force/s],
    [["gemini"], /a built-in agent.*--as/s],
    [["status", "--force"], /is a command.*--as/s],
    [["mine", "--as", "../up"], /cannot name an agent/],
    [["unchecked"], /no sha256 digest.*--force/s],
    [["gemeni"], /Did you mean gemini/],
  ];
  const results = await Promise.all(refusals.map(([args]) => add(box, ...args)));
  expect(results).toMatchObject(refusals.map(([, reason]) => ({ code: 2, stderr: expect.stringMatching(reason) })));
  expect(config(box)).toEqual({ agents: { Mine: { command: "my-agent" } } });
  expect(requests).not.toContain("/unchecked-1.0.0");

  const forced = [
    ["mine", "--force"],
    ["unchecked", "--force"],
    ["status", "--as", "st"],
  ];
  await Promise.all(forced.map((args) => succeeded(add(box, ...args))));
  const run = (name) => succeeded(box.spawn(config(box).agents[name].argv));
  expect(await Promise.all(["Mine", "unchecked", "st"].map(run))).toEqual([
    "uvx mine==1.0.0 acp\n",
    "bare\n",
    "uvx status==1.0.0 acp\n",
  ]);
});

test("an add waits for another, and a linked config keeps its link, mode, mark and comments", async ({ box }) => {
  const { publish, routes, requests } = await registry(box, byUvx("second"));
  const [bytes, stalled] = [Buffer.from("#!/bin/sh\n"), []];
  publish("first", "1.0.0", bytes, { cmd: "first" });
  routes["/first-1.0.0"] = (response) => stalled.push(response);
  installUvx(box);
  const real = box.write("dotfiles/acpbus.json", "{}");
  chmodSync(real, 0o640);
  mkdirSync(box.state);
  symlinkSync(real, configPath(box));

  const first = add(box, "first");
  await expect.poll(() => requests).toContain("/first-1.0.0");
  const second = add(box, "second");
  await expect.poll(() => second.output.stderr).toContain("waiting for another");
  box.write(real, '\ufeff// café\r\n{\r\n\t"ttl": 5, // seconds\r\n}\r\n');
  stalled[0].end(bytes);
  await Promise.all([first, second].map(succeeded));

  const text = readFileSync(real, "utf8");
  expect(text).toMatch(
    /^\ufeff\/\/ café\r\n\{\r\n\t"agents": \{\r\n\t\t"second".*"first".*\t"ttl": 5, \/\/ seconds\r\n/s,
  );
  expect([lstatSync(configPath(box)).isSymbolicLink(), statSync(real).mode & 0o777]).toEqual([true, 0o640]);
});

test("the first add carries acpx's settings over, and leaves its file alone", async ({ box }) => {
  await registry(box, byUvx("new"));
  installUvx(box);
  const known = { ttl: 7, auth: { key: "secret" }, disableExec: true };
  const theirs = JSON.stringify({ ...known, somethingElse: 1, agents: { old: { command: "x", whatever: 1 } } });
  const path = box.write(join(box.home, ".acpx", "config.json"), theirs);
  expect((await add(box, "new")).stderr).toContain(`a copy of ${path}`);
  expect(config(box)).toEqual({ ...known, agents: { old: { command: "x" }, new: { argv: [expect.any(String)] } } });
  expect([statSync(configPath(box)).mode & 0o777, readFileSync(path, "utf8")]).toEqual([0o600, theirs]);
});
