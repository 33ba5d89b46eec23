import { describe, expect } from "vitest";
import { isAlive } from "../support/processes.ts";
import { jsonLines, test } from "../support/sandbox.ts";

const QUEUED = Array.from({ length: 4 }, (_, index) => `queued-${index}`);

/** One turn that is running with its caller waiting, and four acknowledged prompts behind it. */
async function busySession(box) {
  await box.newSession();
  const caller = box.prompt(`remember first ; ${box.mark("running")} ; ${box.gate()} ; ${box.mark("end")} ; echo done`);
  await box.marked("running");
  const queued = [];
  for (const name of QUEUED) queued.push(await box.enqueue(`${box.mark(name)} ; remember ${name} ; recall`));
  return { caller, queued };
}

async function expectQueueRanAfter(box, queued, earlier) {
  expect(await box.wait(queued.at(-1))).toMatchObject({ code: 0, stdout: `first,${QUEUED}\n` });
  expect(await box.say("recall")).toBe(`first,${QUEUED}`);
  expect(box.ledger()).toEqual([...earlier, ...QUEUED]);
  for (const role of ["supervisor", "server", "agent"]) expect(box.pids(role), role).toHaveLength(1);
}

describe("with one turn running and four acknowledged", () => {
  test.for([
    { victims: ["supervisor"] },
    { victims: ["supervisor", "server"] },
    { victims: ["supervisor", "watchdog"] },
    { victims: ["supervisor", "server", "watchdog", "agent"] },
  ])("kill -9 of $victims interrupts the turn, and the four run once each", async ({ victims }, { box }) => {
    const { caller, queued } = await busySession(box);
    box.kill(...victims);
    expect(await caller).toMatchObject({ code: 1, stderr: expect.stringContaining("RUNTIME TURN_INTERRUPTED") });
    box.open();
    await expectQueueRanAfter(box, queued, ["running"]);
  });

  test("kill -9 of the agent fails the turn, and the four run once each", async ({ box }) => {
    const { caller, queued } = await busySession(box);
    box.kill("agent");
    expect(await caller).toMatchObject({ code: 1, stderr: expect.stringMatching(/AGENT_DISCONNECTED.*SIGKILL/) });
    box.open();
    await expectQueueRanAfter(box, queued, ["running"]);
  });

  test("after kill -9 of nats-server the turn completes once, and then the four", async ({ box }) => {
    const { caller, queued } = await busySession(box);
    const before = [box.pids("supervisor"), box.pids("agent")];
    box.kill("server");
    box.open();
    expect(await caller).toMatchObject({ code: 0, stdout: "done\n" });
    await expectQueueRanAfter(box, queued, ["running", "end"]);
    expect([box.pids("supervisor"), box.pids("agent")]).toEqual(before);
  });
});

test("with nobody waiting, the next command brings the supervisor back and the queue runs", async ({ box }) => {
  await box.newSession();
  const cutOff = await box.occupy();
  await box.enqueue(box.mark("queued"));
  box.kill("supervisor");
  await expect.poll(() => box.processes()).toEqual([]);

  await box.acpbus(["ps"]);
  await expect.poll(() => box.ledger()).toEqual(["busy", "queued"]);
  const { code, stdout } = await box.wait(cutOff, "json");
  expect(code).toBe(1);
  expect(jsonLines(stdout).at(-1).error.data).toMatchObject({ acpxCode: "RUNTIME", detailCode: "TURN_INTERRUPTED" });
});

test("a caller whose prompt is still queued brings the supervisor back and gets its reply", async ({ box }) => {
  await box.newSession();
  await box.occupy();
  const caller = box.prompt("echo mine");
  await expect.poll(() => box.status()).toMatchObject({ queueDepth: 1 });
  box.kill("supervisor");
  expect(await caller).toMatchObject({ code: 0, stdout: "mine\n" });
});

test.for(["supervisor", "server", "agent"])(
  "a prompt still runs, once, after kill -9 of the %s while the agent starts",
  async (victim, { box }) => {
    await box.newSession();
    await box.say("remember first");
    await box.stopSupervisor();
    const release = box.holdAgents();
    const caller = box.prompt(`${box.mark("ran")} ; recall`);
    await expect.poll(() => box.pids("agent")).toHaveLength(1);
    box.kill(victim);
    release();
    expect(await caller).toMatchObject({ code: 0, stdout: "first\n" });
    expect(box.ledger()).toEqual(["ran"]);
  },
);

test("a turn outlives its killed caller, and can be read by its request id", async ({ box }) => {
  await box.newSession();
  const caller = box.prompt(`${box.mark("running")} ; ${box.gate()} ; echo done`);
  await box.marked("running");
  const { requestId } = await box.status();
  caller.child.kill("SIGKILL");
  await caller;
  box.open();
  expect(await box.wait(requestId)).toMatchObject({ code: 0, stdout: "done\n" });
});

test("an idle agent that was killed is replaced at the next prompt", async ({ box }) => {
  await box.newSession();
  const pid = Number(await box.say("remember first ; pid"));
  box.kill("agent");
  await expect.poll(() => box.status()).toMatchObject({ status: "dead", signal: "SIGKILL" });
  expect(isAlive(pid)).toBe(false);
  expect(await box.say("recall")).toBe("first");
});
