import { expect } from "vitest";
import { isAlive } from "../support/processes.ts";
import { jsonError, succeeded, test } from "../support/sandbox.ts";

test("cancel ends the running turn only, and keeps an agent that obeys", async ({ box }) => {
  await box.newSession();
  expect(await succeeded(box.run(["cancel"]))).toBe("nothing to cancel\n");
  const [agentPid] = box.pids("agent");
  const caller = box.run([`${box.mark("running")} ; ${box.gate()}`]);
  await box.marked("running");
  const next = await box.enqueue("pid");
  expect(await succeeded(box.run(["cancel"]))).toBe("cancel requested\n");
  expect(await caller).toMatchObject({ code: 0, stdout: "[done] cancelled\n" });
  expect(await box.wait(next)).toMatchObject({ code: 0, stdout: `${agentPid}\n` });
});

test.for([
  { how: "cancel", code: 0 },
  { how: "Ctrl-C", code: 130 },
])("$how ends an agent that ignores it, and the next prompt runs", async ({ how, code }, { box }) => {
  await box.newSession();
  const [agentPid] = box.pids("agent");
  const caller = box.run([`remember first ; ${box.mark("running")} ; hang`]);
  await box.marked("running");
  if (how === "cancel") expect(await box.json(["cancel"])).toMatchObject({ cancelled: true });
  else caller.child.kill("SIGINT");
  expect(await caller).toMatchObject({ code, stdout: "[done] cancelled\n" });
  expect([isAlive(agentPid), await box.say("recall")]).toEqual([false, "first"]);
});

test("Ctrl-C on exec exits 130", async ({ box }) => {
  const exec = box.exec(`${box.mark("running")} ; ${box.gate()}`);
  await box.marked("running");
  exec.child.kill("SIGINT");
  expect((await exec).code).toBe(130);
});

test("a prompt that gets Ctrl-C while it is queued never runs, and the turn ahead goes on", async ({ box }) => {
  await box.newSession();
  const ahead = await box.occupy();
  const caller = box.prompt(box.mark("interrupted"));
  await expect.poll(() => box.status()).toMatchObject({ queueDepth: 1 });
  caller.child.kill("SIGINT");
  expect((await caller).code).toBe(130);
  box.open();
  await box.say("echo drained");
  expect([(await box.wait(ahead)).stdout, box.ledger()]).toEqual(["done\n", ["busy"]]);
});

test("time in the queue counts towards --timeout: exit 3, and the prompt never runs", async ({ box }) => {
  await box.newSession();
  await box.occupy();
  const result = await box.run(["--format", "json", "--timeout", "0.3", box.mark("late")]);
  expect(result.code).toBe(3);
  expect(jsonError(result)).toMatchObject({ code: -32070, data: { acpxCode: "TIMEOUT" } });
  box.open();
  await box.say("echo drained");
  expect(box.ledger()).toEqual(["busy"]);
});

test("--timeout cancels a running turn and exits 3, and the next prompt runs", async ({ box }) => {
  expect((await box.exec(box.gate(), ["--timeout", "0.3"])).code).toBe(3);
  await box.newSession();
  expect((await box.prompt(box.gate(), ["--timeout", "0.3"])).code).toBe(3);
  expect(await box.say("echo next")).toBe("next");
});
