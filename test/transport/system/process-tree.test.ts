import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { expect, onTestFinished, test } from "vitest";
import { identify, isRunning } from "../../../transport/system/process-table.ts";
import { ProcessTree, TREE_VARIABLE } from "../../../transport/system/process-tree.ts";
import { randomId } from "../../../transport/system/random.ts";

const SLEEPER = "sh -c 'echo $$; exec sleep 120'";

/** Runs a script in a group of its own. It prints `count` pids, one for each process that it leaves running. */
async function run(script, marker, count = 1) {
  const env = { PATH: process.env.PATH, [TREE_VARIABLE]: marker };
  const child = spawn("sh", ["-c", script], { env, detached: true, stdio: ["pipe", "pipe", "inherit"] });
  const exited = once(child, "exit");
  const started = [];
  onTestFinished(() => {
    child.kill("SIGKILL");
    for (const { pid } of started.filter(isRunning)) process.kill(pid, "SIGKILL");
  });
  for await (const line of createInterface({ input: child.stdout })) {
    if (started.push(identify(Number(line))) === count) break;
  }
  return { child, exited, alive: () => started.filter(isRunning).length };
}

test("processes that ignore SIGTERM are killed, children and all", async () => {
  const marker = randomId();
  const { alive } = await run(`trap '' TERM; ${SLEEPER} & ${SLEEPER} & echo $$; wait`, marker, 3);
  expect(alive()).toBe(3);
  await new ProcessTree(marker).end();
  expect(alive()).toBe(0);
});

test("a process is asked to end before it is killed", async () => {
  const marker = randomId();
  const { exited } = await run(`exec ${SLEEPER}`, marker);
  await new ProcessTree(marker).end();
  expect(await exited).toEqual([null, "SIGTERM"]);
});

test("a daemon that has left its parent and its group is found by its marker", async () => {
  const marker = randomId();
  const { exited, alive } = await run(`setsid sh -c 'echo $$; sleep 120; :' &`, marker);
  await exited;
  await new ProcessTree(marker).end();
  expect(alive()).toBe(0);
});

test("an orphan that has dropped its marker is found by its group", async () => {
  const marker = randomId();
  const { child, exited, alive } = await run(`env -u ${TREE_VARIABLE} ${SLEEPER} &`, marker);
  await exited;
  await new ProcessTree(marker, [child.pid]).end();
  expect(alive()).toBe(0);
});

test("a child with neither marker nor group stays a member once it has been seen", async () => {
  const tree = new ProcessTree(randomId());
  const { child, exited, alive } = await run(`env -u ${TREE_VARIABLE} setsid ${SLEEPER} & read _`, tree.marker);
  await tree.members();
  child.stdin.end();
  await exited;
  await tree.end();
  expect(alive()).toBe(0);
});

test("a marker covers those below it, and not those that merely begin like it", async () => {
  const boot = randomId();
  const suffixes = [".1", ".1.2", ".10", ""];
  const runs = await Promise.all(suffixes.map((suffix) => run("echo $$; read _", boot + suffix)));
  await new ProcessTree(`${boot}.1`).end();
  expect(runs.map(({ alive }) => alive())).toEqual([0, 0, 1, 1]);
});

test("a pid with another start time is another process", () => {
  expect(isRunning(identify(process.pid))).toBe(true);
  expect(isRunning({ pid: process.pid, start: "1" })).toBe(false);
});
