import { existsSync, mkdirSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { BUILT_IN_CASES } from "../../conformance/catalogue.ts";
import { jsonLines, lines, shellWords, test } from "../support/sandbox.ts";

const faulty = (...args) => [
  "--agent",
  shellWords([process.execPath, join(import.meta.dirname, "faulty-agent.mjs"), ...args]),
];
const only = (...ids) => ids.flatMap((id) => ["--case", `acp.v1.${id}`]);

function temporaryFolder(box) {
  mkdirSync((box.env.TMPDIR = join(box.root, "tmp")));
  return box.env.TMPDIR;
}

test("demo passes every profile, with no bus and no trace in the directory", async ({ box }) => {
  const temporary = temporaryFolder(box);
  const { code, stdout, stderr } = await box.acpbus(["conformance", "--profile", "all", "--format", "json"]);
  const report = JSON.parse(stdout);
  expect([report.results.filter(({ passed }) => !passed), report.skipped, code]).toEqual([[], [], 0]);
  expect(report.results.map(({ id }) => id)).toEqual(BUILT_IN_CASES.map(({ id }) => id));
  expect(stderr).toContain("tests the built-in demo");
  expect([readdirSync(box.project), readdirSync(temporary), existsSync(join(box.state, "run"))]).toEqual([
    [".git"],
    [],
    false,
  ]);
});

test("a failure exits 1, and is in the text, both reports and a transcript", async ({ box }) => {
  const cases = only("session.new.basic", "session.cancel.in_flight", "stdio.clean_stdout");
  const files = ["--report", "out/report.json", "--junit", "out/junit.xml", "--transcripts", "kept"];
  const { code, stdout } = await box.acpbus(["conformance", ...faulty("banner"), ...cases, ...files]);
  const report = JSON.parse(readFileSync(box.path("out/report.json"), "utf8"));
  const { transcript } = report.results[1];
  expect(code).toBe(1);
  expect(lines(stdout.replaceAll(/\d+ms/g, "N"))).toEqual([
    "acp-core-v1",
    "- [PASS] acp.v1.session.new.basic (N)",
    "- [SKIP] acp.v1.session.cancel.in_flight -> needs a scripted agent (--scripted)",
    "acp-stdio-v1",
    "- [FAIL] acp.v1.stdio.clean_stdout (N) -> stdout has a line that is not JSON-RPC 2.0: Welcome ␛[2J<to> the agent",
    expect.stringContaining("rule: The agent writes nothing"),
    expect.stringContaining("spec: https://"),
    `    transcript: ${transcript.replaceAll(/\d+ms/g, "N")}`,
    "1 passed, 1 failed, 1 skipped",
  ]);
  expect(report).toMatchObject({
    profileId: "acp-core-v1,acp-stdio-v1",
    agentCommand: expect.stringContaining("faulty-agent.mjs banner"),
    permissionMode: "approve-all",
    totals: { cases: 2, passed: 1, failed: 1, skipped: 1 },
    results: [{ passed: true }, { passed: false, error: expect.stringContaining("Welcome") }],
    skipped: [{ id: "acp.v1.session.cancel.in_flight" }],
  });
  expect(readFileSync(box.path("out/junit.xml"), "utf8")).toMatch(
    /<testsuites [^>]*tests="3" failures="1" errors="0" skipped="1"/,
  );
  expect(transcript).toContain(box.path("kept"));
  expect(jsonLines(readFileSync(transcript, "utf8")).slice(0, 2)).toMatchObject([
    { from: "client", message: { method: "initialize" } },
    { from: "agent", text: expect.stringContaining("Welcome") },
  ]);
});

test("a configured agent is logged in, and its secrets reach no output", async ({ box }) => {
  temporaryFolder(box);
  const argv = [
    process.execPath,
    join(import.meta.dirname, "faulty-agent.mjs"),
    "needs-login",
    "--token",
    "hush-argument",
  ];
  box.writeConfig({ agents: { mine: { argv } }, auth: { "api-key": 'hush-"quoted"' } });
  const steps = [
    { action: "new_session", save_as: "session" },
    { action: "prompt", session: "$session", prompt: [{ type: "text", text: "leak API_KEY" }] },
  ];
  box.write("cases/leak.json", JSON.stringify({ id: "../leak", steps }));
  const { stdout, stderr } = await box.acpbus([
    "conformance",
    "mine",
    "--cases-dir",
    "cases",
    "--format",
    "junit",
    "--report",
    "r.json",
  ]);
  const report = readFileSync(box.path("r.json"), "utf8");
  const transcript = readFileSync(JSON.parse(report).results[0].transcript, "utf8");
  expect(stdout).toMatch(/^<\?xml.*session\/prompt failed.*\[redacted\] --token,\[redacted\].*<\/testsuites>\n$/s);
  expect(transcript).toContain("using [redacted]");
  expect(stdout + stderr + report + transcript).not.toContain("hush");
});

test("Ctrl-C ends an agent that hangs, and its child", async ({ box }) => {
  const temporary = temporaryFolder(box);
  const running = box.acpbus(["conformance", ...faulty("deaf")]);
  const left = () => box.processes().filter(({ command }) => /faulty-agent|^sleep 600/.test(command));
  await expect.poll(() => left().map(({ command }) => command)).toContain("sleep 600");
  running.child.kill("SIGINT");
  expect((await running).code).toBe(130);
  expect([left(), readdirSync(temporary)]).toEqual([[], []]);
});

test.for([
  [["--agent", "no-such-program"], 1, "Cannot start no-such-program"],
  [["demo", "--agent", "other"], 2, "Two agents"],
  [["--report", "."], 2, "it is a directory"],
  [["--agent", "sleep 600", "--timeout", "0.1"], 3, "did not finish within 0.1 s"],
])("conformance %j is refused", async ([args, exit, message], { box }) => {
  expect(await box.acpbus(["conformance", ...args])).toMatchObject({
    code: exit,
    stderr: expect.stringContaining(message),
  });
});

test("an untrusted project's agent is not run, and --list runs nothing", async ({ box }) => {
  box.write(".acpbusrc.json", JSON.stringify({ agents: { theirs: { argv: ["touch", "ran"] } } }));
  expect((await box.acpbus(["conformance", "theirs"])).stderr).toMatch(/trust/);
  const { stdout } = await box.acpbus(["conformance", "theirs", "--list", "--format", "quiet"]);
  expect([lines(stdout), existsSync(box.path("ran"))]).toEqual([BUILT_IN_CASES.map(({ id }) => id), false]);
});
