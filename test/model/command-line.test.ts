import fc from "fast-check";
import { expect, test } from "vitest";
import { joinCommandLine, splitCommandLine } from "../../model/command-line.ts";

test.each([
  ["  node \t agent.js\n--acp ", ["node", "agent.js", "--acp"]],
  [`"my agent" 'it is' a\\ b`, ["my agent", "it is", "a b"]],
  [`--name="a b"'c' "" ''`, ["--name=a bc", "", ""]],
  [String.raw`"say \"hi\"" 'a\b' "it's"`, ['say "hi"', "a\\b", "it's"]],
  [String.raw`C:\tools\agent.exe "C:\Program Files\a"`, ["C:\\tools\\agent.exe", "C:\\Program Files\\a"]],
  ["$HOME ~ *.js `id` a;b", ["$HOME", "~", "*.js", "`id`", "a;b"]],
])("the line %j splits into %j", (line, words) => expect(splitCommandLine(line)).toEqual(words));

test.each([
  ['agent "open', "unclosed quote"],
  ["agent it's", "unclosed quote"],
  [" \t", "empty"],
])("the line %j is refused", (line, reason) => expect(() => splitCommandLine(line)).toThrow(reason));

test("splitting undoes joining, whatever the words hold", () => {
  const word = fc.string({ unit: fc.constantFrom(..."ab \t\n\"'\\$=é😀") });
  fc.assert(
    fc.property(fc.array(word, { minLength: 1 }), (argv) => {
      expect(splitCommandLine(joinCommandLine(argv))).toEqual(argv);
    }),
    { seed: 1, numRuns: 500 },
  );
});

test("plain words are joined without quotes", () => {
  expect(joinCommandLine(["npx", "@scope/agent@^1.2", "--acp=true"])).toBe("npx @scope/agent@^1.2 --acp=true");
});
