import { expect } from "vitest";
import { jsonError, numbers, succeeded, test } from "../support/sandbox.ts";

test("--no-wait prints the request id, and wait replays the finished turn from anywhere", async ({ box }) => {
  const acpxRecordId = await box.newSession();
  const [, requestId] = /^\[queued\] (\S+)\n$/.exec(await succeeded(box.run(["--no-wait", "echo one"])));
  expect(await box.json(["--no-wait", "echo two"])).toEqual({
    action: "prompt_queued",
    acpxRecordId,
    requestId: expect.any(String),
  });
  expect(await succeeded(box.prompt("echo three", ["--no-wait"]))).toBe("");
  await box.say("echo four");
  await box.json(["sessions", "close"]);
  await box.stopSupervisor();
  expect(await box.acpbus(["wait", requestId], { cwd: box.home })).toMatchObject({
    code: 0,
    stdout: "one\n\n[done] end_turn\n",
  });
});

test("wait follows a running turn from its start, and a queued one when it comes", async ({ box }) => {
  await box.newSession();
  const running = box.wait(await box.enqueue(`echo first, ; ${box.gate()} ; echo second`));
  const queued = box.wait(await box.enqueue("echo later"));
  await expect.poll(() => running.output.stdout).toBe("first,");
  box.open();
  expect(await running).toMatchObject({ code: 0, stdout: "first,second\n" });
  expect(await queued).toMatchObject({ code: 0, stdout: "later\n" });
});

test.for([
  { shape: "many small records", count: 250, gapMs: 4 },
  { shape: "more bytes than are read at once", count: 100_000, gapMs: 0 },
])("wait replays a finished turn of $shape", async ({ count, gapMs }, { box }) => {
  await box.newSession();
  const requestId = await box.enqueue(`stream ${count} ${gapMs}`);
  await box.say("echo drained");
  const reply = await succeeded(box.wait(requestId));
  expect([reply.length, reply === numbers(count)]).toEqual([numbers(count).length, true]);
});

test("wait exits with the code of a turn that failed, was denied, timed out or was cancelled", async ({ box }) => {
  await box.newSession();
  const failed = await box.enqueue("echo partial ; fail");
  const denied = await box.enqueue("ask edit");
  const cancelled = await box.occupy();
  const late = await box.enqueue("echo never", ["--timeout", "0.1"]);
  expect((await box.wait(late)).code).toBe(3);
  await box.json(["cancel"]);
  expect(await box.wait(cancelled, "text")).toMatchObject({ code: 0, stdout: "[done] cancelled\n" });
  expect(await box.wait(denied)).toMatchObject({ code: 5, stdout: "reject_once\n" });
  expect(await box.wait(failed)).toMatchObject({
    code: 1,
    stdout: "partial\n",
    stderr: expect.stringMatching(/^\[acpbus\] error: RUNTIME .*scripted failure\n$/),
  });
});

test("wait exits 4 for a request id that is unknown", async ({ box }) => {
  await box.newSession();
  const known = await box.enqueue("echo ok");
  for (const id of [`${known.slice(0, -12)}000000000000`, "00000000-0000-0000-0000-000000000000"]) {
    const result = await box.wait(id, "json");
    expect([result.code, jsonError(result).data.detailCode]).toEqual([4, "REQUEST_NOT_FOUND"]);
  }
});

test("a time-out or Ctrl-C ends only the waiting, not the turn", async ({ box }) => {
  await box.newSession();
  const requestId = await box.enqueue(`echo first, ; ${box.gate()} ; echo second`);
  expect((await box.acpbus(["--timeout", "0.1", "wait", requestId])).code).toBe(3);
  const waiter = box.wait(requestId);
  await expect.poll(() => waiter.output.stdout).toBe("first,");
  waiter.child.kill("SIGINT");
  expect((await waiter).code).toBe(130);
  box.open();
  expect(await box.wait(requestId)).toMatchObject({ code: 0, stdout: "first,second\n" });
});
