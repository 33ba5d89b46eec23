import { expect } from "vitest";
import { jsonError, succeeded, test } from "../support/sandbox.ts";
import { impersonate, policy } from "./support.ts";

const DENY_RULE = ["--approve-all", ...policy({ deny: "edit", path: ".env" })];
const asClaude = (box) =>
  impersonate(box, "@agentclientprotocol/claude-agent-acp", "--modes", "auto,default,plan,yolo");
const modeUnder = async (box, flags = []) => (await box.say("settings", flags)).split("/")[0];

test.for([
  ["@agentclientprotocol/codex-acp", "read-only"],
  ["@agentclientprotocol/claude-agent-acp", "default"],
  ["gemini-cli", "default"],
  ["qwen-code", "default"],
  ["unheard-of", "auto"],
])("behind a wrapper, %s runs a restricted turn in the mode %s", async ([name, mode], { box }) => {
  impersonate(box, name, "--release", "2.0.0", "--modes", "auto,default,read-only");
  expect(await box.exec("settings")).toMatchObject({ code: 0, stdout: `${mode}/small\n` });
});

test("the asking mode follows each turn, and returns after the agent restarts or leaves it", async ({ box }) => {
  asClaude(box);
  await box.newSession();
  expect(await modeUnder(box)).toBe("default");
  expect(await modeUnder(box, ["--approve-all"])).toBe("auto");
  expect(await modeUnder(box, DENY_RULE)).toBe("default");
  expect((await box.prompt("crash")).code).toBe(1);
  expect(await modeUnder(box)).toBe("default");
  await box.say("switch-mode yolo ; echo switched");
  expect(await modeUnder(box)).toBe("default");
  await box.stopSupervisor();
  expect(await modeUnder(box, ["--deny-all"])).toBe("default");
  expect(await modeUnder(box, ["--approve-all"])).toBe("auto");
});

test("a mode chosen with set-mode stands, except in turns that deny something", async ({ box }) => {
  asClaude(box);
  await box.newSession();
  await succeeded(box.run(["set-mode", "yolo"]));
  expect(await modeUnder(box)).toBe("yolo");
  expect(await modeUnder(box, ["--deny-all"])).toBe("default");
  expect(await modeUnder(box)).toBe("yolo");
  expect(await modeUnder(box, DENY_RULE)).toBe("default");
  expect(await modeUnder(box, ["--approve-all"])).toBe("yolo");
});

test("a mode given as a config option does not get past --deny-all", async ({ box }) => {
  asClaude(box);
  expect((await box.exec("settings", ["--deny-all", "--config-option", "mode=yolo"])).stdout).toBe("default/small\n");
});

test("a restricted turn does not start if the agent lacks its asking mode", async ({ box }) => {
  impersonate(box, "qwen-code", "--modes", "auto,yolo");
  const result = await box.exec(box.mark("ran"), ["--format", "json"]);
  expect(jsonError(result).data.detailCode).toBe("AGENT_MODE_BINDING_FAILED");
  expect(box.ledger()).toEqual([]);
});

test("an agent that asks by a variable is restarted to match each turn, and keeps its memory", async ({ box }) => {
  impersonate(box, "OpenCode");
  const step = "env OPENCODE_PERMISSION";
  await box.newSession(["--approve-all"]);
  expect(await box.say(`remember this ; ${step}`, ["--approve-all"])).toBe("(unset)");
  expect(JSON.parse(await box.say(step, DENY_RULE))).toMatchObject({ edit: "ask", bash: "ask" });
  expect(await box.say(`recall ; ${step}`, ["--approve-all"])).toBe("this(unset)");
});

test("such an agent never runs a restricted turn unbound, even if it cannot be restarted", async ({ box }) => {
  impersonate(box, "OpenCode", "--no-load");
  await box.newSession(["--approve-all"]);
  await box.say("echo first", ["--approve-all"]);
  expect((await box.prompt("env OPENCODE_PERMISSION", ["--deny-all"])).stdout).not.toContain("(unset)");
});

test.for(["pi-acp", "codex-acp"])(
  "an old %s is refused a restricted turn, and told the flag",
  async (name, { box }) => {
    impersonate(box, name, "--release", "1.1.5");
    for (const flags of [[], DENY_RULE]) {
      expect(await box.exec(box.mark("restricted"), flags)).toMatchObject({
        code: 5,
        stderr: expect.stringContaining("--approve-all"),
      });
    }
    await succeeded(box.exec(`${box.mark("free")} ; echo done`, ["--approve-all"]));
    expect(box.ledger()).toEqual(["free"]);
  },
);

test("an agent whose subagents began unasked is restarted before a restricted turn, and only then", async ({ box }) => {
  impersonate(box, "@agentclientprotocol/codex-acp", "--release", "2.0.0", "--modes", "auto,read-only");
  const spawned = `update ${JSON.stringify({ sessionUpdate: "subagent_update", sessionId: "child" })} ; pid`;
  await box.newSession();
  const first = await box.say(spawned, ["--deny-all"]);
  expect(await box.say("pid", ["--deny-all"])).toBe(first);
  expect(await box.say(spawned, ["--approve-all"])).toBe(first);
  expect(await box.say("pid", ["--approve-all"])).toBe(first);
  expect(await box.say("pid", ["--deny-all"])).not.toBe(first);
});
