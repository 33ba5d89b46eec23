import { rmSync } from "node:fs";
import { expect } from "vitest";
import { test } from "../support/sandbox.ts";

test("a turn is left alone however other sessions fail", async ({ box }) => {
  await box.newSession();
  const turn = await box.occupy();
  const before = await Promise.all([box.status(), box.supervisor()]);

  const other = ["-s", "other"];
  await box.newSession(other);
  for (const steps of ["crash", "abandon", "garbage ; fail"]) expect((await box.prompt(steps, other)).code).toBe(1);
  box.signal([Number(await box.say("pid", other))], "SIGKILL");
  await box.json(["sessions", "close", "other"]);

  for (const agent of ["/no/such/agent", "false", "sh -c 'kill -9 $$'", "sh -c 'kill -9 0'"])
    expect((await box.acpbus(["--agent", agent, "sessions", "new"])).code, agent).toBe(1);

  box.write("doomed/file");
  await box.newSession(["--cwd", "doomed"]);
  rmSync(box.path("doomed"), { recursive: true });
  expect((await box.prompt("echo lost", ["--cwd", "doomed"], { env: { RESTART: "1" } })).stderr).toContain(
    "CWD_MISSING",
  );

  box.open();
  expect(await box.wait(turn)).toMatchObject({ code: 0, stdout: "done\n" });
  expect(await Promise.all([box.status(), box.supervisor()])).toMatchObject([
    { agentPid: before[0].agentPid },
    { pid: before[1].pid, busPid: before[1].busPid },
  ]);
  expect(box.ledger()).toEqual(["busy"]);
});

test("a session answers while another's agent is frozen and a third's never starts", async ({ box }) => {
  await box.newSession();
  await box.newSession(["-s", "frozen"]);
  const frozen = [(await box.status(["-s", "frozen"])).agentPid];
  box.signal(frozen, "SIGSTOP");
  const stuck = await box.enqueue("size", ["-s", "frozen"]);
  void box.acpbus(["--agent", `${box.agent} --mute`, "sessions", "new"]);
  await expect.poll(() => box.pids("agent")).toHaveLength(3);
  expect(await box.say("echo free")).toBe("free");
  box.signal(frozen, "SIGCONT");
  expect(await box.wait(stuck)).toMatchObject({ code: 0, stdout: "4\n" });
});
