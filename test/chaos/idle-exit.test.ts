import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { test } from "../support/sandbox.ts";

test("an idle supervisor leaves with its server, and the conversation goes on later", async ({ box }) => {
  box.env.ACPBUS_IDLE_EXIT_MS = "100";
  await box.newSession(["--ttl", "0.05"]);
  await box.say("remember first ; echo ok", ["--ttl", "0.05"]);
  await expect.poll(() => box.processes()).toEqual([]);
  expect(await box.say("recall")).toBe("first");
});

// Nothing but the ledger is watched, since any command would revive a stranded prompt.
test("prompts sent with --no-wait as agent, owner and supervisor retire are never stranded", async ({ box }) => {
  box.env.ACPBUS_IDLE_EXIT_MS = "100";
  await box.newSession(["--ttl", "0.001"]);
  const pauses = [0, 350, 420, 470, 510, 550, 600, 700].map(String);
  for (const pause of pauses) {
    await sleep(Number(pause));
    await box.enqueue(`${box.mark(pause)} ; echo ok`, ["--ttl", "0.001"]);
    await box.marked(pause);
  }
  await expect.poll(() => box.processes()).toEqual([]);
  expect(box.ledger()).toEqual(pauses);
});
