import { execFileSync } from "node:child_process";
import { resolve } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { withAgent } from "../../cli/config/edit.ts";
import { parseJsonc } from "../../cli/config/parse.ts";
import { confinedPath, launcherScript, parseRegistry, registryPlatform, searchRegistry } from "../../model/registry.ts";

const HERE = "linux-x86_64";
const DIGEST = "ab".repeat(32);
const entry = (id, distribution = {}, more = {}) => ({ id, version: "1.2.3", distribution, ...more });
const parse = (...agents) => parseRegistry({ version: "1.0.0", agents }, HERE);
const distributions = (distribution) => parse(entry("a", distribution)).entries[0].distributions;
const binary = (more) => ({ binary: { [HERE]: { archive: "https://example.com/a.zip", cmd: "./a", ...more } } });

test("entries that are not understood are counted, and the rest are kept with whatever new keys they have", () => {
  const odd = [null, 7, {}, entry("../up"), entry("-rf"), entry("a b"), entry("ok", {}, { name: "Twin" })];
  const { entries, passedOver } = parse(entry("ok", { oci: {} }, { name: { en: "x" }, stars: 5 }), ...odd);
  expect(entries).toMatchObject([{ id: "ok", name: "ok", distributions: [] }]);
  expect(passedOver).toBe(odd.length);
});

test.each([[[]], [null], [{ agents: {} }]])("%j is no registry", (document) =>
  expect(parseRegistry(document, HERE)).toBeUndefined(),
);

test("no value in any place of an entry costs the entry beside it", () => {
  const spoiled = fc
    .jsonValue()
    .chain((value) =>
      fc.constantFrom(
        value,
        entry("b", value),
        entry("b", { binary: value, npx: value, uvx: value }),
        entry("b", { npx: { package: value }, uvx: { package: "b", args: value, env: value } }),
        entry("b", binary({ cmd: value, sha256: value })),
      ),
    );
  fc.assert(
    fc.property(spoiled, (agent) => parse(agent, entry("a")).entries.at(-1).id === "a"),
    { seed: 1 },
  );
});

test.each([
  ["@scope/agent@2.0.0-preview.1", "@scope/agent", "2.0.0-preview.1"],
  ["agent", "agent", "1.2.3"],
  ["@scope/agent@latest", "@scope/agent", "1.2.3"],
])("the npm package %s is %s at %s", (spec, name, version) =>
  expect(distributions({ npx: { package: spec } })).toMatchObject([{ package: name, version }]),
);

test.each(["agent", "agent==1.2.3", "agent@1.2.3", "agent[acp,all]==1.0rc1"])("uvx is given %s", (spec) =>
  expect(distributions({ uvx: { package: spec } })).toMatchObject([{ package: spec }]),
);

test.each([
  "--registry=x",
  "-g",
  ".",
  "../a",
  "/a",
  "~/a",
  "user/repo",
  "a b",
  "a\n",
  "git+ssh://a/b",
  "file:a",
  "a.tgz",
  "a.tar.gz@1.0.0",
  "a@1.0.0-b.tgz",
  "a@file:..",
  "a@npm:b@1.0.0",
  "a@../b",
  "a.whl",
  "a@--x",
])("%j is not taken for a package", (spec) =>
  expect(distributions({ npx: { package: spec }, uvx: { package: spec } })).toEqual([]),
);

test.each([
  { cmd: "../a" },
  { cmd: "/bin/sh" },
  { cmd: "." },
  { archive: "file:///a.zip" },
  { sha256: "abc" },
  { args: ["a\0"] },
  { env: { "A=B": "c" } },
])("a build with %j is passed over", (fault) => expect(distributions(binary(fault))).toEqual([]));

