import { expect } from "vitest";
import { succeeded, test } from "../support/sandbox.ts";
import { parsed, usePuppet } from "./support.ts";

const select = (id, values, rest) => ({
  id,
  name: id,
  type: "select",
  currentValue: values[0],
  options: values.map((value) => ({ value, name: value })),
  ...rest,
});
const configOptions = [
  select("llm", ["small", "large"], { category: "model" }),
  select("effort", ["low", "high"]),
  { id: "fast", name: "fast", type: "boolean", currentValue: false },
];
const settingsIn = ({ calls }) => calls.filter(({ method }) => method.startsWith("session/set_"));

test("set-mode, set and --model change the session, and a refused value changes nothing", async ({ box }) => {
  await box.newSession(["--model", "large"]);
  expect(await succeeded(box.run(["set-mode", "plan"]))).toBe("mode set: plan\n");
  expect(await box.say("settings")).toBe("plan/large");
  expect(await box.json(["set", "model", "small"])).toMatchObject({ action: "model_set", resumed: false });

  for (const [args, offered] of [
    [["set-mode", "wild"], "default, plan"],
    [["set", "model", "huge"], "small, large"],
    [["set", "colour", "teal"], "colour"],
  ]) {
    const { code, stdout, stderr } = await box.run(args);
    expect([code, stdout + stderr]).toEqual([1, expect.stringContaining(offered)]);
  }
  await box.stopSupervisor();
  expect(await box.say("settings")).toBe("plan/small");
  expect(await box.say("settings", ["--model", "large"])).toBe("plan/large");
  expect(await box.status()).toMatchObject({ mode: "plan", model: "large", availableModels: ["small", "large"] });
});

test("a model that the agent does not offer leaves no new session, and keeps the old one", async ({ box }) => {
  const id = await box.newSession();
  expect((await box.run(["sessions", "new", "--model", "huge"])).code).toBe(1);
  expect((await box.status()).acpxRecordId).toBe(id);
});

test("set passes an agent's own option on, and again after a restart", async ({ box }) => {
  usePuppet(box, { session: { configOptions } });
  await box.newSession();
  expect(await succeeded(box.run(["set", "effort", "high"]))).toBe("config set: effort=high (3 options)\n");
  await box.say("a first turn");
  await box.stopSupervisor();
  expect(await box.json(["set", "fast", "true"])).toMatchObject({ action: "config_set", value: "true", resumed: true });
  expect(settingsIn(await parsed(box.prompt("report")))).toMatchObject([
    { configId: "effort", value: "high" },
    { configId: "fast", value: true },
  ]);
});

test("exec applies --model through the agent's model option, and then each --config-option", async ({ box }) => {
  usePuppet(box, { session: { configOptions } });
  const flags = ["--config-option", "effort=a=b", "--model", "large", "--config-option", "fast=false"];
  expect(settingsIn(await parsed(box.exec("report", flags)))).toMatchObject([
    { configId: "llm", value: "large" },
    { configId: "effort", value: "a=b" },
    { configId: "fast", value: false },
  ]);
  expect((await box.exec("report", ["--config-option", "effort"])).code).toBe(2);
  expect((await box.exec("report", ["--config-option", "fast=maybe"])).stderr).toContain("true, false");
});

test("an agent without config options gets session/set_model, and one without models is an error", async ({ box }) => {
  const availableModels = ["small", "large"].map((modelId) => ({ modelId, name: modelId }));
  usePuppet(box, { session: { models: { currentModelId: "small", availableModels } } });
  expect(settingsIn(await parsed(box.exec("report", ["--model", "large"])))).toMatchObject([
    { method: "session/set_model", modelId: "large" },
  ]);
  usePuppet(box);
  expect(await box.exec("report", ["--model", "large"])).toMatchObject({ code: 1, stdout: "" });
});

test("a session's system prompt and limits are sent again when it is reloaded", async ({ box }) => {
  await box.newSession(["--append-system-prompt", "Be brief.", "--allowed-tools", "Read, Grep", "--max-turns", "3"]);
  const _meta = {
    systemPrompt: { append: "Be brief." },
    claudeCode: { options: { allowedTools: ["Read", "Grep"], maxTurns: 3 } },
  };
  expect((await parsed(box.prompt("params session")))._meta).toEqual(_meta);
  await box.stopSupervisor();
  expect(await parsed(box.prompt("params session"))).toMatchObject({ sessionId: expect.any(String), _meta });
});

test("with no session options, no _meta is sent", async ({ box }) => {
  expect(await parsed(box.exec("params session"))).toEqual({ cwd: box.project, mcpServers: [] });
});

test.for([
  { flags: ["--system-prompt", "a", "--append-system-prompt", "b"] },
  { flags: ["--system-prompt", " "] },
  { flags: ["--max-turns", "0"] },
])("$flags is a usage error", async ({ flags }, { box }) => {
  expect((await box.exec("hi", flags)).code).toBe(2);
});
