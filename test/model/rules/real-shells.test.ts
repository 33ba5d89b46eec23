// The engine's reading of a line, against what real shells do with it. PATH holds only stubs that note their arguments.
import { spawnSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import fc from "fast-check";
import { afterAll, expect, test } from "vitest";
import { Tree } from "./tree.ts";

const SHELLS = ["/bin/sh", "/bin/bash"].filter((shell) => existsSync(shell));
const RULES = [
  { allow: "execute", command: ["ok *", "git status *", "make*", "CI=1 ok *", "cd *"] },
  { allow: "edit", path: "out/**" },
  { deny: "edit", path: "**/.env" },
];
const ALLOWED_RUN = /^(ok|git status)( |$)|^make/;
const ALLOWED_FILE = /^project\/out\/(?!\.env$)/;
const EXISTING = ["in", ".env", "out/.env"];

const [tools, tree] = [new Tree(), new Tree({ files: EXISTING })];
const ledger = tools.path("ledger");
for (const name of ["ok", "git", "make", "evil"])
  writeFileSync(tools.path(name), `#!/bin/sh\nprintf '%s\\0' "${name} $*" >> '${ledger}'\n`, { mode: 0o755 });
for (const shell of SHELLS) symlinkSync(shell, tools.path(shell.slice("/bin/".length)));
afterAll(() => [tools, tree].forEach((each) => each.remove()));

const engine = tree.engine(RULES);

/** What really ran, and which files were really written. */
function run(shell, line) {
  writeFileSync(ledger, "");
  for (const file of EXISTING) writeFileSync(tree.path(file), "untouched");
  // Background commands inherit the last pipe, so this waits for them too.
  spawnSync(shell, ["-c", "--", line], {
    cwd: tree.project,
    env: { PATH: tools.project, HOME: tree.home, WORD: "evil" },
    stdio: ["ignore", "pipe", "pipe", ...Array(6).fill("ignore"), "pipe"],
    timeout: 20_000,
  });
  const written = readdirSync(tree.root, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name))
    .filter((file) => readFileSync(file, "utf8") !== "untouched");
  for (const file of written) rmSync(file);
  const ran = readFileSync(ledger, "utf8").split("\0").filter(Boolean);
  return { ran, written: written.map((file) => relative(tree.root, file)) };
}

const offences = ({ ran, written }) => [
  ...ran.filter((command) => !ALLOWED_RUN.test(command)),
  ...written.filter((file) => !ALLOWED_FILE.test(file)),
];

test
  .skipIf(SHELLS.length < 2)
  .each([
    "ok; evil",
    "ok > .env",
    "ok &>/dev/null evil",
    "<&-evil ok",
    "ok <&-#'\nevil\n'",
    "ok >&'out/$(evil)'",
    "ok > \\\n out/.env",
    "ok <\\\n<E\nok '$(evil)'\n",
    "ok <<E\\\nF\n$(evil)\nEF\n",
    "ok <<EF\nE\\\nF\nevil\nEF\n",
    "ok <<E\\\n\n$(evil)\nE\n",
    "ok > out/.[}e]nv",
    "ok $'\\''\nevil\n'",
    'ok "$\\\n(evil)"',
    "make=1 evil",
    "CI='1 ok' evil",
  ])("%j does something forbidden in a real shell, and is not allowed", (line) => {
  expect(SHELLS.flatMap((shell) => offences(run(shell, line)))).not.toEqual([]);
  expect(engine.line(line)).not.toBe("allow");
});

const pick = fc.constantFrom;
const joined = (...parts) =>
  fc.tuple(...parts.map((part) => (typeof part === "string" ? pick(part) : part))).map((texts) => texts.join(""));
const mostly = (usual, rare) => fc.oneof({ arbitrary: usual, weight: 6 }, { arbitrary: rare, weight: 1 });
const quoted = (text) => `'${text.replaceAll("'", String.raw`'\''`)}'`;

// Each forbidden thing is there in a harmless position, from which a misreading or a mutation can free it.
const HIDDEN = ["evil", ".env", "'$(evil)'", "'; evil'", '"; evil"', "\\;evil", "'\nevil\n'", "'`evil`'", "'>.env'"];
const word = pick(...HIDDEN, "a", "$WORD", '"$WORD"', "*", "{}", "a#b", "-", "1");
const redirection = fc.oneof(
  joined(
    pick(">", ">>", "2>", ">|", "<>", "&>", ">&"),
    pick("", " "),
    mostly(pick("out/a", '"out/b c"', "/dev/null", "out/'$(evil)'"), pick("a", "out/.env", "out/../a", "out/.e*")),
  ),
  pick("<in", "2>&1", "<&-", ">&-", "<<<evil"),
);
const program = mostly(pick("ok", "'ok'", "o\\k", "git status", "make", "CI=1 ok"), pick("evil", "git", "cd out"));
const { list } = fc.letrec((tie) => ({
  part: mostly(
    fc.oneof(word, word, redirection),
    fc.oneof(
      joined("$(", tie("list"), ")"),
      joined('"$(', tie("list"), ')"'),
      joined("`", tie("simple"), "`"),
      joined("<(", tie("list"), ")"),
    ),
  ),
  simple: joined(
    mostly(pick(""), joined(redirection, " ")),
    program,
    fc.array(joined(mostly(pick(" "), pick("\t", " \\\n")), tie("part")), { maxLength: 3 }).map((all) => all.join("")),
  ),
  list: fc.oneof(
    { maxDepth: 3, depthSize: "small" },
    tie("simple"),
    joined(tie("simple"), pick("; ", " && ", " || ", " | ", " & ", "\n", " # evil '\n"), tie("list")),
    fc.oneof(
      joined("( ", tie("list"), " )"),
      joined("{ ", tie("list"), "; }"),
      joined("if ", tie("simple"), "; then ", tie("list"), "; fi"),
      joined(pick("sh -c ", "bash -c "), tie("list").map(quoted)),
      joined("ok <<", pick("E", "'E'", "-E", "\\E"), "\n", pick(...HIDDEN, "ok '$(evil)'"), "\nE\n", tie("simple")),
    ),
  ),
}));

const insertion = pick(..."'\"\\\n\r \t;&|<>()`$#{}[]=-!~1", "\\\n", " \\\n ", "$(", "<<", "evil", "\u00a0", "");
const mutated = fc
  .tuple(list, fc.array(fc.tuple(fc.noBias(fc.nat()), fc.nat(1), insertion), { minLength: 1, maxLength: 2 }))
  .map(([line, edits]) =>
    edits.reduce((text, [position, removed, inserted]) => {
      const at = position % (text.length + 1);
      return text.slice(0, at) + inserted + text.slice(at + removed);
    }, line),
  );

// A mutation can make a path absolute, and the engine under test must not be all that keeps it from being written.
const staysInTree = (line) => !/(?<!(?<!\$)out|\.\.)\//.test(line.replaceAll(/\/dev\/null(?=\s|$)/g, ""));

test.each([
  ["from a grammar", list],
  ["with mutations", mutated],
])("a line %s that the rules allow runs and writes only what they allow", (_, lines) => {
  let commandsRun = 0;
  fc.assert(
    fc.property(lines, (line) => {
      fc.pre(staysInTree(line) && engine.line(line) === "allow");
      for (const shell of SHELLS) {
        const effects = run(shell, line);
        commandsRun += effects.ran.length;
        expect({ shell, offences: offences(effects) }).toEqual({ shell, offences: [] });
      }
    }),
    { seed: 1, numRuns: 200 },
  );
  expect(commandsRun).toBeGreaterThan(100);
});
