// The fixture agent counts 15 tokens a turn.
import { expect } from "vitest";
import { test } from "../support/sandbox.ts";
import { impersonate } from "./support.ts";

const spent = { code: 6, stderr: expect.stringContaining("budget is spent") };
const unmeasurable = { code: 6, stderr: expect.stringContaining("BUDGET_UNMEASURABLE") };

test("a token limit fails the turn that passes it, and refuses later ones until raised or lifted", async ({ box }) => {
  const turn = (name, ...flags) => box.prompt(`${box.mark(name)} ; echo done`, flags);
  await box.newSession(["--max-tokens", "20"]);
  expect((await turn("within")).code).toBe(0);
  expect(await turn("passing")).toMatchObject({ ...spent, stdout: "done\n" });
  expect(await turn("refused")).toMatchObject(spent);
  await box.stopSupervisor();
  expect(await turn("refused", "--no-wait")).toMatchObject(spent);
  expect((await turn("raised", "--max-tokens", "45")).code).toBe(0);
  expect(await turn("refused")).toMatchObject(spent);
  expect((await turn("lifted", "--max-tokens", "none")).code).toBe(0);
  expect((await turn("free")).code).toBe(0);
  expect(box.ledger()).toEqual(["within", "passing", "raised", "lifted", "free"]);
});

test("a cost report past the limit cancels the running turn, and those queued behind it", async ({ box }) => {
  await box.newSession(["--max-cost", "1"]);
  expect(await box.say("cost 0.75 ; echo within")).toBe("within");
  const running = await box.enqueue(`${box.gate()} ; cost 1.25 ; ${box.gate("never")} ; ${box.mark("went on")}`);
  const queued = await box.enqueue(box.mark("queued"));
  box.open();
  expect(await box.wait(running)).toMatchObject({ code: 6, stderr: expect.stringContaining("cost 1.25") });
  expect(await box.wait(queued)).toMatchObject(spent);
  expect(box.ledger()).toEqual([]);
});

test("a limit given with a prompt counts what the session had spent before", async ({ box }) => {
  await box.newSession();
  await box.say("cost 2 ; echo done");
  expect(await box.prompt(box.mark("ran"), ["--max-cost", "1"])).toMatchObject(spent);
  expect(box.ledger()).toEqual([]);
});

test("exec keeps to its limits", async ({ box }) => {
  const perCall = { sessionUpdate: "agent_message_chunk", content: { type: "text", text: "a" } };
  const report = `update ${JSON.stringify({ ...perCall, _meta: { usage: { totalTokens: 99 } } })}`;
  expect((await box.exec("cost 1 ; echo done", ["--max-tokens", "15", "--max-cost", "1"])).code).toBe(0);
  expect(await box.exec(`cost 2 ; ${box.gate()}`, ["--max-cost", "1"])).toMatchObject(spent);
  expect(await box.exec(`${report} ; ${box.gate()}`, ["--max-tokens", "50"])).toMatchObject(spent);
  expect(await box.exec("uncounted ; echo done", ["--max-tokens", "50"])).toMatchObject(unmeasurable);
});

test("a limit with no figures fails the first turn, and refuses later ones until it is lifted", async ({ box }) => {
  await box.newSession(["--max-cost", "1"]);
  expect(await box.prompt(box.mark("first"))).toMatchObject(unmeasurable);
  expect(await box.prompt(box.mark("second"))).toMatchObject(unmeasurable);
  expect(await box.say("echo lifted", ["--max-cost", "none"])).toBe("lifted");
  expect(box.ledger()).toEqual(["first"]);
});

test("an agent that is known to give no figures is not prompted at all", async ({ box }) => {
  impersonate(box, "gemini-cli");
  expect(await box.exec(box.mark("ran"), ["--max-cost", "1"])).toMatchObject(unmeasurable);
  expect(box.ledger()).toEqual([]);
});

test.for(["--max-tokens=0", "--max-tokens=1.5", "--max-cost=$1"])("%s is a usage error", async (flag, { box }) => {
  expect((await box.exec("echo done", [flag])).code).toBe(2);
});
