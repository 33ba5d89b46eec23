import { expect } from "vitest";
import { jsonError, jsonLines, lines, succeeded, test } from "../support/sandbox.ts";

const quiet = async (box, ...args) => lines(await succeeded(box.run(["--format", "quiet", ...args])));
const watch = (box, ...flags) => box.run(["--format", "json", "sessions", "watch", ...flags]);

test("history shows the last 20 entries, and read shows all of them whole", async ({ box }) => {
  await box.newSession();
  expect(await succeeded(box.run(["sessions", "history"]))).toMatch(/\(0\/0 shown\)\nNo history\n$/);
  const said = Array.from({ length: 10 }, (_, index) => [`echo ${index}`, `${index}`]);
  for (const [prompt] of said) await box.enqueue(prompt);
  await box.say("big 9000");
  const all = [...said.flat(), "big 9000", "x".repeat(9000)];

  expect(await quiet(box, "sessions", "history")).toEqual(all.slice(-20));
  expect(await quiet(box, "sessions", "read")).toEqual(all);
  expect(await quiet(box, "sessions", "read", "--tail", "3")).toEqual(all.slice(-3));
  expect(await succeeded(box.run(["sessions", "history", "--limit", "2"]))).toMatch(
    /^session: \w+ \(2\/22 shown\)\n\S+Z\tuser\tbig 9000\n\S+Z\tassistant\tx{9000}\n$/,
  );
  expect((await box.run(["sessions", "history", "--limit", "0"])).code).toBe(2);
});

test("show gives acpx's record, also once the session is closed", async ({ box }) => {
  const id = await box.newSession(["--name", "work"]);
  await box.say("think hm ; echo hello", ["-s", "work"]);
  await succeeded(box.run(["sessions", "close", "work"]));
  expect(await box.json(["sessions", "show", "work"])).toMatchObject({
    schema: "acpx.session.v1",
    acpxRecordId: id,
    cwd: box.project,
    closed: true,
    messages: [
      { User: { content: [{ Text: "think hm ; echo hello" }] } },
      { Agent: { content: [{ Thinking: { text: "hm" } }, { Text: "hello" }] } },
    ],
  });
  expect(await succeeded(box.run(["sessions", "show", "-s", "work"]))).toMatch(/^closed: yes$[^]*^historyEntries: 2$/m);
  expect((await box.run(["sessions", "show"])).code).toBe(1);
});

test("watch replays, follows, and ends with the session or at Ctrl-C", async ({ box }) => {
  await box.newSession();
  await box.say("echo before");
  const [follower, interrupted] = [watch(box), box.run(["sessions", "watch"])];
  await expect.poll(() => follower.output.stdout).toContain("turn_result");
  await expect
    .poll(() => interrupted.output.stdout)
    .toMatch(/started cursor=\S+[^]*before[^]*completed: end_turn cursor=/);
  interrupted.child.kill("SIGINT");
  expect((await interrupted).code).toBe(0);

  const failing = await box.enqueue("fail");
  const running = await box.occupy();
  await succeeded(box.run(["sessions", "close"]));
  expect(jsonLines(await succeeded(follower)).filter(({ type }) => type === "turn_result")).toMatchObject([
    { result: { status: "completed", stopReason: "end_turn" } },
    {
      requestId: failing,
      result: { status: "failed", error: { message: expect.stringContaining("scripted failure") } },
    },
    { requestId: running, result: { status: "cancelled" } },
  ]);
});

test("a cursor continues just after its event, and a bad one exits 2", async ({ box }) => {
  await box.newSession();
  await box.say("stream 3");
  await box.say("echo two");
  await succeeded(box.run(["sessions", "close"]));
  const events = jsonLines(await succeeded(watch(box)));
  for (const index of [0, 3, 6, events.length - 1])
    expect(jsonLines(await succeeded(watch(box, "--cursor", events[index].cursor)))).toEqual(events.slice(index + 1));

  const { cursor } = events[0];
  await box.newSession(["--name", "other"]);
  for (const [flags, detailCode] of [
    [["--cursor", "nonsense"], "WATCH_CURSOR_INVALID"],
    [["--cursor", cursor, "-s", "other"], "WATCH_CURSOR_FOREIGN"],
    [["--cursor", cursor.replace(/\.\d+\./, ".999999.")], "WATCH_CURSOR_FUTURE"],
  ]) {
    const result = await watch(box, ...flags);
    expect([result.code, jsonError(result).data.detailCode]).toEqual([2, detailCode]);
  }
});

test("prune deletes this agent's closed sessions with their history, and nothing else", async ({ box }) => {
  const closed = await box.newSession();
  const requestId = await box.enqueue("echo gone");
  await succeeded(box.wait(requestId));
  const open = await box.newSession();
  for (const verb of ["new", "close"]) await succeeded(box.acpbus(["demo", "sessions", verb]));

  expect(await quiet(box, "sessions", "prune", "--dry-run")).toEqual([closed]);
  expect(await quiet(box, "sessions", "prune", "--older-than", "1")).toEqual([]);
  expect(await quiet(box, "sessions", "prune", "--before", "2020-01-01")).toEqual([]);
  expect((await box.run(["sessions", "prune", "--before", "2999-02-30"])).code).toBe(2);
  expect(await box.json(["sessions", "prune", "--before", "2999-01-01"])).toMatchObject({
    pruned: [closed],
    bytesFreed: expect.toSatisfy((bytes) => bytes > 0),
  });

  await box.stopSupervisor();
  expect(await quiet(box, "sessions", "list", "--local")).toEqual([open]);
  expect((await box.wait(requestId)).code).toBe(4);
  expect(await succeeded(box.acpbus(["demo", "sessions", "show"]))).toContain("closed: yes");
});
