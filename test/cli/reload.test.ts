import { rmSync } from "node:fs";
import { expect } from "vitest";
import { jsonLines, succeeded, test } from "../support/sandbox.ts";

const methodsOf = (traffic) => jsonLines(traffic).flatMap(({ method }) => method ?? []);
const forget = (box) => rmSync(box.env.FIXTURE_STATE, { recursive: true });

test.for([
  { flags: [], method: "session/load" },
  { flags: ["--late-replay"], method: "session/load" },
  { flags: ["--resume"], method: "session/resume" },
])("an agent with $flags is reloaded by $method, and no replay is in the answer", async (row, { box }) => {
  box.agentFlags = row.flags;
  await box.newSession();
  await box.say("remember first ; echo ok");
  await box.stopSupervisor();
  const traffic = await succeeded(box.run(["--format", "json", "recall"]));
  expect(methodsOf(traffic)).toEqual(["initialize", row.method, "session/prompt", "session/update"]);
  expect(traffic).toContain('"text":"first"');
});

test.for([
  { why: "cannot load", flags: ["--no-load"] },
  { why: "has lost the session", flags: [] },
])("an agent that $why gets a new one quietly only if there were no turns", async ({ flags }, { box }) => {
  box.agentFlags = flags;
  await box.newSession();
  await box.stopSupervisor();
  forget(box);
  const { code, stdout } = await box.run(["remember first ; recall"]);
  expect([code, stdout]).toEqual([0, expect.stringMatching(/\nfirst\n/)]);
  expect(stdout).not.toContain("[error]");

  await box.stopSupervisor();
  forget(box);
  for (let attempt = 0; attempt < 2; attempt++) {
    expect(await box.prompt(box.mark("blank"))).toMatchObject({
      code: 4,
      stderr: expect.stringMatching(/SESSION_RESUME_REQUIRED.*sessions new/),
    });
  }
  expect(box.ledger()).toEqual([]);
  await box.newSession();
  expect(await box.say("echo afresh")).toBe("afresh");
});

test("--resume-session continues a conversation by its ACP id, and refuses an unknown one", async ({ box }) => {
  const { acpxSessionId } = await box.json(["sessions", "new"]);
  await box.say("remember first ; echo ok");
  await box.json(["sessions", "close"]);
  await box.newSession(["--resume-session", acpxSessionId]);
  expect((await box.run(["sessions", "new", "--resume-session", "unknown"])).code).toBe(4);
  expect(await box.say("recall")).toBe("first");
});

test("mode and model are applied again after a restart, the model first", async ({ box }) => {
  await box.newSession();
  expect(await succeeded(box.run(["set-mode", "plan"]))).toBe("mode set: plan\n");
  expect(await box.json(["set", "model", "large"])).toMatchObject({ action: "model_set", modelId: "large" });
  expect((await box.run(["set", "model", "huge"])).stderr).toContain("small, large");
  await box.prompt("crash");
  const traffic = await succeeded(box.run(["--format", "json", "settings"]));
  expect(methodsOf(traffic).slice(2, 5)).toEqual(["session/set_config_option", "session/set_mode", "session/prompt"]);
  expect(traffic).toContain('"text":"plan/large"');
  expect(await box.status()).toMatchObject({ mode: "plan", model: "large" });
});

test("the turn fails if the restarted agent no longer offers the saved model", async ({ box }) => {
  box.agentCommand = ["sh", "-c", '"$@" | sed -u "s/large/${RENAMED:-large}/g"', "sh", ...box.agentCommand];
  await box.newSession(["--model", "large"]);
  expect(await box.say("settings")).toBe("default/large");
  box.env.RENAMED = "vast";
  expect(await box.prompt(box.mark("ran"))).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("SESSION_MODEL_REPLAY_FAILED"),
  });
  expect(box.ledger()).toEqual([]);
  await box.json(["set", "model", "small"]);
  expect(await box.say("settings")).toBe("default/small");
});
