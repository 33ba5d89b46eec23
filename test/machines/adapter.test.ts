import { describe, expect, test } from "vitest";
import { adapterMachine } from "../../machines/adapter.ts";
import { AcpbusError } from "../../model/errors.ts";
import { Calls, fakeAgent, Time } from "../support/ports.ts";

const STARTUP_STEPS = ["spawn", "initialize", "authenticate", "reload", "create"];

async function start({ conversation = "empty", handshake = { canReload: true }, hold = [] } = {}) {
  const [time, calls, notices] = [new Time(), new Calls(), []];
  calls.hold(...hold);
  const agent = fakeAgent(calls, handshake);
  const notify = ({ type }) => notices.push(type);
  const input = { port: agent.port, conversation, startupMs: 1000, exitGraceMs: 500, notify };
  const adapter = await time.start(adapterMachine, input);
  return { time, calls, agent, adapter, notices, exit: () => adapter.snapshot().output };
}

const startUpTo = (step) =>
  start({
    conversation: step === "create" ? "empty" : "established",
    handshake: { canReload: true, authMethod: "key" },
    hold: [step],
  });

describe("opening the conversation", () => {
  test.each([
    ["empty", true, ["create"]],
    ["tentative", true, ["reload"]],
    ["tentative", false, ["create"]],
    ["established", true, ["reload"]],
    ["none", true, []],
  ])("a conversation that is %s, where reloading is %s, takes %j", async (conversation, canReload, steps) => {
    const { calls, notices } = await start({ conversation, handshake: { canReload } });
    expect(calls.names()).toEqual(["spawn", "initialize", ...steps]);
    expect(notices).toEqual(["adapter.ready"]);
  });

  test("it authenticates first, with the chosen method", async () => {
    const { calls } = await start({ handshake: { authMethod: "key" } });
    expect(calls.made.slice(2)).toEqual([
      { name: "authenticate", args: ["key"] },
      { name: "create", args: [] },
    ]);
  });

  test("missing credentials stop the agent before a conversation is opened", async () => {
    const authFailure = { code: "RUNTIME", message: "log in" };
    const { calls, exit } = await start({ handshake: { authFailure } });
    expect(exit().failure).toEqual(authFailure);
    expect(calls.names()).toEqual(["spawn", "initialize", "closeInput", "SIGTERM"]);
  });

  test("a tentative conversation that does not reload is begun again", async () => {
    const { calls, notices } = await start({ conversation: "tentative", hold: ["reload"] });
    await calls.fail("reload");
    expect(calls.count("create")).toBe(1);
    expect(notices).toEqual(["adapter.ready"]);
  });

  test("an established conversation is never silently replaced", async () => {
    const unable = await start({ conversation: "established", handshake: { canReload: false } });
    const refusing = await startUpTo("reload");
    await refusing.calls.fail("reload");
    for (const { calls, exit } of [unable, refusing]) {
      expect(exit().failure).toMatchObject({ code: "NO_SESSION", detailCode: "SESSION_RESUME_REQUIRED" });
      expect(calls.count("create")).toBe(0);
    }
  });

  test("a reload that needs a login says so, and does not call the conversation lost", async () => {
    const failure = { code: "RUNTIME", detailCode: "AUTH_REQUIRED", message: "log in" };
    const { calls, exit } = await startUpTo("reload");
    await calls.fail("reload", new AcpbusError(failure));
    expect(exit().failure).toEqual(failure);
  });
});

describe.each(STARTUP_STEPS)("during %s", (step) => {
  test("an error ends the process tree and is not worth a restart", async () => {
    const { calls, exit, notices } = await startUpTo(step);
    await calls.fail(step);
    expect(exit().failure.message).toContain(`${step} failed`);
    expect(exit().crashed).toBeFalsy();
    expect(calls.count("SIGTERM")).toBe(1);
    expect(notices).toEqual([]);
  });

  test("the time limit ends the start, and the error quotes stderr", async () => {
    const { time, exit } = await startUpTo(step);
    await time.pass(999);
    expect(exit()).toBeUndefined();
    await time.pass(1);
    expect(exit().failure).toMatchObject({ code: "TIMEOUT", message: expect.stringContaining("its last words") });
  });

  test("a stop ends the agent with no failure", async () => {
    const { adapter, calls, exit } = await startUpTo(step);
    await adapter.send({ type: "stop" });
    expect(exit().failure).toBeUndefined();
    expect(calls.names().slice(-2)).toEqual(["closeInput", "SIGTERM"]);
  });

  test.each([
    [{ code: 1, signal: null }, false],
    [{ code: null, signal: "SIGKILL" }, true],
  ])("an exit with %j counts as a crash: %s", async (how, crashed) => {
    const { agent, exit } = await startUpTo(step);
    await agent.exit(how);
    expect(exit()).toMatchObject({ crashed, failure: { detailCode: "AGENT_STARTUP_FAILED" } });
  });
});

test("the start-up limit does not apply once the agent is ready", async () => {
  const { time, notices } = await start();
  await time.pass(1_000_000);
  expect(notices).toEqual(["adapter.ready"]);
});

test("a ready agent that exits is reported, and its children are ended", async () => {
  const { agent, calls, notices, exit } = await start();
  await agent.exit();
  expect(notices).toEqual(["adapter.ready", "adapter.stopping"]);
  expect(exit().failure.detailCode).toBe("AGENT_DISCONNECTED");
  expect(calls.count("SIGTERM")).toBe(1);
});

test("a stubborn agent has its input closed, is terminated, is killed, and is seen to be gone", async () => {
  const steps = ["closeInput", "SIGTERM", "SIGKILL"];
  const { time, adapter, calls, exit } = await start({ hold: steps });
  await adapter.send({ type: "stop" });
  await time.pass(499);
  expect(calls.names(...steps)).toEqual(["closeInput"]);
  await time.pass(750);
  expect(calls.names(...steps)).toEqual(["closeInput", "SIGTERM"]);
  await time.pass(1);
  expect(calls.names(...steps)).toEqual(steps);
  expect(exit()).toBeUndefined();
  await calls.finish("SIGKILL");
  expect(adapter.snapshot().status).toBe("done");
});

test("an exit that was asked for is no failure", async () => {
  const { adapter, agent, calls, exit } = await start({ hold: ["closeInput"] });
  await adapter.send({ type: "stop" });
  await agent.exit();
  await calls.letGo();
  expect(exit().failure).toBeUndefined();
});
