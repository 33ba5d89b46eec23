import { expect } from "vitest";
import { jsonError, test } from "../support/sandbox.ts";

const range = (length) => Array.from({ length }, (_, index) => `${index}`);

test("40 callers at once on one session each get their own reply", async ({ box }) => {
  await box.newSession();
  await box.say("echo warm");
  const replies = await Promise.all(range(40).map((name) => box.say(`${box.mark(name)} ; echo ${name}`)));
  expect(replies).toEqual(range(40));
  expect(box.ledger().sort()).toEqual(range(40).sort());
  expect(box.pids("agent")).toHaveLength(1);
});

test("20 calls of sessions ensure from cold make one session, one supervisor and one server", async ({ box }) => {
  const results = await Promise.all(range(20).map(() => box.json(["sessions", "ensure"])));
  expect(new Set(results.map(({ acpxRecordId }) => acpxRecordId)).size).toBe(1);
  expect(results.filter(({ created }) => created)).toHaveLength(1);
  expect(await box.json(["ps", "--all"])).toHaveLength(1);
  expect([box.pids("server").length, box.pids("agent").length]).toEqual([1, 1]);
  // Those that lost the race for the lock may still be on their way out.
  await expect.poll(() => box.pids("supervisor")).toEqual([(await box.supervisor()).pid]);
});

test("racing calls of sessions new leave one open session with one agent", async ({ box }) => {
  const ids = await Promise.all(range(6).map(() => box.newSession()));
  const open = await box.json(["ps"]);
  expect(open).toHaveLength(1);
  expect(ids).toContain(open[0].id);
  expect(box.pids("agent")).toEqual([Number(await box.say("pid"))]);
});

test("the default queue limit is 10,000", async ({ box }) => {
  expect(JSON.parse((await box.acpbus(["config", "show"])).stdout).queueMaxDepth).toBe(10_000);
});

test("racing callers fill a small queue exactly, and only those admitted run", async ({ box }) => {
  box.writeConfig({ queueMaxDepth: 3 });
  await box.newSession();
  await box.occupy();
  const results = await Promise.all(
    range(12).map((name) => box.run(["--format", "json", "prompt", "--no-wait", box.mark(name)])),
  );
  const admitted = range(12).filter((name) => results[name].code === 0);
  expect(admitted).toHaveLength(3);
  for (const refused of results.filter(({ code }) => code !== 0))
    expect(jsonError(refused).data).toMatchObject({ detailCode: "QUEUE_OWNER_OVERLOADED", retryable: true });

  box.open();
  await expect.poll(() => box.status()).toMatchObject({ queueDepth: 0 });
  await box.say("echo drained");
  expect(box.ledger().slice(1).sort()).toEqual(admitted.sort());
});
