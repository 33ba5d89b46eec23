import { readFileSync, writeFileSync } from "node:fs";
import fc from "fast-check";
import { afterAll, expect, test } from "vitest";
import { Tree } from "./tree.ts";

const tree = new Tree({
  folders: ["src/deep", "docs", "../outside", "../project-too"],
  files: [".env", "config/key", "src/main.ts"],
  links: {
    "src/out": "../../outside",
    "src/up": "..",
    "src/secret": "../.env",
    "src/dangling": "../docs/new",
    "src/loop": "loop",
    "docs/in": "../src/deep",
    "src/deep/.env": "../main.ts",
    cloned: "../outside",
    "../alias": "project",
  },
});
afterAll(() => tree.remove());

const RULES = [
  { deny: "edit", path: "**/.env" },
  { allow: "edit", path: "src/**" },
];

test.each([
  ["src/main.ts", "allow"],
  ["src/new/folder/file", "allow"],
  ["src/.hidden/.file", "allow"],
  ["./docs/../src//main.ts", "allow"],
  ["docs/in/file", "allow"],
  ["src/.env.example", "allow"],
  [".env", "deny"],
  ["src/.hidden/.env", "deny"],
  ["src/.env/inside", "deny"],
  ["src/secret", "deny"],
  ["src/deep/.env", "deny"],
  ["../outside/.env", "deny"],
  ["~/.env", "deny"],
  ["src-too/file", "ask"],
  ["docs/src/file", "ask"],
  ["src/../file", "ask"],
  ["src/out/file", "ask"],
  ["src/out/../file", "ask"],
  ["src/missing/../out/file", "ask"],
  ["src/up/file", "ask"],
  ["src/dangling", "ask"],
  ["src/loop", "ask"],
  ["src/nul\0", "ask"],
])("with src allowed and .env denied, an edit of %j comes to %s", (path, verdict) => {
  const engine = tree.engine(RULES);
  expect(engine.files("edit", path)).toBe(verdict);
  if (!path.startsWith("~")) expect(engine.files("edit", `${tree.project}/${path}`)).toBe(verdict);
});

test("the strictest verdict among a request's paths stands", () => {
  const { files, decide } = tree.engine(RULES);
  expect(files("edit", "src/a", "src/b")).toBe("allow");
  expect(files("edit", "src/a", "docs/b")).toBe("ask");
  expect(decide({ kind: "edit", paths: ["src/a", "docs/b", ".env"] })).toMatchObject({
    verdict: "deny",
    by: { source: "rule", rule: RULES[0], subject: tree.path(".env") },
  });
});

test("a request whose file is unknown is asked about if a deny rule might apply", () => {
  expect(tree.engine(RULES, "approve-all").files("edit")).toBe("ask");
  expect(tree.engine(RULES, "approve-all").files("edit", "src/loop")).toBe("ask");
  expect(tree.engine(RULES, "approve-all").files("fetch")).toBe("allow");
  expect(tree.engine(RULES, "deny-all").files("edit")).toBe("deny");
});

test("to deny edit covers delete and move, and read covers search, but to allow covers only itself", () => {
  const kinds = ["edit", "delete", "move", "read", "search"];
  const verdicts = (rule, mode) => kinds.map((kind) => tree.engine([{ ...rule, path: "a" }], mode).files(kind, "a"));
  expect(verdicts({ deny: "edit" }, "approve-all")).toEqual(["deny", "deny", "deny", "allow", "allow"]);
  expect(verdicts({ ask: "read" }, "approve-all")).toEqual(["allow", "allow", "allow", "ask", "ask"]);
  expect(verdicts({ allow: ["edit", "read"] }, "deny-all")).toEqual(["allow", "deny", "deny", "allow", "deny"]);
});

test.each(["delete", "move"])("a folder that holds a denied file is safe from %s", (kind) => {
  const { files } = tree.engine([{ deny: "edit", path: "config/key" }], "approve-all");
  expect([files(kind, "config"), files(kind, "docs")]).toEqual(["deny", "allow"]);
});

test("a link named in a relative pattern widens a deny rule, and never an allow rule", () => {
  expect(tree.engine([{ allow: "edit", path: "cloned/**" }]).files("edit", "cloned/file")).toBe("ask");
  expect(tree.engine([{ deny: "edit", path: "cloned/**" }]).files("edit", "../outside/file")).toBe("deny");
});

test("an allow rule reaches outside the session's directory only by naming the place", () => {
  const edit = (path, file) => tree.engine([{ allow: "edit", path }]).files("edit", file);
  expect(edit("**", "../outside/file")).toBe("ask");
  expect(edit("**", "../project-too/file")).toBe("ask");
  expect(edit(`${tree.root}/outside/**`, "../outside/file")).toBe("allow");
  expect(edit("~/notes/*", `${tree.home}/notes/file`)).toBe("allow");
});

test("rules hold in a session whose directory is reached through a link", () => {
  const { files } = tree.engine(RULES, "approve-reads", tree.place("../alias"));
  expect([files("edit", `${tree.root}/alias/src/a`), files("edit", `${tree.root}/alias/.env`)]).toEqual([
    "allow",
    "deny",
  ]);
});

test("where names ignore case, a deny rule does too, and an allow rule does not", () => {
  const { files } = tree.engine(RULES, "approve-reads", { ...tree.place(), caseless: true });
  expect([files("edit", "src/.ENV"), files("edit", "SRC/a")]).toEqual(["deny", "ask"]);
});

