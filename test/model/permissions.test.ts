import fc from "fast-check";
import { expect, test } from "vitest";
import { ANSWERS } from "../../model/commands.ts";
import { decideByKeys, decideByMode, kindFromTitle, PERMISSION_MODES, responseFor } from "../../model/permissions.ts";

const action = { kind: "execute", title: "Bash: npm test", input: { tool: "Shell" } };
const verdict = (mode, policy, { kind } = action) =>
  (decideByKeys({ ...action, kind }, { kind }, policy) ?? decideByMode(kind, mode, false)).verdict;

test.each([
  ["read", ["deny", "allow", "allow"]],
  ["search", ["deny", "allow", "allow"]],
  ["edit", ["deny", "ask", "allow"]],
  ["other", ["deny", "ask", "allow"]],
])("an action of kind %s gets %j from the modes, tightest first", (kind, verdicts) => {
  expect(PERMISSION_MODES.map((mode) => verdict(mode, undefined, { kind }))).toEqual(verdicts);
});

test.each(["*", "execute", " BASH ", "bash: npm test", "shell"])("the rule %j matches a shell command", (rule) => {
  expect(verdict("deny-all", { autoApprove: [rule] })).toBe("allow");
});

test.each(["", "exec", "npm", "bash: npm"])("the rule %j, a mere fragment, does not", (rule) => {
  expect(verdict("deny-all", { autoApprove: [rule] })).toBe("deny");
});

test.each([
  [{ autoDeny: ["bash"], autoApprove: ["*"], escalate: ["*"], defaultAction: "approve" }, "deny"],
  [{ autoApprove: ["bash"], escalate: ["*"], defaultAction: "deny" }, "allow"],
  [{ escalate: ["bash"], defaultAction: "approve" }, "ask"],
  [{ autoApprove: ["read"], defaultAction: "deny" }, "deny"],
  [{ defaultAction: "escalate" }, "ask"],
])("the policy %j comes to %s in every mode", (policy, expected) => {
  expect(PERMISSION_MODES.map((mode) => verdict(mode, policy))).toEqual([expected, expected, expected]);
});

test("a kind is guessed from a title's whole first word only", () => {
  expect(["Read: a.txt", "grep x", "Readme rewrite", "rm cat", ""].map(kindFromTitle)).toEqual([
    "read",
    "search",
    "other",
    "other",
    "other",
  ]);
});

test("an answer picks its own option if there is one, and never one that means the opposite", () => {
  const kinds = fc.shuffledSubarray(ANSWERS.filter((answer) => answer !== "cancel"));
  fc.assert(
    fc.property(fc.constantFrom(...ANSWERS), kinds, (answer, offered) => {
      const options = offered.map((kind) => ({ kind, optionId: kind }));
      const alike = offered.filter((kind) => kind.split("_")[0] === answer.split("_")[0]);
      const optionId = alike.includes(answer) ? answer : alike[0];
      expect(responseFor(answer, options).outcome).toEqual({ outcome: optionId ? "selected" : "cancelled", optionId });
    }),
    { seed: 1, numRuns: 300 },
  );
});

test("a rejection that lets the turn go on is preferred", () => {
  const options = ["abort", "decline"].map((optionId) => ({ optionId, kind: "reject_once" }));
  expect(responseFor("reject_once", options, ["decline"]).outcome.optionId).toBe("decline");
});
