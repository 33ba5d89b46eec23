import { expect } from "vitest";
import { isAlive } from "../support/processes.ts";
import { numbers, succeeded, test } from "../support/sandbox.ts";

const ALLOW = ["--approve-all"];

test("a terminal runs in the session's directory with the caller's environment", async ({ box }) => {
  box.write("sub/file");
  await box.newSession();
  const reply = await box.say("shell pwd; echo $COLOUR >&1; exit 3", ALLOW, { cwd: "sub", env: { COLOUR: "red" } });
  expect(reply).toBe(`${box.project}\nred\nexit=3`);
});

test("arguments are passed as they are, with no shell", async ({ box }) => {
  expect(await succeeded(box.exec("run echo $HOME *", ALLOW))).toBe("$HOME *\nexit=0\n");
});

test("long output keeps its last 64 KiB", async ({ box }) => {
  const reply = await succeeded(box.exec("run seq 0 99999", ALLOW));
  expect(reply).toBe(`${numbers(100_000).slice(-65_536)}exit=0\n`);
});

test("a command that does not exist is an error for the agent", async ({ box }) => {
  expect(await box.exec("run no-such-program now", [...ALLOW, "--format", "text"])).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/\[error\].*no-such-program/),
  });
});

test("a background job does not hold up its terminal, and ends when that is released", async ({ box }) => {
  await box.newSession();
  const reply = await box.say("shell sleep 600 & echo $!", ALLOW);
  expect(reply).toMatch(/^\d+\nexit=0$/);
  expect(isAlive(Number.parseInt(reply))).toBe(false);
});

test("cancel ends a command that the agent is waiting for", async ({ box }) => {
  await box.newSession();
  const caller = box.prompt("shell echo $$ >> ledger; exec sleep 600", ALLOW);
  await expect.poll(() => box.ledger()).toHaveLength(1);
  await box.json(["cancel"]);
  expect((await caller).code).toBe(0);
  await expect.poll(() => isAlive(Number(box.ledger()[0]))).toBe(false);
});
