import { expect } from "vitest";
import { test } from "../support/sandbox.ts";
import { policy } from "./support.ts";

const DENY_ENV = ["--approve-all", ...policy({ deny: "edit", path: "**/.env" })];
const alarm = { code: 5, stderr: expect.stringContaining("without asking") };

test.for([
  ["edit notes", ["--deny-all"]],
  ["edit", ["--deny-all"]],
  ["edit .acpbusrc.json", ["--deny-all"]],
  ["delete src/.env", DENY_ENV],
  ["move notes .env", DENY_ENV],
])("an unasked %s fails a turn that forbids it", async ([change, flags], { box }) => {
  expect(await box.exec(`did ${change} ; echo done`, flags)).toMatchObject(alarm);
});

test("the turn is cancelled there, the file is named, and the session goes on", async ({ box }) => {
  await box.newSession();
  const result = await box.prompt(`ask edit notes ; did edit .env ; ${box.gate()} ; ${box.mark("later")}`, DENY_ENV);
  expect(result).toMatchObject(alarm);
  expect(result.stderr).toContain("edit .env");
  expect(box.ledger()).toEqual([]);
  expect(await box.say("echo next", DENY_ENV)).toBe("next");
});

test.for([
  ["an edit that no rule forbids", "did edit notes", DENY_ENV],
  ["an edit that a rule allows", "did edit src/a", ["--deny-all", ...policy({ allow: "edit", path: "src/**" })]],
  ["an edit that would only have been asked about", "did edit notes", []],
  ["a read", "did read .env", ["--deny-all"]],
  ["an edit that was refused, and failed", "ask edit .env ; ask edit notes", DENY_ENV],
  ["an edit made by an allowed file call", "write $PROJECT/notes text ; did edit notes", DENY_ENV],
])("%s raises no alarm", async ([, steps, flags], { box }) => {
  expect(await box.exec(`${steps.replace("$PROJECT", box.project)} ; echo done`, flags)).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/done\n$/),
  });
});
