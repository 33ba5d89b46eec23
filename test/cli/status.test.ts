import { expect } from "vitest";
import { lines, succeeded, test } from "../support/sandbox.ts";

test("with no session, status and cancel exit 0 and say so", async ({ box }) => {
  expect(await box.status()).toMatchObject({ action: "status_snapshot", status: "no-session" });
  expect(await succeeded(box.run(["--format", "quiet", "status"]))).toBe("no-session\n");
  expect(await box.json(["cancel"])).toEqual({ action: "cancel_result", acpxRecordId: "unknown", cancelled: false });
});

test("status of a new session shows its live agent, and idle once the ttl has retired that", async ({ box }) => {
  const id = await box.newSession();
  expect(await box.status()).toMatchObject({
    status: "alive",
    state: "ready",
    acpxRecordId: id,
    pid: box.pids("supervisor")[0],
    agentPid: box.pids("agent")[0],
    model: "small",
    mode: "default",
    availableModels: ["small", "large"],
    queueDepth: 0,
  });
  expect(lines(await succeeded(box.run(["status"])))).toEqual(
    expect.arrayContaining([`session: ${id}`, "status: running", "model: small", "lastPromptTime: -"]),
  );
  await box.say("echo ok", ["--ttl", "0.05"]);
  await expect.poll(() => box.status()).toMatchObject({ status: "idle", lastPromptTime: expect.any(String) });
  expect(box.pids("agent")).toEqual([]);
});

test("status says that the agent is starting, with the queue's depth", async ({ box }) => {
  await box.newSession();
  const release = box.holdAgents();
  await box.stopSupervisor();
  for (const name of ["one", "two", "three"]) await box.enqueue(`${box.mark(name)} ; echo ok`);
  await expect.poll(() => box.pids("agent")).toHaveLength(1);
  await expect.poll(() => box.status()).toMatchObject({ status: "alive", state: "starting", queueDepth: 2 });
  release();
  await expect.poll(() => box.status()).toMatchObject({ state: "ready", queueDepth: 0 });
  expect(box.ledger()).toEqual(["one", "two", "three"]);
});

test("status is dead, with the exit code, after the agent has crashed", async ({ box }) => {
  await box.newSession();
  await box.prompt("crash");
  expect(await box.status()).toMatchObject({ status: "dead", exitCode: 9 });
});

test("ps lists the open sessions of every agent with state and queue depth", async ({ box }) => {
  const ps = (...args) => succeeded(box.acpbus(["ps", ...args]));
  const closed = await box.newSession();
  const busy = await box.newSession();
  const demo = (await succeeded(box.acpbus(["demo", "sessions", "new", "--name", "tour"]))).trim();
  const requestId = await box.occupy();
  for (const steps of ["echo one", "echo two"]) await box.enqueue(steps);

  expect(JSON.parse(await ps("--format", "json"))).toMatchObject([
    { id: busy, cwd: box.project, state: "working", queueDepth: 2, requestId },
    { id: demo, agent: "demo", name: "tour", state: "ready", queueDepth: 0 },
  ]);
  expect(lines(await ps())).toEqual([
    expect.stringMatching(/^session +agent +name +state +queued/i),
    expect.stringMatching(/^[- ]+$/),
    expect.stringMatching(new RegExp(`^${busy} .* working +2 `)),
    expect.stringMatching(new RegExp(`^${demo} +demo +tour +ready +0 `)),
  ]);
  expect(lines(await ps("--all", "--format", "quiet")).sort()).toEqual([busy, demo, closed].sort());
  expect(await succeeded(box.acpbus(["--format", "quiet", "demo", "ps"]))).toBe(`${demo}\n`);
});
