import { existsSync } from "node:fs";
import { expect } from "vitest";
import { jsonLines, succeeded, test } from "../support/sandbox.ts";
import { asking, usePuppet } from "./support.ts";

const policy = (rules) => ["--policy", JSON.stringify(rules)];

test.for([
  {
    why: "autoDeny beats autoApprove",
    rules: { autoDeny: ["edit"], autoApprove: ["*"] },
    allowed: ["read", "execute"],
  },
  { why: "autoApprove beats escalate", rules: { autoApprove: ["EDIT"], escalate: ["*"] }, allowed: ["edit"] },
  { why: "a rule can be a whole title", rules: { autoApprove: ["execute something"] }, allowed: ["read", "execute"] },
  { why: "defaultAction beats the mode", rules: { defaultAction: "deny" }, mode: "--approve-all", allowed: [] },
  { why: "autoApprove beats the mode", rules: { autoApprove: ["edit"] }, mode: "--deny-all", allowed: ["edit"] },
])("$why", async ({ rules, mode = "--approve-reads", allowed }, { box }) => {
  const kinds = ["read", "edit", "execute"];
  const { stdout } = await box.exec(kinds.map((kind) => `ask ${kind}`).join(" ; "), [mode, ...policy(rules)]);
  expect(stdout.trim()).toBe(kinds.map((kind) => (allowed.includes(kind) ? "allow_once" : "reject_once")).join(""));
});

test("a rule matches a tool's own name, and a missing kind comes from the title", async ({ box }) => {
  usePuppet(box);
  const choice = async (toolCall, flags) =>
    JSON.parse((await box.exec(asking(toolCall, { yes: "allow_once", no: "reject_once" }), flags)).stdout).outcome
      .optionId;
  expect(await choice({ rawInput: { toolName: "Deploy" } }, policy({ autoApprove: ["deploy"] }))).toBe("yes");
  expect(await choice({ title: "grep for it" })).toBe("yes");
  expect(await choice({ title: "remove it" })).toBe("no");
});

test("a policy refuses file reads, file writes and terminals under --approve-all", async ({ box }) => {
  const flags = ["--approve-all", ...policy({ autoDeny: ["read", "edit", "execute"] })];
  for (const step of [`read ${box.write("a.txt", "alpha")}`, `write ${box.path("made")} x`, "run touch made"])
    expect(await box.exec(step, flags)).toMatchObject({ code: expect.toBeOneOf([1, 5]), stdout: "" });
  expect(existsSync(box.path("made"))).toBe(false);
});

test("a policy allows file writes and terminals under --deny-all", async ({ box }) => {
  const flags = ["--deny-all", ...policy({ autoApprove: ["edit", "execute"] })];
  expect(await succeeded(box.exec(`write ${box.path("made")} x ; run cat made`, flags))).toBe("writtenxexit=0\n");
});

test("an escalation that nobody can answer is refused, and says which rule asked for it", async ({ box }) => {
  const { code, stdout } = await box.exec("ask edit b.txt", ["--format", "json", ...policy({ escalate: ["edit"] })]);
  expect(code).toBe(5);
  expect(jsonLines(stdout).find(({ result }) => result?.outcome).result).toMatchObject({
    outcome: { optionId: "reject_once" },
    _meta: { acpx: { permissionEscalation: { matchedRule: "edit", toolTitle: "edit b.txt" } } },
  });
});

test("a policy file may have a byte order mark, Windows line ends, comments and trailing commas", async ({ box }) => {
  box.write("sub/policy.json", '\uFEFF{\r\n  // trusted\r\n  "autoApprove": ["edit",],\r\n}\r\n');
  expect(await succeeded(box.exec("ask edit", ["--cwd", "sub", "--policy", "policy.json"]))).toBe("allow_once\n");
});

test.for([
  { text: '{"autoDenny": ["edit"]}', says: /policy\.json: unknown key "autoDenny".*"autoDeny"/ },
  { text: '{"autoDeny": ["edit*"]}', says: /autoDeny\[0\].*patterns/ },
  { text: "", says: /policy\.json: .*empty/ },
  { text: '{"autoDeny": "edit"}', says: /autoDeny: .*array/ },
  { text: '{"autoDeny": ["edit"], "autoDeny": []}', says: /"autoDeny" is given twice/ },
])("the policy $text is refused before anything runs", async ({ text, says }, { box }) => {
  const result = await box.exec(box.mark("ran"), ["--policy", box.write("policy.json", text)]);
  expect(result).toMatchObject({ code: 2, stderr: expect.stringMatching(says) });
  expect(box.ledger()).toEqual([]);
});
