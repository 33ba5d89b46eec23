import { expect, test } from "vitest";
import { AGENTS, quirksOf } from "../../../model/agents.ts";
import { askingEnvironment, loosens, modeForTurn, refusalToRun } from "../../../model/rules/binding.ts";

const withRule = (rule) => ({ mode: "approve-all", policy: { rules: [rule] } });
const TURNS = {
  "approve-all": { mode: "approve-all" },
  "an allow rule": withRule({ allow: "edit" }),
  "approve-reads": { mode: "approve-reads" },
  "an ask rule": withRule({ ask: "edit" }),
  "deny-all": { mode: "deny-all" },
  "a deny rule": withRule({ deny: "edit" }),
  autoDeny: { mode: "approve-all", policy: { autoDeny: ["edit"] } },
};

test.each([
  ["approve-all", undefined, "auto", undefined],
  ["approve-all", undefined, "default", "auto"],
  ["approve-all", "plan", "default", "plan"],
  ["an allow rule", undefined, "default", "auto"],
  ["approve-reads", undefined, "auto", "default"],
  ["approve-reads", undefined, undefined, "default"],
  ["approve-reads", undefined, "plan", "plan"],
  ["approve-reads", "yolo", "default", "yolo"],
  ["an ask rule", undefined, "auto", "default"],
  ["deny-all", "yolo", "yolo", "default"],
  ["deny-all", "plan", "auto", "plan"],
  ["a deny rule", "yolo", "yolo", "default"],
  ["autoDeny", "yolo", "yolo", "default"],
])("under %s, with %s chosen and the agent in %s, the turn's mode is %s", (turn, chosen, mode, expected) => {
  const quirks = { askingModes: ["default", "plan"] };
  expect(modeForTurn(TURNS[turn], chosen, { mode, firstMode: "auto" }, quirks)).toBe(expected);
});

test("an agent with no known asking mode keeps the chosen one", () => {
  expect(modeForTurn(TURNS["deny-all"], "yolo", { mode: "auto" }, {})).toBe("yolo");
});

test.each([
  ["pi-acp", "0.0.34", true],
  ["@zed-industries/codex-acp", "1.9.9", true],
  ["@agentclientprotocol/codex-acp", "2.0.0", false],
  ["unheard-of", "1.0.0", false],
])("%s %s is refused restricted turns: %s", (name, version, refused) => {
  const quirks = quirksOf(["./wrapper"], name, version);
  const turns = Object.keys(TURNS).filter((turn) => refusalToRun(TURNS[turn], quirks));
  expect(turns).toEqual(refused ? Object.keys(TURNS).slice(2) : []);
});

test("the asking variable is set for a restricted turn of its agent, or of one not yet known", () => {
  const names = (turn, quirks) => Object.keys(askingEnvironment(TURNS[turn], {}, quirks));
  expect(names("deny-all", AGENTS.opencode.quirks)).toEqual(["OPENCODE_PERMISSION"]);
  expect(names("deny-all", undefined)).toEqual(["OPENCODE_PERMISSION"]);
  expect(names("deny-all", AGENTS.claude.quirks)).toEqual([]);
  expect(names("approve-all", AGENTS.opencode.quirks)).toEqual([]);
});

const askingOver = (own) =>
  JSON.parse(askingEnvironment(TURNS["approve-reads"], { OPENCODE_PERMISSION: own }, undefined).OPENCODE_PERMISSION);

test("the caller's own value of that variable can deny, and cannot allow", () => {
  const merged = askingOver('{"edit":"allow","bash":"deny","*":"allow"}');
  expect(merged).toMatchObject({ edit: "ask", bash: "deny" });
  expect(Object.keys(merged)[0]).toBe("*");
  expect(askingOver("not JSON")).toMatchObject({ edit: "ask", bash: "ask" });
});

test("a denial of one command in that variable is kept too", () => {
  expect(askingOver('{"bash":{"ls":"allow","rm *":"deny"}}').bash).toEqual({ "*": "ask", "rm *": "deny" });
});

test.each([
  [{ rules: [{ allow: "read", path: "a" }] }, "approve-all", true],
  [{ autoApprove: ["read"] }, "approve-reads", true],
  [{ defaultAction: "approve" }, "approve-reads", true],
  [{ rules: [{ ask: "edit" }] }, "deny-all", true],
  [{ escalate: ["edit"] }, "autoDeny", true],
  [{ defaultAction: "escalate" }, "deny-all", true],
  [{ rules: [{ ask: "edit" }] }, "a deny rule", false],
  [{ rules: [{ ask: "edit" }] }, "approve-reads", false],
  [{ rules: [{ deny: "*" }], autoDeny: ["*"], defaultAction: "deny" }, "deny-all", false],
  [undefined, "deny-all", false],
])("adding %j to %s loosens it: %s", (added, base, expected) => {
  expect(loosens(added, TURNS[base])).toBe(expected);
});
