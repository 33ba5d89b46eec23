import { describe, expect } from "vitest";
import { isAlive } from "../support/processes.ts";
import { test } from "../support/sandbox.ts";

const sleepers = (box) => box.processes().filter(({ command }) => command.startsWith("sleep "));

/** A turn of a stubborn agent that has a child, a daemon and a terminal, and ignores cancel. */
function brood(box) {
  box.agentFlags = ["--stubborn"];
  return `child ; daemon ; shell trap '' TERM; setsid sleep 600 & exec sleep 600`;
}

async function grownBrood(box) {
  await expect.poll(() => sleepers(box)).toHaveLength(4);
  return [...box.pids("agent"), ...sleepers(box).map(({ pid }) => pid)];
}

async function sessionWithBrood(box) {
  const steps = brood(box);
  await box.newSession();
  await box.enqueue(steps, ["--approve-all"]);
  return grownBrood(box);
}

describe("an agent that ignores SIGTERM, with a child, a daemon and a terminal, is not orphaned", () => {
  test.for([{ victims: ["supervisor"] }, { victims: ["supervisor", "server", "agent"] }])(
    "by kill -9 of $victims, even if no command follows",
    async ({ victims }, { box }) => {
      await sessionWithBrood(box);
      box.kill(...victims);
      await expect.poll(() => box.processes()).toEqual([]);
    },
  );

  test("by kill -9 of the agent", async ({ box }) => {
    const pids = await sessionWithBrood(box);
    box.kill("agent");
    await expect.poll(() => pids.filter(isAlive)).toEqual([]);
  });

  test("by kill -9 of the watchdog, and later of the supervisor", async ({ box }) => {
    await sessionWithBrood(box);
    const first = box.pids("watchdog");
    box.kill("watchdog");
    await expect.poll(() => box.pids("watchdog").filter((pid) => !first.includes(pid))).toHaveLength(1);
    // An answer from the supervisor shows that it has finished briefing the new watchdog.
    await box.supervisor();
    box.kill("supervisor");
    await expect.poll(() => box.processes()).toEqual([]);
  });

  test("by kill -9 of supervisor and watchdog: the next command ends it before starting another", async ({ box }) => {
    const pids = [...(await sessionWithBrood(box)), ...box.pids("server")];
    box.kill("supervisor", "watchdog");
    let most = 0;
    const census = setInterval(() => (most = Math.max(most, box.pids("agent").length, box.pids("server").length)), 10);
    const reply = await box.say("echo back").finally(() => clearInterval(census));
    expect({ reply, most, left: pids.filter(isAlive) }).toEqual({ reply: "back", most: 1, left: [] });
  });

  test("by kill -9 of supervisor and watchdog, followed by supervisor stop", async ({ box }) => {
    await sessionWithBrood(box);
    box.kill("supervisor", "watchdog");
    await box.stopSupervisor();
    expect(box.processes()).toEqual([]);
  });

  test.for(["supervisor stop", "sessions close"])("by %s", async (command, { box }) => {
    const pids = await sessionWithBrood(box);
    await (command === "sessions close" ? box.json(["sessions", "close"]) : box.stopSupervisor());
    expect(pids.filter(isAlive)).toEqual([]);
  });

  test.for(["SIGKILL", "SIGTERM", "SIGHUP", "SIGINT"])("by %s to exec", async (signal, { box }) => {
    const steps = brood(box);
    const exec = box.run(["--approve-all", "exec", steps]);
    await grownBrood(box);
    exec.child.kill(signal);
    expect((await exec).code).not.toBe(0);
    await expect.poll(() => box.processes()).toEqual([]);
  });
});

test("exec has ended its agent's children and daemons by the time it exits", async ({ box }) => {
  box.agentFlags = ["--stubborn"];
  const { code, stdout } = await box.run(["--format", "quiet", "exec", "child ; echo , ; daemon ; echo , ; pid"]);
  expect(code).toBe(0);
  expect(stdout.split(",").map(Number).map(isAlive)).toEqual([false, false, false]);
});

test("an agent that reaches its ttl takes its children and what its terminals left with it", async ({ box }) => {
  await box.newSession();
  const steps = "pid ; echo , ; daemon ; echo , ; shell setsid sleep 600 >/dev/null 2>&1 & echo $!";
  const pids = (await box.say(steps, ["--approve-all", "--ttl", "0.05"])).match(/\d{2,}/g).map(Number);
  await expect.poll(() => pids.map(isAlive)).toEqual([false, false, false]);
});
