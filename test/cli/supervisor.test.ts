import { expect } from "vitest";
import { jsonLines, succeeded, test } from "../support/sandbox.ts";

const supervisor = (box, ...args) => box.acpbus(["supervisor", ...args]);

test("status, stop and logs start nothing", async ({ box }) => {
  expect(await box.supervisor()).toMatchObject({ running: false, status: "stopped" });
  expect(await succeeded(supervisor(box, "stop"))).toBe("supervisor is not running\n");
  expect(await succeeded(supervisor(box, "logs"))).toBe("");
  expect(box.processes()).toEqual([]);
});

test("start gives one supervisor and one server however often it is run, and stop ends both", async ({ box }) => {
  const started = JSON.parse(await succeeded(supervisor(box, "start", "--format", "json")));
  expect([box.pids("supervisor"), box.pids("server")]).toEqual([[started.pid], [started.busPid]]);
  expect(await succeeded(supervisor(box, "start"))).toContain(`pid: ${started.pid}\nbusPid: ${started.busPid}\n`);
  expect(await succeeded(supervisor(box, "stop"))).toBe("supervisor stopped\n");
  expect([box.pids("supervisor"), box.pids("server")]).toEqual([[], []]);

  const log = jsonLines(await succeeded(supervisor(box, "logs")));
  expect(log.map(({ msg }) => msg)).toEqual(expect.arrayContaining(["supervisor starting", "supervisor stopped"]));
  expect(jsonLines(await succeeded(supervisor(box, "logs", "--tail", "1")))).toEqual([log.at(-1)]);
});

test.for(["SIGTERM", "SIGINT"])("run serves in the foreground, alone, until %s", async (signal, { box }) => {
  const foreground = supervisor(box, "run");
  await expect.poll(() => box.supervisor()).toMatchObject({ running: true, pid: foreground.child.pid });
  expect(await supervisor(box, "run")).toMatchObject({ code: 1, stderr: expect.stringContaining("already running") });
  await box.newSession();
  expect(await box.status()).toMatchObject({ pid: foreground.child.pid });
  foreground.child.kill(signal);
  expect((await foreground).code).toBe(0);
  expect([box.pids("server"), box.pids("agent")]).toEqual([[], []]);
});

test("waiting callers do not undo a stop, and the queued prompt runs at the next start", async ({ box }) => {
  await box.newSession();
  const running = box.prompt(`${box.mark("running")} ; ${box.gate()}`);
  await box.marked("running");
  const queued = box.prompt(`${box.mark("queued")} ; echo later`);
  await expect.poll(() => box.status()).toMatchObject({ queueDepth: 1 });
  await box.stopSupervisor();

  expect(await running).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/TURN_INTERRUPTED|SUPERVISOR_STOPPED/),
  });
  const { code, stderr } = await queued;
  expect([code, stderr]).toEqual([1, expect.stringMatching(/SUPERVISOR_STOPPED.*acpbus wait [\da-f-]{36}/)]);
  expect([box.pids("supervisor"), box.ledger()]).toEqual([[], ["running"]]);

  await succeeded(supervisor(box, "start"));
  await box.marked("queued");
  expect(await box.wait(/wait ([\da-f-]{36})/.exec(stderr)[1])).toMatchObject({ code: 0, stdout: "later\n" });
  expect(box.ledger()).toEqual(["running", "queued"]);
});

test("a server binary that is missing is named, and nothing is left running", async ({ box }) => {
  const env = { ACPBUS_NATS_SERVER: box.path("no-such-server") };
  expect(await box.run(["sessions", "new"], { env })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("no-such-server"),
  });
  await expect.poll(() => box.processes()).toEqual([]);
});
