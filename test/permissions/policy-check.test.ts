import { expect } from "vitest";
import { test } from "../support/sandbox.ts";
import { policy } from "./support.ts";

const DENY = { deny: "edit", path: "**/.env" };
const RULES = [DENY, { allow: "edit", path: "src/**" }, { allow: "execute", command: "npm test*" }];

test("it prints the verdict, the rule and what that turned on, exits 0, and starts nothing", async ({ box }) => {
  box.write("policy.json", JSON.stringify({ rules: RULES }));
  const check = (...args) => box.acpbus(["--policy", "policy.json", "policy", "check", ...args]);
  expect(await check("edit", "src/main.ts", "src/.env")).toMatchObject({
    code: 0,
    stdout: `deny: rule ${JSON.stringify(DENY)}, for ${box.path("src/.env")}\n`,
  });
  expect(await check("execute", "npm test && git push")).toMatchObject({
    code: 0,
    stdout: "ask: mode approve-reads, for git push\n",
  });
  expect(box.processes()).toEqual([]);
});

test("several arguments are words that have been split already", async ({ box }) => {
  expect(await box.json([...policy(...RULES), "policy", "check", "execute", "npm", "test", "&& rm"])).toMatchObject({
    decision: "allow",
    source: "rule",
    rule: RULES[2],
  });
});

test("the user's, the project's and the flag's rules are added together", async ({ box }) => {
  box.writeConfig({ permissionPolicy: { rules: [{ deny: "edit", path: "user" }] } });
  box.write(".acpbusrc.json", JSON.stringify({ permissionPolicy: { rules: [{ deny: "edit", path: "project" }] } }));
  const check = async (path) => (await box.json([...policy({ allow: "*" }), "policy", "check", "edit", path])).decision;
  expect(await Promise.all(["user", "project", "other"].map(check))).toEqual(["deny", "deny", "allow"]);
});

test.for([
  [["policy", "check", "write", "a"], "one of read, search, edit"],
  [[...policy({ deny: "edit", paths: "a" }), "policy", "check", "edit", "a"], "paths"],
  [["--policy", "missing.json", "policy", "check", "edit", "a"], "missing.json"],
])("%j is a usage error", async ([args, problem], { box }) => {
  expect(await box.acpbus(args)).toMatchObject({ code: 2, stderr: expect.stringContaining(problem) });
});

test("an empty policy file is an error, not a policy with no rules", async ({ box }) => {
  expect(await box.acpbus(["--policy", box.write("policy.json"), "policy", "check", "edit", "a"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("policy.json"),
  });
});