test("a build comes first if it has a digest, last if it has none, and not at all if it is for another platform", () => {
  const packages = { uvx: { package: "a" }, npx: { package: "a" } };
  const kinds = (distribution) => distributions({ ...packages, ...distribution }).map(({ kind }) => kind);
  expect(kinds(binary({ sha256: DIGEST }))).toEqual(["binary", "npx", "uvx"]);
  expect(kinds(binary())).toEqual(["npx", "uvx", "binary"]);
  expect(kinds({ binary: { "darwin-aarch64": binary().binary[HERE] } })).toEqual(["npx", "uvx"]);
  expect(distributions(binary({ sha256: DIGEST.toUpperCase() }))).toMatchObject([{ sha256: DIGEST, cmd: "a" }]);
  expect([registryPlatform("linux", "x64"), registryPlatform("darwin", "arm64")]).toEqual([HERE, "darwin-aarch64"]);
});

test("a search needs every word, ignores case, and puts matching ids first", () => {
  const { entries } = parse(entry("rusty"), entry("a", {}, { name: "Crab", description: "Writes Rust" }), entry("b"));
  const ids = (...words) => searchRegistry(entries, words).map(({ id }) => id);
  expect([ids(), ids("RUST"), ids("rust crab"), ids(".*")]).toEqual([["a", "b", "rusty"], ["rusty", "a"], ["a"], []]);
});

test("a confined path stays in its folder, and means what was written", () => {
  const paths = fc.array(fc.constantFrom("a", "..", ".", "", "...", "..b")).map((parts) => parts.join("/"));
  fc.assert(
    fc.property(paths, (path) => {
      const confined = confinedPath(path);
      if (confined === undefined) return void expect(path).toMatch(/^\/|(^|\/)\.\.(\/|$)/);
      expect(resolve("/in", confined)).toBe(resolve("/in", path));
      expect(resolve("/in", confined)).toMatch(/^\/in(\/|$)/);
    }),
    { seed: 1 },
  );
});

test("a launcher hands a shell's special characters on as they are", () => {
  const unit = fc.constantFrom(..."a '\"\\$`()\n;*~#=-é");
  const words = fc.sample(fc.string({ unit }), { seed: 1, numRuns: 300 });
  const script = launcherScript(["printf", "%s\\0", ...words], "/it's here");
  const printed = execFileSync("/bin/sh", ["-c", script, "launcher", "one more"], { encoding: "utf8" });
  expect(printed.split("\0")).toEqual([...words, "one more", ""]);
});

test("an edit of the config changes one agent, and keeps the rest with its comments and line ends", () => {
  const source = { name: "config.json", code: "RUNTIME" };
  const members = fc.shuffledSubarray([
    '"ttl": 5',
    '"auth": { "k": "// not a comment" }',
    '"agents": {\n/* old */ "old": { "command": "x" } // the old one\n}',
  ]);
  const texts = fc
    .tuple(members, fc.constantFrom("  ", "\t", ""), fc.constantFrom("\n", "\r\n"), fc.boolean(), fc.boolean())
    .map(([chosen, indent, end, trailing, bare]) => {
      const comma = (at) => (trailing || at < chosen.length - 1 ? "," : "");
      const body = chosen.map((member, at) => `${indent}${member}${comma(at)} // note ${at}\n`).join("");
      return `// mine\n${bare && !body ? "" : `{\n${body}}\n`}`.replaceAll("\n", end);
    });
  fc.assert(
    fc.property(texts, (text) => {
      const edited = withAgent(text, "new", [[[], { argv: ["a"] }]], source);
      const before = parseJsonc(text, source);
      expect(parseJsonc(edited, source)).toEqual({ ...before, agents: { ...before.agents, new: { argv: ["a"] } } });
      for (const comment of text.match(/\/\/ (mine|note \d|the old one)|\/\* old \*\/|5,? \/\/ note/g))
        expect(edited).toContain(comment);
      expect(edited).not.toMatch(text.includes("\r") ? /(?<!\r)\n/ : /\r/);
    }),
    { seed: 1, numRuns: 200 },
  );
});

test("an edit finds an agent whose name is spelt in another case", () => {
  const edited = withAgent('{"agents": {"Mine": {"command": "x"}}}', "mine", [[[], { argv: ["a"] }]], {});
  expect(JSON.parse(edited)).toEqual({ agents: { Mine: { argv: ["a"] } } });
});
