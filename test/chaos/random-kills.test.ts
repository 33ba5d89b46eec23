import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { test } from "../support/sandbox.ts";

const SEED = Number(process.env.CHAOS_SEED ?? 1);
const KILLS = Number(process.env.CHAOS_KILLS ?? 12);
const SESSIONS = ["a", "b"];
const VICTIMS = [["supervisor"], ["server"], ["agent"], ["supervisor", "server"], ["supervisor", "watchdog"]];

function randomBelow(seed) {
  let state = seed;
  return (limit) => ((state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0) >>> 8) % limit;
}

test(`under random kills (seed ${SEED}) each prompt runs at most once, in order, or is reported cut off`, async ({
  box,
}) => {
  const random = randomBelow(SEED);
  for (const name of SESSIONS) await box.newSession(["--name", name]);

  let killing = true;
  async function killer() {
    for (let kills = 0; kills < KILLS; kills++) {
      const roles = VICTIMS[random(VICTIMS.length)];
      // Without progress between kills, the restart budgets would rightly run out.
      const before = box.ledger().length;
      await expect.poll(() => box.ledger().length).toBeGreaterThan(before);
      await sleep(random(250));
      box.signal(
        box.signal(
          roles.flatMap((role) => box.pids(role)),
          "SIGSTOP",
        ),
        "SIGKILL",
      );
    }
  }

  async function caller(name) {
    const turns = [];
    for (let round = 0; killing; round++) {
      const labels = [0, 1, 2].map((place) => `${name}-${round}-${place}`);
      const steps = (label) => `remember ${label} ; ${box.mark(label)} ; sleep 40 ; echo ${label}`;
      const ids = [];
      for (const label of labels.slice(0, 2)) ids.push(await box.enqueue(steps(label), ["-s", name]));
      const last = await box.prompt(steps(labels[2]), ["-s", name]);
      const results = [await box.wait(ids[0]), await box.wait(ids[1]), last];
      turns.push(...results.map((result, place) => ({ label: labels[place], ...result })));
    }
    return turns;
  }

  const [, ...sessions] = await Promise.all([killer().finally(() => (killing = false)), ...SESSIONS.map(caller)]);

  for (const [index, turns] of sessions.entries()) {
    const ran = box.ledger().filter((label) => label.startsWith(SESSIONS[index]));
    const cutOff = turns.filter(({ code }) => code !== 0);
    expect(ran).toEqual(turns.map(({ label }) => label).filter((label) => ran.includes(label)));
    expect(cutOff.length).toBeLessThanOrEqual(KILLS);
    for (const { label, code, stdout, stderr } of turns) {
      if (code === 0) expect([stdout, ran.includes(label)]).toEqual([`${label}\n`, true]);
      else expect(stderr, label).toMatch(/TURN_INTERRUPTED|AGENT_DISCONNECTED/);
    }
    const remembered = (await box.say("recall", ["-s", SESSIONS[index]])).split(",");
    expect(remembered.filter((label) => ran.includes(label))).toEqual(ran);
  }
  expect(box.pids("server")).toHaveLength(1);
  expect(box.pids("agent")).toHaveLength(SESSIONS.length);
});
