import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, onTestFinished, test } from "vitest";
import { chosenSuites } from "../../cli/conformance-files.ts";
import { BUILT_IN_CASES, BUILT_IN_PROFILES } from "../../conformance/catalogue.ts";
import { caseListSchema, checkSchema, stepSchema } from "../../conformance/format.ts";
import { secretsHider } from "../../conformance/redaction.ts";
import { junitReport, transcriptText } from "../../conformance/report.ts";
import { matches } from "../../conformance/runner/values.ts";
import { repoRoot } from "../support/tools.ts";
import { runOn, verdictOf } from "./in-process.ts";

const SEEDED = { seed: 7, numRuns: 200 };
const casesOf = (profile) => chosenSuites({ profile: [profile] }, 1)[0].cases;
const builtIn = (id) => BUILT_IN_CASES.find((each) => each.id === id);
const turn = (text, checks, more = {}) => ({
  id: "own",
  steps: [
    { action: "new_session", save_as: "session" },
    { action: "prompt", session: "$session", prompt: [{ type: "text", text }], save_as: "turn", ...more },
  ],
  checks,
});
const says = (text) => [{ type: "updates_text_includes", text }];

function folderWith(files) {
  const folder = mkdtempSync(join(tmpdir(), "acpbus-test-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const [name, content] of Object.entries(files))
    writeFileSync(join(folder, name), typeof content === "string" ? content : JSON.stringify(content));
  return folder;
}

describe("the built-in cases", () => {
  test("are in the users' format, and each cites its rule", () => {
    expect(caseListSchema.parse(BUILT_IN_CASES)).toEqual(BUILT_IN_CASES);
    for (const { description, spec } of BUILT_IN_CASES)
      expect([description, spec]).toEqual([expect.any(String), expect.stringMatching(/^https:..agentclientprotocol/)]);
  });

  test("have their profiles, and every step and check, in the docs", () => {
    const docs = readFileSync(join(repoRoot, "docs", "conformance.md"), "utf8");
    const tags = ({ def }) => def.options.map((option) => option.shape[def.discriminator].def.values[0]);
    const names = [...BUILT_IN_PROFILES.map(({ id }) => id), ...tags(stepSchema), ...tags(checkSchema)];
    expect(names.filter((name) => !docs.includes(`\`${name}\``))).toEqual([]);
  });
});

describe("skipping", () => {
  test("seven of the 21 core cases need a scripted agent", async () => {
    const { outcomes, starts } = await runOn(undefined, casesOf("acp-core-v1"), { scripted: false });
    expect(outcomes.filter(({ status }) => status === "skipped")).toHaveLength(7);
    expect([outcomes.length, starts]).toEqual([21, 14]);
  });

  test("what is not advertised is skipped, and costs one start", async () => {
    const cases = ["load", "resume", "list", "fork", "close"].flatMap((name) => casesOf(`acp-${name}-v1`));
    const { outcomes, starts } = await runOn("baseline", cases, { concurrency: 1 });
    for (const { status, reason } of outcomes) expect(`${status} ${reason}`).toMatch(/^skipped .*does not advertise/);
    expect(starts).toBe(1);
    expect(await verdictOf("baseline", builtIn("acp.v1.config.set"))).toMatch(/^skipped: .* no config option/);
  });

  test("version 2 is skipped for an agent of version 1, and version 1 fails for one of version 2", async () => {
    expect(await verdictOf("v1-only", builtIn("acp.v2.session.new.basic"))).toMatch(/^skipped: .* version 1/);
    expect(await verdictOf("v2-only", builtIn("acp.v1.session.new.basic"))).toMatch(/^failed: .*--protocol 2/);
  });
});

describe("a run", () => {
  test.for([1, 2])("logs in over version %i", async (version) => {
    expect(await verdictOf("needs-login", builtIn(`acp.v${version}.session.new.basic`))).toBe("passed");
  });

  test("waits only once for an agent that never starts", async () => {
    const { outcomes, starts } = await runOn("deaf", casesOf("acp-core-v1"), { concurrency: 1, startupMs: 10 });
    for (const { status, reason } of outcomes)
      expect(`${status} ${reason}`).toMatch(/^failed .*initialize within 10 ms/);
    expect([outcomes.length, starts]).toEqual([21, 1]);
  });

  test("stops reading an agent that floods it", async () => {
    expect(await verdictOf("flood", { id: "own" })).toMatch(/^failed: .*more than 100000 lines/);
  });

  test("answers permission requests by the case's mode, or else the run's", async () => {
    const denying = { permissionMode: "deny-all" };
    expect(await verdictOf(undefined, turn("ask", says("reject_once")), denying)).toBe("passed");
    const approving = { ...turn("ask", says("allow_once")), permission_mode: "approve-all" };
    expect(await verdictOf(undefined, approving, denying)).toBe("passed");
  });

  test("changes nothing in the user's directory, and reads nothing outside it", async () => {
    const cwd = join(folderWith({ secret: "outside" }), "project");
    mkdirSync(cwd);
    writeFileSync(join(cwd, "mine.txt"), "mine");
    symlinkSync("../secret", join(cwd, "link"));
    const own = [
      turn("read mine.txt", says("mine")),
      turn("write mine.txt theirs", [{ type: "file_includes", path: "mine.txt", text: "theirs" }]),
      turn("read link", says("permission denied")),
      turn("read ../secret", says("permission denied")),
      turn("read README.md", says("not found")),
    ];
    const { outcomes } = await runOn(undefined, [...own, ...casesOf("acp-core-v1")], { cwd });
    expect(outcomes.filter(({ status }) => status !== "passed")).toEqual([]);
    expect([readdirSync(cwd), readFileSync(join(cwd, "mine.txt"), "utf8")]).toEqual([["link", "mine.txt"], "mine"]);
  });
});

describe("acpx's steps and checks", () => {
  const call = (method, outcome, more = {}) => [
    { type: "filesystem_operation", method, session: "$session", path: "README.md", outcome, ...more },
  ];
  const [success, denied] = [{ type: "success" }, { type: "error", code: -32001 }];
  const failing = (message_any) => ({ session: "none", expect_error: { codes: [-32002], message_any } });

  test.for([
    [turn("read README.md", call("read_text_file", { ...success, content_includes: "acpx" })), "passed"],
    [turn("read README.md", call("read_text_file", { ...success, content_includes: "absent" })), "did not end as"],
    [turn("read README.md", call("read_text_file", denied)), "did not end as"],
    [{ ...turn("read README.md", call("read_text_file", denied)), permission_mode: "deny-all" }, "passed"],
    [turn("read README.md", call("write_text_file", success)), "made no fs/write_text_file call"],
    [turn("write README.md a", call("write_text_file", success, { content: "a" })), "passed"],
    [turn("write README.md a", call("write_text_file", success, { content: "b" })), 'README.md with "b"'],
    [turn("echo", [{ type: "saved_error_present", key: "turn" }], failing(["x", "NOT FOUND"])), "passed"],
    [turn("echo", [], failing(["unknown"])), 'a message that has "unknown"'],
    [turn("echo", [{ type: "saved_error_present", key: "typo" }]), 'saved nothing as "typo"'],
    [turn("echo a", [{ type: "updates_count_at_least", min: 0, from: "typo" }]), 'saved no answer as "typo"'],
    [turn("echo a", [{ type: "updates_session_update_includes", values: ["plan"] }]), "no plan update"],
    [turn("echo $HOME", says("$home")), "passed"],
  ])("example %# gives its verdict", async ([testCase, expected]) => {
    expect(await verdictOf(undefined, caseListSchema.parse([testCase])[0])).toContain(expected);
  });
});

describe("choosing cases", () => {
  const ids = (flags, protocol = 1) =>
    chosenSuites(flags, protocol).map(({ id, cases }) => [id, ...cases.map((each) => each.id)]);

  test("the default follows the protocol, and --case finds a case in any profile", () => {
    expect([ids({})[0][0], ids({}, 2)[0][0]]).toEqual(["acp-core-v1", "acp-v2"]);
    expect(ids({ case: ["acp.v2.config.set"] })).toEqual([["acp-v2", "acp.v2.config.set"]]);
    expect(ids({ profile: ["acp-v2", "all"] }).flatMap(([, ...cases]) => cases)).toHaveLength(BUILT_IN_CASES.length);
  });

  test("a profile file orders the folder's cases, which take the place of built-in ones", () => {
    const mine = { id: "acp.v1.config.set", title: "Mine" };
    const folder = folderWith({
      "a.json": '\ufeff// note\r\n{"id": "a",}\r\n',
      "b.json": [{ id: "b" }, mine],
      "._a.json": "\0",
    });
    const profile = [join(folderWith({ p: { id: "p", required_cases: [mine.id, "a"], optional_cases: ["b"] } }), "p")];
    expect(chosenSuites({ profile, "cases-dir": folder }, 1)[0].cases).toEqual([mine, { id: "a" }]);
    expect(ids({ profile, "cases-dir": folder, case: ["b"] })).toEqual([["p", "b"]]);
    expect(ids({ "cases-dir": folder })[0].slice(1)).toEqual(["a", "b", mine.id]);
    expect(() => ids({ profile })).toThrow("names an unknown case, a");
  });

  test.for([
    [{ "a.json": { id: "a", step: [] } }, 'a.json: unknown key "step". The nearest valid key is "steps"'],
    [{ "a.json": { id: "a", steps: [{ action: "nap" }] } }, "steps[0].action"],
    [{ "a.json": { id: "a", files: { "b/../../up": "" } } }, "a.json: files"],
    [{ "a.json": { id: "a" }, "b.json": { id: "a" } }, "case a is also in a.json"],
    [{ "a.json": [] }, "has no cases"],
    [{}, "has no .json file"],
  ])("the folder %j is refused", ([files, message]) => {
    expect(() => ids({ "cases-dir": folderWith(files) })).toThrow(message);
  });

  test.for([
    [{ profile: ["core"] }, "neither a built-in profile nor a file"],
    [{ case: ["acp.v1.config.sit"] }, "Unknown case"],
    [{ profile: ["acp-v2"], case: ["acp.v1.config.set"] }, "in none of the chosen profiles"],
  ])("%j is refused", ([flags, message]) => expect(() => ids(flags)).toThrow(message));
});

describe("for any input", () => {
  test("a value matches itself, and no longer when the pattern wants more", () => {
    const property = fc.property(fc.jsonValue(), (value) => {
      expect(matches({ value, more: 1 }, { value })).toBe(true);
      expect(matches({ value }, { value, more: 1 })).toBe(false);
      expect(matches([value], [])).toBe(false);
    });
    fc.assert(property, SEEDED);
  });

  test("a transcript is NDJSON with no secret in it", () => {
    const secrets = fc.string({ unit: "grapheme-ascii" }).map((middle) => `s3c${middle}r3t`);
    const property = fc.property(secrets, fc.nat(3), (secret, where) => {
      const sources = [
        { env: { A_TOKEN: secret } },
        { auth: { a: secret } },
        { argv: ["--api-key", secret] },
        { argv: [`--token=${secret}`] },
      ];
      const hide = secretsHider({ env: {}, auth: {}, argv: [], ...sources[where] });
      const entries = [
        { from: "stderr", line: secret },
        { from: "agent", message: { result: secret } },
      ];
      const lines = transcriptText(entries, hide).trim().split("\n");
      expect(lines.map((line) => JSON.parse(line))).toMatchObject([
        { text: "[redacted]" },
        { message: { result: "[redacted]" } },
      ]);
    });
    fc.assert(property, SEEDED);
  });

  test("an agent's words stay text in JUnit", () => {
    const junit = (reason) =>
      junitReport({ agentCommand: reason }, [{ id: reason, profile: "p", status: "failed", durationMs: 1, reason }]);
    const markup = (xml) => xml.replaceAll(/&#\d+;|[^<>&"\p{Cc}]/gu, "");
    const words = fc.string({ unit: fc.constantFrom(...'<>&"a\n\0\x1b', "\ud800", "]]>") });
    fc.assert(
      fc.property(words, (reason) => markup(junit(reason)) === markup(junit("plain"))),
      SEEDED,
    );
  });
});
