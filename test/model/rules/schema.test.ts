import { expect, test } from "vitest";
import { checkPolicy } from "../../../model/rules/schema.ts";

test("a policy with every key and with lists is taken as it is", () => {
  const policy = {
    rules: [
      { deny: ["read", "edit"], path: ["**/.env", "~/.ssh", "../other/**", String.raw`app/\[id\]/*.{ts,tsx}`] },
      { allow: "execute", command: ["npm test*", "git status *"] },
      { ask: "*" },
    ],
    autoDeny: ["*"],
    autoApprove: ["read"],
    escalate: ["Run the tests"],
    defaultAction: "deny",
  };
  expect(checkPolicy(policy)).toEqual(policy);
});

test.each([
  [{}, "exactly one of"],
  [{ allow: "edit", deny: "edit" }, "exactly one of"],
  [{ deny: "write" }, "must be one of read, search, edit"],
  [{ deny: [] }, "deny"],
  [{ allow: "edit", paths: "src/**" }, "paths"],
  [{ allow: "edit", path: [] }, "path"],
  [{ allow: "edit", path: null }, "must be a pattern"],
  [{ allow: "edit", path: " " }, "must not be empty"],
  [{ allow: "execute", command: "" }, "must not be empty"],
  [{ deny: "*", path: "a", command: "b" }, "cannot have both"],
  [{ deny: "edit", command: "rm *" }, 'must be about "execute"'],
  [{ deny: "fetch", path: "example.com" }, "must be about files"],
  [{ allow: "edit", path: "!src/**" }, "cannot be negated"],
  [{ deny: "edit", path: ["a", String.raw`src\secret`] }, "must use /"],
  [{ deny: "edit", path: "src/*/../a" }, "after a wildcard"],
  [{ deny: "edit", path: "*a*a*a*a*a" }, "more than four"],
  [{ deny: "read", path: "{~/.ssh,~/.aws}/**" }, "path"],
])("the rule %j is refused, with its position and %j", (rule, problem) => {
  const check = () => checkPolicy({ rules: [{ ask: "fetch" }, rule] });
  expect(check).toThrow("rules[1]");
  expect(check).toThrow(problem);
});

test.each([
  [[], "the top level"],
  [{ rule: [] }, '"rule"'],
  [{ rules: { deny: "edit" } }, "rules"],
  [{ autoDeny: ["rm *"] }, 'for patterns, use "rules"'],
  [{ defaultAction: "allow" }, "defaultAction"],
])("the policy %j is refused with %j", (policy, problem) => {
  expect(() => checkPolicy(policy)).toThrow(problem);
});
