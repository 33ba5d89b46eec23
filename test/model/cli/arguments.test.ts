import fc from "fast-check";
import { expect, test } from "vitest";
import { numberFlag, parseArguments } from "../../../cli/arguments.ts";
import { COMMANDS } from "../../../cli/command-table.ts";
import { FLAGS } from "../../../cli/flags.ts";
import { splitCommandLine } from "../../../model/command-line.ts";

const REQUEST = "01234567-89ab-cdef-0123-456789abcdef";
const parse = (line) => parseArguments(splitCommandLine(line));

test.each([
  ["'fix the tests'", undefined, "prompt", ["fix the tests"]],
  ["codex fix it", "codex", "prompt", ["fix", "it"]],
  ["codex prompt status", "codex", "prompt", ["status"]],
  ["demo exec 'echo hello'", "demo", "exec", ["echo hello"]],
  ["codex sessions", "codex", "sessions list", []],
  ["sessions close review", undefined, "sessions close", ["review"]],
  ["supervisor", undefined, "supervisor status", []],
  [`codex wait ${REQUEST}`, "codex", "wait", [REQUEST]],
  ["codex wait for the build", "codex", "prompt", ["wait", "for", "the", "build"]],
  ["codex config is broken", "codex", "prompt", ["config", "is", "broken"]],
  ["codex -- status --verbose", "codex", "prompt", ["status", "--verbose"]],
  ["codex '- a list item'", "codex", "prompt", ["- a list item"]],
  ["/compact", undefined, "prompt", ["/compact"]],
  ["/opt/agent hello", "/opt/agent", "prompt", ["hello"]],
  ["codex watch the logs", "codex", "prompt", ["watch", "the", "logs"]],
  ["codex watch --glob '*.ts' fix it", "codex", "watch", ["fix", "it"]],
  ["codex auth login api-key", "codex", "auth login", ["api-key"]],
  ["codex auth is broken", "codex", "prompt", ["auth", "is", "broken"]],
  ["--agent ./mine fix it", undefined, "prompt", ["fix", "it"]],
])("`%s` goes to the agent %s and the command %s", (line, agentName, command, args) => {
  const parsed = parse(line);
  expect([parsed.error, parsed.agentName, parsed.command, parsed.args]).toEqual([undefined, agentName, command, args]);
});

test.each([
  ["-s one codex --format=json hi --no-wait", { session: "one", format: "json", "no-wait": true }],
  ["sessions new --name review --allowed-tools ''", { session: "review", "allowed-tools": "" }],
  ["exec -f - --config-option a=1 --config-option b=2", { file: "-", "config-option": ["a=1", "b=2"] }],
  ["exec --system-prompt '- be brief' --model=--verbose hi", { "system-prompt": "- be brief", model: "--verbose" }],
])("`%s` sets %j", (line, flags) => {
  expect(parse(line).flags).toEqual(flags);
  expect(parse(line).error).toBeUndefined();
});

test.each([
  ["codex --fromat json", "Unknown option --fromat"],
  ["codex hi --timeout", "--timeout needs a value"],
  ["codex --model --verbose hi", "--model needs a value"],
  ["codex --model --format=json hi", "--model needs a value"],
  ["codex --verbose=yes hi", "takes no value"],
  ["codex --format xml hi", "must be one of"],
  ["exec --no-wait hi", "has no option --no-wait"],
  ["sessions renew", "Unknown command"],
  ["wait", "Wrong arguments"],
  ["codex --agent ./mine hi", "not both"],
  ["--approve-all --deny-all codex hi", "only one of"],
  ["--json-strict codex hi", "requires --format json"],
])("`%s` is a usage error", (line, message) => {
  expect(parse(line).error?.failure).toMatchObject({ code: "USAGE", message: expect.stringContaining(message) });
});

test("a mistake keeps the format that the line asks for, and suggests the flag that was meant", () => {
  const { flags, error } = parse("codex --timeuot 5 --format json");
  expect(flags.format).toBe("json");
  expect(error.failure.hint).toContain("--timeout");
});

const token = fc.oneof(
  fc.constantFrom(...Object.keys(COMMANDS).flatMap((name) => name.split(" "))),
  fc.constantFrom(...Object.keys(FLAGS).map((name) => `--${name}`)),
  fc.constantFrom("codex", "--", "-", "", "-sf", "- x", "constructor", "__proto__", "--__proto__", "--constructor=1"),
  fc.string(),
);

test("any line gives a known command, and never a throw", () => {
  fc.assert(
    fc.property(fc.array(token, { maxLength: 5 }), (argv) => {
      expect(Object.keys(COMMANDS)).toContain(parseArguments(argv).command);
    }),
    { seed: 1, numRuns: 1000 },
  );
});

test("whatever follows `--` is the prompt, word for word", () => {
  fc.assert(
    fc.property(fc.array(token), (args) => {
      expect(parseArguments(["codex", "--", ...args])).toMatchObject({ command: "prompt", args, error: undefined });
    }),
    { seed: 1, numRuns: 300 },
  );
});

test("a number flag takes fractions and zero", () => {
  expect(["0", "1.5", undefined].map((ttl) => numberFlag({ ttl }, "ttl"))).toEqual([0, 1.5, undefined]);
});

test.each([[""], ["soon"], ["-1"], ["Infinity"], ["0", { positive: true }], ["1.5", { whole: true }]])(
  "a number flag refuses %j",
  (ttl, rules?) => expect(() => numberFlag({ ttl }, "ttl", rules)).toThrow("--ttl must be"),
);
