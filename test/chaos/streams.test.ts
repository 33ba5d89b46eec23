import { expect } from "vitest";
import { numbers, test } from "../support/sandbox.ts";

const COUNT = 100_000;

/** Comparing the texts themselves would print megabytes on a failure. */
const firstFault = (text) => text.split("\n").findIndex((line, index) => line !== "" && line !== `${index}`);

test("a reader sees no gap and no repeat when nats-server is killed three times in a heavy stream", async ({ box }) => {
  await box.newSession();
  const requestId = await box.enqueue(`${box.mark("ran")} ; ${box.gate("go")} ; stream ${3 * COUNT} ; ${box.gate()}`);
  const reader = box.wait(requestId);
  box.open("go");
  const whole = numbers(3 * COUNT);
  const killed = [];
  for (const share of [0, 0.2, 0.5]) {
    await expect.poll(() => reader.output.stdout.length, { interval: 1 }).toBeGreaterThan(whole.length * share);
    await expect.poll(() => box.pids("server").filter((pid) => !killed.includes(pid))).toHaveLength(1);
    killed.push(...box.signal(box.pids("server"), "SIGKILL"));
  }
  box.open();
  for (const { code, stdout } of [await reader, await box.wait(requestId)])
    expect([code, firstFault(stdout), stdout.length]).toEqual([0, -1, whole.length]);
  expect(box.ledger()).toEqual(["ran"]);
});

test.for([
  { victims: ["supervisor"], detailCode: "TURN_INTERRUPTED" },
  { victims: ["supervisor", "server"], detailCode: "TURN_INTERRUPTED" },
  { victims: ["agent"], detailCode: "AGENT_DISCONNECTED" },
])("a stream cut off by kill -9 of $victims is whole up to the cut, live and replayed", async (row, { box }) => {
  await box.newSession();
  // The stream starts once the reader follows, so that the cut comes early in it.
  const steps = `${box.mark("ran")} ; echo > ; ${box.gate("go")} ; stream ${10 * COUNT} ; ${box.gate()}`;
  const requestId = await box.enqueue(steps);
  const reader = box.wait(requestId);
  await expect.poll(() => reader.output.stdout).toBe(">");
  box.open("go");
  await expect.poll(() => reader.output.stdout.length, { interval: 1 }).toBeGreaterThan(COUNT / 2);
  box.kill(...row.victims);
  const [live, replay] = [await reader, await box.wait(requestId)];
  for (const { code, stdout, stderr } of [live, replay]) {
    expect(stderr).toContain(row.detailCode);
    expect([code, firstFault(stdout.slice(1)), stdout.length]).toEqual([1, -1, replay.stdout.length]);
  }
  expect(await box.say("echo next")).toBe("next");
  expect(box.ledger()).toEqual(["ran"]);
});

test("a caller that is suspended for a whole heavy stream still gets all of it", async ({ box }) => {
  await box.newSession();
  const reader = box.prompt(`${box.mark("ran")} ; ${box.gate()} ; stream ${COUNT}`);
  await box.marked("ran");
  reader.child.kill("SIGSTOP");
  box.open();
  expect(await box.say("echo next")).toBe("next");
  reader.child.kill("SIGCONT");
  const { code, stdout } = await reader;
  expect([code, firstFault(stdout), stdout.length]).toEqual([0, -1, numbers(COUNT).length]);
});
