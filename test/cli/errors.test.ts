import { expect } from "vitest";
import { jsonError, jsonLines, lines, test } from "../support/sandbox.ts";

const AS_JSON = ["--format", "json"];

test("with no session a prompt exits 4, in each format's shape, and starts nothing", async ({ box }) => {
  expect(await box.run(["echo hello"])).toMatchObject({
    code: 4,
    stdout: "",
    stderr: expect.stringMatching(/^No session found.*\nhint: .*sessions new\n$/),
  });
  expect(await box.prompt("echo hello")).toMatchObject({
    code: 4,
    stdout: "",
    stderr: expect.stringMatching(/^\[acpbus\] error: NO_SESSION No session found.*\n$/),
  });
  const { code, stdout, stderr } = await box.run([...AS_JSON, "echo hello"]);
  expect([code, stderr]).toEqual([4, ""]);
  expect(JSON.parse(stdout)).toEqual({
    jsonrpc: "2.0",
    id: null,
    error: {
      code: -32002,
      message: expect.stringContaining("No session found"),
      data: { acpxCode: "NO_SESSION", origin: "cli", sessionId: "unknown" },
    },
  });
  expect(box.processes()).toEqual([]);
});

test.for([
  "demo exec --no-such-flag hi",
  "--approve-all --deny-all demo exec hi",
  "--timeout 0 demo exec hi",
  "--ttl soon demo exec hi",
  "--json-strict --verbose demo exec hi",
  "--agent true demo exec hi",
  "--cwd missing demo exec hi",
  "demo exec",
  "demo exec -f missing.txt",
  "demo sessions frobnicate",
  "demo set-mode",
  "wait",
  "wait not-an-id",
])("`%s` is a usage error, reported as JSON", async (line, { box }) => {
  const result = await box.acpbus([...AS_JSON, ...line.split(" ")]);
  expect([result.code, lines(result.stdout).length]).toEqual([2, 1]);
  expect(jsonError(result)).toMatchObject({ code: -32602, data: { acpxCode: "USAGE" } });
});

test("--json-strict needs --format json", async ({ box }) => {
  const { code, stdout, stderr } = await box.acpbus(["--json-strict", "demo", "exec", "hi"]);
  expect([code, stdout + stderr]).toEqual([2, expect.stringContaining("--format json")]);
});

test("an agent's error exits 1 and is shown once in each format, and the session goes on", async ({ box }) => {
  await box.newSession();
  expect(await box.prompt("fail")).toMatchObject({
    code: 1,
    stdout: "",
    stderr: "[acpbus] error: RUNTIME QUEUE_RUNTIME_PROMPT_FAILED scripted failure\n",
  });
  expect(await box.run(["fail"])).toMatchObject({ code: 1, stdout: "[error] RUNTIME: scripted failure\n" });
  const { code, stdout } = await box.run([...AS_JSON, "fail"]);
  expect(code).toBe(1);
  expect(jsonLines(stdout).flatMap(({ error }) => error ?? [])).toEqual([
    { code: -32603, message: "scripted failure" },
  ]);
  expect(await box.say("echo fine")).toBe("fine");
});

test("any stop reason exits 0, and an agent's lost session exits 4", async ({ box }) => {
  const refusal = await box.exec("echo no ; stop refusal", ["--format", "text"]);
  expect(refusal).toMatchObject({ code: 0, stdout: expect.stringMatching(/\[done\] refusal\n$/) });
  expect((await box.exec("fail -32002")).code).toBe(4);
});

test("an agent that crashes in exec is reported with its exit code and its stderr", async ({ box }) => {
  const result = await box.exec("stderr last words ; crash", AS_JSON);
  expect(result.code).toBe(1);
  expect(jsonError(result)).toMatchObject({
    message: expect.stringMatching(/exit=9.*last words/),
    data: { detailCode: "AGENT_DISCONNECTED" },
  });
});

test.for([
  { agent: "/no/such/agent", detailCode: "AGENT_SPAWN_ENOENT", says: "/no/such/agent" },
  { agent: "sh -c 'echo broken install >&2; exit 7'", detailCode: "AGENT_STARTUP_FAILED", says: "broken install" },
])("an agent that cannot start is $detailCode, and leaves no session", async (row, { box }) => {
  for (const command of [
    ["exec", "hi"],
    ["sessions", "new"],
    ["sessions", "ensure"],
  ]) {
    const result = await box.acpbus([...AS_JSON, "--agent", row.agent, ...command]);
    expect(result.code).toBe(1);
    expect(jsonError(result)).toMatchObject({
      message: expect.stringContaining(row.says),
      data: { detailCode: row.detailCode },
    });
  }
  expect(await box.json(["ps", "--all"])).toEqual([]);
  expect((await box.acpbus(["ps"])).stdout).toBe("No sessions\n");
});

test("missing credentials are AUTH_REQUIRED, with a way to log in that works", async ({ box }) => {
  box.agentFlags = ["--auth"];
  const refusal = { code: 1, stderr: expect.stringMatching(/AUTH_REQUIRED.*ACPBUS_AUTH_FIXTURE_KEY/) };
  expect(await box.exec("echo in")).toMatchObject(refusal);
  expect(await box.exec("echo in", ["--auth-policy", "fail"])).toMatchObject(refusal);
  expect(await box.run(["--format", "quiet", "sessions", "new"])).toMatchObject(refusal);
  box.env.ACPBUS_AUTH_FIXTURE_KEY = "letmein";
  await box.newSession();
  expect(await box.say("env FIXTURE_KEY")).toBe("letmein");
});

test("--prompt-retries repeats a turn that failed in silence, but not one that had output", async ({ box }) => {
  const retries = ["--prompt-retries", "1"];
  expect(await box.exec("flaky 1 ; echo ok", retries)).toMatchObject({ code: 0, stdout: "ok\n" });
  expect((await box.exec(`${box.mark("ran")} ; echo partial ; flaky 1`, retries)).code).toBe(1);
  expect(box.ledger()).toEqual(["ran"]);
});
