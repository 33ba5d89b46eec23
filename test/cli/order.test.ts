import { expect } from "vitest";
import { jsonLines, numbers, succeeded, test } from "../support/sandbox.ts";

const textOf = (event) => event.message?.params?.update?.content?.text;

/** The session's log, from its start and as it grows. */
function watch(box) {
  const { output } = box.run(["--format", "json", "sessions", "watch"]);
  return () => jsonLines(output.stdout.slice(0, output.stdout.lastIndexOf("\n") + 1));
}

test("the log keeps wire order when the response and updates come in one write", async ({ box }) => {
  await box.newSession();
  await box.say("before-response early ; after-response tardy");
  const log = watch(box);
  const outline = () => log().flatMap((event) => textOf(event) ?? event.message?.result?.stopReason ?? []);
  await expect.poll(outline).toEqual(["early", "end_turn", "tardy"]);
});

test("updates that come before the session/new response are kept", async ({ box }) => {
  box.agentFlags = ["--early-update"];
  await box.newSession();
  expect(await box.status()).toMatchObject({ availableCommands: ["review"] });
  expect(await succeeded(box.exec("echo ok", ["--format", "json"]))).toContain("available_commands_update");
});

test("the caller gets text that the agent sends just after its answer", async ({ box }) => {
  expect(await box.exec("late 20 hello")).toMatchObject({ code: 0, stdout: "hello\n" });
  await box.newSession();
  expect(await box.say("late 20 hello")).toBe("hello");
});

test("text that comes long after its turn is stored as out of turn, and is in neither reply", async ({ box }) => {
  await box.newSession();
  const log = watch(box);
  expect(await box.say("echo a ; late 1500")).toBe("a");
  await expect.poll(() => log().map(textOf)).toContain("late");
  expect(await box.say("echo b")).toBe("b");
  expect(log().find((event) => textOf(event) === "late").requestId ?? null).toBeNull();
});

test("an update to a tool call of an earlier turn is credited to that turn", async ({ box }) => {
  await box.newSession();
  const first = await box.enqueue("open-tool slow ; echo one");
  const second = await succeeded(box.run(["--format", "json", "close-tool slow ; echo two"]));
  expect(second).not.toContain("tool_call_update");
  const log = watch(box);
  const closing = () => log().find(({ message }) => message?.params?.update?.sessionUpdate === "tool_call_update");
  await expect.poll(closing).toMatchObject({ requestId: first });
});

test("status shows commands and usage that were announced between turns", async ({ box }) => {
  await box.newSession();
  await box.say("echo ok ; announce 300");
  await expect
    .poll(() => box.status())
    .toMatchObject({ availableCommands: ["review"], context: { used: 1234, size: 200_000 } });
  expect(await succeeded(box.run(["status"]))).toMatch(/cost: .*0\.25[^]*commands: review/);
});

test("history read during a turn shows the turn so far, whole, with real times", async ({ box }) => {
  await box.newSession();
  await box.say("echo one");
  const between = Date.now();
  const caller = box.prompt(`stream 3000 ; ${box.gate()}`);
  await expect.poll(() => caller.output.stdout.length).toBe(numbers(3000).length);
  const { entries } = await box.json(["sessions", "read"]);
  expect(entries.map(({ role }) => role)).toEqual(["user", "assistant", "user", "assistant"]);
  expect(entries[3].textPreview.trim().split(/\s+/)).toEqual(numbers(3000).trim().split("\n"));
  expect(entries.map(({ timestamp }) => Date.parse(timestamp) > between)).toEqual([false, false, true, true]);
  expect(await box.json(["sessions", "history", "--limit", "1"])).toMatchObject({ entries: [{ role: "assistant" }] });
});