test("a deny rule holds however its accents are composed", () => {
  const edit = (ruleForm, pathForm) =>
    tree
      .engine([{ deny: "edit", path: "café/*é".normalize(ruleForm) }], "approve-all")
      .files("edit", "café/thé".normalize(pathForm));
  expect([edit("NFC", "NFD"), edit("NFD", "NFC")]).toEqual(["deny", "deny"]);
});

test.each(["read", "search"])("approve-reads approves a %s inside the session's directory only", (kind) => {
  const paths = ["src/main.ts", "../outside/a", "src/out/a", "../project-too/a", "~/a", "src/loop"];
  expect(paths.map((path) => tree.engine([]).files(kind, path))).toEqual(["allow", "ask", "ask", "ask", "ask", "ask"]);
});

test.each(["~/.acpbus/host.json", "~/.acpx/config.json", ".acpbusrc.json", "src/.acpxrc.json"])(
  "no rule allows %s, and the guard takes the credit whatever else is refused",
  (path) => {
    const { files, line } = tree.engine([{ allow: "*" }], "approve-all");
    expect([files("read", path), files("edit", path), line(`ok > ${path}`)]).toEqual(["deny", "deny", "deny"]);
    expect(tree.engine([], "deny-all").decide({ kind: "edit", paths: ["a", path] }).by.source).toBe("guard");
  },
);

test.each([
  ["*.ts", ".a.ts", "src/a.ts"],
  ["src/?.ts", "src/a.ts", "src/ab.ts"],
  ["**/*.{pem,key}", "a/b/c.key", "a/b/c.keys"],
  ["v[0-9]/*", "v1/a", "va/a"],
  ["v[!0-9]/*", "va/a", "v1/a"],
  ["app/(auth)/**", "app/(auth)/page", "app/auth/page"],
  ["**/(auth)/*", "app/(auth)/page", "app/auth/page"],
  ["app/[id]/*", "app/[id]/page", "app/id/page"],
  [String.raw`app/\[id\]/*`, "app/[id]/page", "app/i/page"],
  ["**/a+b|c", "x/a+b|c", "x/c"],
  ["**/!(a)", "x/!(a)", "x/b"],
  ['*"a"', 'x"a"', "xa"],
  ["my files/文書/*", "my files/文書/a\nb", "my files/文/a"],
  ["docs/", "docs/a/b", "docs-too/a"],
])("the glob %j matches %j and not %j", (path, match, other) => {
  const verdicts = (rule, mode) => [match, other].map((file) => tree.engine([rule], mode).files("edit", file));
  expect(verdicts({ allow: "edit", path }, "deny-all")).toEqual(["allow", "deny"]);
  expect(verdicts({ deny: "edit", path }, "approve-all")).toEqual(["deny", "allow"]);
});

const oddName = fc
  .string({ unit: fc.constantFrom(...`ab.-_ ()[]{}*?!+@|^$,'"\\#~\n\r\t\u2028é文😀`), minLength: 1, maxLength: 6 })
  .filter((name) => name !== "." && name !== "..");

test("wildcards match any name, however odd", () => {
  const { files } = tree.engine([...RULES, { deny: "edit", path: "src/*/*.key" }]);
  fc.assert(
    fc.property(oddName, oddName, (folder, file) => {
      expect(files("edit", `src/${folder}/${file}`)).toBe("allow");
      expect(files("edit", `src/${folder}/${file}/.env`)).toBe("deny");
      expect(files("edit", `src/${folder}/${file}.key`)).toBe("deny");
      expect(files("edit", `docs/${folder}/${file}`)).toBe("ask");
    }),
    { seed: 1, numRuns: 300 },
  );
});

test("a name with its wildcards escaped matches itself", () => {
  fc.assert(
    fc.property(
      oddName.filter((name) => !name.includes("\\")),
      (name) => {
        const path = `**/${name.replaceAll(/[*?[\]{}]/g, "\\$&")}`;
        expect(tree.engine([{ deny: "edit", path }], "approve-all").files("edit", `docs/${name}`)).toBe("deny");
      },
    ),
    { seed: 2, numRuns: 300 },
  );
});

test("the session's directory may have any name, and is never read as a glob", () => {
  fc.assert(
    fc.property(oddName, (name) => {
      const { files } = tree.engine(RULES, "approve-reads", tree.place(`docs/${name}`));
      expect([files("edit", "src/a"), files("edit", "src/.env"), files("edit", "../x/src/a")]).toEqual([
        "allow",
        "deny",
        "ask",
      ]);
    }),
    { seed: 3, numRuns: 100 },
  );
});

test("a path through links and parents is allowed exactly when the system writes the allowed file", () => {
  const { files } = tree.engine([{ allow: "edit", path: "src/mark" }]);
  const segments = fc.array(fc.constantFrom("src", "deep", "docs", "in", "out", "up", "project", ".", "..", ""), {
    maxLength: 6,
  });
  const seen = new Set();
  let serial = 0;
  writeFileSync(tree.path("src/mark"), "");
  fc.assert(
    fc.property(segments, (parts) => {
      // One step above the project is still inside the tree.
      fc.pre(parts.filter((part) => part === "..").length < 2);
      const path = [".", ...parts, "mark"].join("/");
      const verdict = files("edit", path);
      try {
        writeFileSync(`${tree.project}/${path}`, `${++serial}`);
      } catch {
        // A folder on the way is missing.
        return;
      }
      seen.add(verdict);
      expect(verdict === "allow").toBe(readFileSync(tree.path("src/mark"), "utf8") === `${serial}`);
    }),
    { seed: 4, numRuns: 1500 },
  );
  expect(seen).toEqual(new Set(["allow", "ask"]));
});
