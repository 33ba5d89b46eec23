import { runInNewContext } from "node:vm";
import fc from "fast-check";
import { afterAll, expect, test } from "vitest";
import { CommandPattern } from "../../../model/rules/patterns.ts";
import { Tree } from "./tree.ts";

const tree = new Tree({ folders: ["src", "../outside"], files: [".env"], links: { "src/out": "../../outside" } });
afterAll(() => tree.remove());

const allowing = tree.engine([
  { allow: "execute", command: ["npm test*", "git status *", "echo *", "cd *", "CI=1 make", "eval *"] },
  { allow: "edit", path: "src/**" },
]);
const denying = tree.engine(
  [
    { deny: "execute", command: ["rm *", "git push*"] },
    { deny: ["read", "edit"], path: "**/.env" },
  ],
  "approve-all",
);

test.each([
  "npm test",
  "npm   test -- --watch",
  "'npm' \"test\"",
  "git status",
  "CI=1 make",
  "npm test && git status -s || echo failed; echo done &",
  "(npm test | echo) 2>&1",
  "npm test &>/dev/null",
  "npm test \\\n  --watch",
  'echo "$(git status)" `npm test` $HOME *.ts',
  "echo 'a; rm b' # ; rm c",
  "if npm test; then echo yes; fi",
  "bash -lc 'npm test > src/log'",
  "cd src && npm test",
  "echo < src/in >> src/log 2> /dev/null",
  "echo <<'END'\n$(rm a)\nEND",
])("allow rules let %j run", (line) => expect(allowing.line(line)).toBe("allow"));

test.each([
  "npm install",
  "git statusx",
  "./npm test",
  "sudo npm test",
  "NODE_OPTIONS=x npm test",
  "npm test; curl x",
  "npm test\ncurl x",
  "npm test | sh",
  "npm test $(curl x)",
  "npm test <(curl x)",
  "sh -c 'npm test; curl x'",
  "./sh -c 'npm test'",
  "echo <<END\n$(curl x)\nEND",
  "npm test > log",
  "npm test > src/out/log",
  "npm test > src/$NAME",
  "npm test < ../outside/in",
  "cd .. && npm test",
  "cd src/out && npm test",
  "cd && npm test",
  "eval npm test",
  "for a in b; do npm test; done",
  "echo() { npm test; }",
  "echo $((1 + 1))",
  "$PROGRAM test",
  "echo 'unclosed",
  "",
])("allow rules leave %j to the mode", (line) => expect(allowing.line(line)).toBe("ask"));

test("no rule allows a command that starts outside the session's directory", () => {
  expect(["src", "../outside", "src/out"].map((cwd) => allowing.line("npm test", cwd))).toEqual([
    "allow",
    "ask",
    "ask",
  ]);
});

test.each([
  "rm a",
  "ls && rm a",
  "sudo /bin/rm a",
  "A=1 env B=2 rm a",
  "r'm' a",
  "ls | xargs rm",
  String.raw`find . -exec rm {} \;`,
  "bash -x -c 'git push'",
  "eval 'rm a'",
  "for a in b; do rm $a; done",
  "echo $(git push --force)",
  "cat .env",
  "cp a src/../.env",
  "dd of=.env",
  "echo a > .env",
  "cd src; echo a >> ../.env",
])("deny rules stop %j under approve-all", (line) => expect(denying.line(line)).toBe("deny"));

test.each(["$PROGRAM a", "git $VERB", "echo a > $FILE", "echo a | sh", "ls &>/dev/null rm a"])(
  "%j is not allowed under approve-all, since a deny rule might apply",
  (line) => expect(denying.line(line)).toMatch(/ask|deny/),
);

test.each(["ls -la", "echo rm a", "rmdir a", "git status $FLAG", "cat .env.example"])(
  "deny rules leave %j alone",
  (line) => expect(denying.line(line)).toBe("allow"),
);

test("a redirection counts as an edit where all edits are denied, and a mere argument does not", () => {
  const { line } = tree.engine([{ deny: "edit" }], "approve-all");
  expect([line("echo a > b"), line("echo a b")]).toEqual(["deny", "allow"]);
});

test("a redirection's file is found on a continued line", () => {
  expect(tree.engine([{ deny: "edit", path: ".env" }], "approve-all").line("echo a > \\\n  .env")).toBe("deny");
});

test("a line whose first word is in autoApprove cannot bring other commands along", () => {
  const command = "read a; curl x";
  expect(tree.engine({ autoApprove: ["read"] }).decide({ kind: "execute", title: command, command }).verdict).toBe(
    "ask",
  );
});

test("a pattern matches what the regular expression with .* for each star matches", () => {
  const text = (characters) => fc.string({ unit: fc.constantFrom(...characters), maxLength: 7 });
  fc.assert(
    fc.property(text("ab.*"), text("ab. \n"), (pattern, command) => {
      const expression = new RegExp(`^${pattern.replaceAll(".", "\\.").replaceAll("*", ".*")}$`, "s");
      expect(new CommandPattern(pattern).matches(command)).toBe(expression.test(command));
    }),
    { seed: 1, numRuns: 2000 },
  );
});

// A test's own time limit cannot interrupt code that never yields.
const unlessItHangs = (run) => runInNewContext("run()", { run }, { timeout: 20_000 });

test("any string gets a verdict", () => {
  const syntax = fc.constantFrom(..."a 1;&|<>()\"'`$\\*?[]{}#~=-\n\t\r\0\u00a0", "<<", "$(", "sh -c ", "env ", "eval ");
  const lines = fc.oneof(fc.string({ unit: syntax, maxLength: 30, size: "max" }), fc.string({ unit: "binary" }));
  const property = fc.property(lines, (line) => void expect(denying.line(line)).toMatch(/allow|ask|deny/));
  unlessItHangs(() => fc.assert(property, { seed: 2, numRuns: 3000 }));
});

test.each([
  ...["(", "$(", '"$(', "`", "'", "\\", "<<a\n", "a ", "echo hi;", ">a", "1", "cd a;", "eval ", "env "].map((unit) => [
    "",
    unit,
  ]),
  ["sh -", "c"],
  ["", `env ${"a ".repeat(60)};`],
])("the decision on %j and a megabyte of %j comes to an end", (start, unit) => {
  const line = `${start}${unit.repeat(1_000_000 / unit.length)}!`;
  expect(unlessItHangs(() => denying.line(line))).toMatch(/allow|ask|deny/);
});
