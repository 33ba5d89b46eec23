import { expect, test } from "vitest";
import { callFor, listSettings, mergeSettings, normalizeSettings } from "../../model/settings.ts";

const models = [{ value: "small" }, { group: "Large", options: [{ value: "big[high]" }] }];
const facts = {
  configOptions: [
    { id: "llm", category: "model", type: "select", currentValue: "small", options: models },
    { id: "approval", category: "mode", type: "select", currentValue: "ask", options: [{ value: "plan" }] },
    { id: "fast", type: "boolean", currentValue: false },
  ],
};
const model = (value) => ({ kind: "model", value });
const mode = (value) => ({ kind: "mode", value });

test("a choice replaces what it names and keeps the rest", () => {
  const saved = { model: "small", mode: "ask", options: { a: "1", b: "2" } };
  expect(mergeSettings(saved, { mode: "plan", options: { b: "3" } })).toEqual({
    model: "small",
    mode: "plan",
    options: { a: "1", b: "3" },
  });
});

test("the model is applied first", () => {
  const kinds = listSettings({ options: { a: "1" }, mode: "plan", model: "small" }).map(({ kind }) => kind);
  expect(kinds).toEqual(["model", "mode", "option"]);
});

test("an option that is really the model or the mode is filed under that name", () => {
  const chosen = { model: "old", options: { llm: "small", approval: "plan", fast: "true" } };
  expect(normalizeSettings(chosen, facts)).toEqual({ model: "small", mode: "plan", options: { fast: "true" } });
  expect(chosen.options.llm).toBe("small");
});

test.each([
  ["a model", model("small"), {}, { configId: "llm", value: "small" }],
  ["a model's only variant", model("big"), { modelVariants: true }, { configId: "llm", value: "big[high]" }],
  ["a model that is not advertised", model("new"), { acceptsAnyModel: true }, { configId: "llm", value: "new" }],
  ["a mode", mode("plan"), {}, { configId: "approval", value: "plan" }],
  ["a switch", { kind: "option", id: "fast", value: "false" }, {}, { configId: "fast", type: "boolean", value: false }],
])("%s is set through the agent's config option", (_, setting, quirks, params) => {
  expect(callFor(setting, facts, quirks)).toEqual({ method: "session/set_config_option", params });
});

test("an agent without config options is set through the older methods", () => {
  const older = { legacyModels: ["small"], modes: ["plan"] };
  expect([model("small"), mode("plan")].map((setting) => callFor(setting, older, {}))).toMatchObject([
    { method: "session/set_model", params: { modelId: "small" } },
    { method: "session/set_mode", params: { modeId: "plan" } },
  ]);
});

test.each([
  [model("big"), facts, "small, big[high]"],
  [mode("yolo"), { modes: ["ask", "plan"] }, "ask, plan"],
  [{ kind: "option", id: "fast", value: "yes" }, facts, "true, false"],
])("%j is refused with what the agent does offer", (setting, known, offered) => {
  expect(() => callFor(setting, known, {})).toThrow(`It offers: ${offered}.`);
});
