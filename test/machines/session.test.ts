import { describe, expect, test } from "vitest";
import { sessionMachine } from "../../machines/session.ts";
import { CANCELLED, completed, failed, timedOut } from "../../model/outcome.ts";
import { ANSWERED, FakeSession, job, reply, TTL_MS } from "../support/ports-session.ts";
import { Time } from "../support/ports.ts";

const OVERLOADED = failed({ code: "RUNTIME", message: "overloaded" });
const RETRYABLE = reply({ outcome: OVERLOADED, retryable: true });

async function start({ hold = [], port = {} } = {}) {
  const [time, fake, outcomes] = [new Time(), new FakeSession(), []];
  fake.calls.hold(...hold);
  const notify = (notice) => notice.type === "job.finished" && outcomes.push(notice.outcome);
  const session = await time.start(sessionMachine, { port: { ...fake.sessionPort(), ...port }, notify });
  return {
    time,
    fake,
    calls: fake.calls,
    outcomes,
    session,
    run: (...args) => session.send({ type: "job", job: job(...args) }),
    abort: (outcome = CANCELLED) => session.send({ type: "abort", outcome }),
  };
}

describe("running jobs", () => {
  test("the first job starts an agent, and the next reuses it", async () => {
    const { run, fake, outcomes } = await start();
    expect(fake.agents).toHaveLength(0);
    await run("a");
    await run("b");
    expect(fake.prompted).toEqual(["a", "b"]);
    expect(outcomes).toEqual([ANSWERED, ANSWERED]);
    expect(fake.agents).toHaveLength(1);
  });

  test("no prompt is sent before its commit is confirmed", async () => {
    const { run, time, fake, calls } = await start({ hold: ["commit"] });
    await run("a");
    await time.pass(1_000_000);
    expect(fake.prompted).toEqual([]);
    await calls.finish("commit");
    expect(fake.prompted).toEqual(["a"]);
  });

  test("no prompt is sent when its commit fails", async () => {
    const { run, time, fake, calls } = await start({ hold: ["commit"] });
    await run("a");
    await calls.fail("commit");
    await time.pass(1_000_000);
    expect(fake.prompted).toEqual([]);
  });

  test("configuring and calls to the agent commit and prompt nothing", async () => {
    const { run, calls, outcomes } = await start();
    await run("a", { kind: "configure" });
    await run("b", { kind: "call" });
    expect(outcomes).toEqual([completed(), completed(["a session"])]);
    expect(calls.names("commit", "prompt")).toEqual([]);
  });

  test("a refused setting fails the job and keeps the agent", async () => {
    const { run, fake, calls, outcomes } = await start({ hold: ["configure"] });
    await run("a");
    await calls.fail("configure");
    await calls.letGo();
    await run("b");
    expect(outcomes).toMatchObject([{ error: { message: "configure failed" } }, ANSWERED]);
    expect(fake.prompted).toEqual(["b"]);
    expect(fake.agents).toHaveLength(1);
  });

  test("a launch that throws fails the job, not the session", async () => {
    const launch = () => {
      throw new Error("bad variable");
    };
    const { run, time, session, outcomes } = await start({ port: { launch } });
    await run("a");
    await time.pass(10_000);
    expect(session.snapshot().status).toBe("active");
    expect(outcomes).toMatchObject([{ status: "failed", error: { message: "bad variable" } }]);
  });
});

describe("another caller", () => {
  test.each(["environment", "identity"])("with another %s gets a new agent, reloaded", async (difference) => {
    const { run, fake, calls, outcomes } = await start();
    await run("a");
    await run("b", { difference });
    expect(calls.names("create", "reload", "releaseAgent", "prompt").join()).toBe(
      "create,prompt,releaseAgent,reload,prompt",
    );
    expect(outcomes).toEqual([ANSWERED, ANSWERED]);
    expect(fake.agent.startedBeside).toBe(0);
  });

  test("shares an agent that cannot reload, unless its identity differs", async () => {
    const { run, fake, outcomes } = await start();
    fake.canRestart = false;
    await run("a");
    await run("b", { difference: "identity" });
    await run("c", { difference: "environment" });
    expect(fake.prompted).toEqual(["a", "c"]);
    expect(outcomes[1].error.detailCode).toBe("AGENT_IDENTITY_CONFLICT");
    expect(fake.agents).toHaveLength(1);
  });
});

describe("an agent that dies", () => {
  test("while starting is restarted twice, and then the job fails", async () => {
    const { run, time, fake, outcomes } = await start({ hold: ["initialize"] });
    await run("a");
    for (let life = 0; life < 3; life++) {
      expect(outcomes).toEqual([]);
      await fake.agent.exit();
      await time.pass(500);
    }
    expect(outcomes).toMatchObject([{ error: { detailCode: "AGENT_STARTUP_FAILED" } }]);
    expect(fake.agents.map(({ released }) => released)).toEqual([true, true, true]);
  });

  test("during a turn fails that turn, which is not sent again", async () => {
    const { run, time, fake, calls, outcomes } = await start({ hold: ["prompt"] });
    await run("a", { retries: 3 });
    await fake.agent.exit();
    await time.pass(60_000);
    await calls.letGo();
    await run("b");
    expect(outcomes).toMatchObject([{ error: { detailCode: "AGENT_DISCONNECTED" } }, ANSWERED]);
    expect(fake.prompted).toEqual(["a", "b"]);
  });

  test.each(["configure", "commit"])("as the next job reaches %s is replaced, and the job runs", async (step) => {
    const { run, fake, calls, outcomes } = await start();
    await run("a");
    calls.hold(step);
    await run("b");
    await fake.agent.exit();
    await calls.letGo();
    expect(outcomes).toEqual([ANSWERED, ANSWERED]);
    expect(fake.prompted).toEqual(["a", "b"]);
  });

  test("after its answer does not spoil the outcome", async () => {
    const { run, fake, calls, outcomes } = await start({ hold: ["prompt"] });
    await run("a");
    await calls.finish("prompt", reply({ settleMs: 100 }));
    await fake.agent.exit();
    expect(outcomes).toEqual([ANSWERED]);
  });
});

describe("cancelling a turn", () => {
  test("asks the agent once, and keeps an agent that answers", async () => {
    const { run, abort, fake, calls, outcomes } = await start({ hold: ["prompt"] });
    await run("a");
    await abort();
    await abort();
    await calls.finish("prompt", reply({ outcome: CANCELLED }));
    expect(calls.count("cancel")).toBe(1);
    expect(outcomes).toEqual([CANCELLED]);
    expect(fake.agent.released).toBe(false);
  });

  test("ends an agent that does not answer within the grace period", async () => {
    const { run, abort, time, fake, outcomes } = await start({ hold: ["prompt"] });
    await run("a");
    await abort();
    await time.pass(1999);
    expect(outcomes).toEqual([]);
    await time.pass(1);
    expect(outcomes).toEqual([CANCELLED]);
    expect(fake.agent.released).toBe(true);
  });

  test("ends an agent that the turn has tainted", async () => {
    const { run, abort, fake, calls, outcomes } = await start({ hold: ["prompt"] });
    await run("a");
    await abort();
    await calls.finish("prompt", reply({ outcome: CANCELLED, taintsAgent: true }));
    expect(outcomes).toEqual([CANCELLED]);
    expect(fake.agent.released).toBe(true);
  });

  test.each([
    ["a cancel yields to a turn that had just completed", CANCELLED, ANSWERED, ANSWERED],
    ["a cancel stands when the agent answers with an error", CANCELLED, OVERLOADED, CANCELLED],
    ["a timeout stands, with the turn's usage", timedOut(5), { ...ANSWERED, usage: {} }, { ...timedOut(5), usage: {} }],
  ])("%s", async (_, ending, outcome, expected) => {
    const { run, abort, calls, outcomes } = await start({ hold: ["prompt"] });
    await run("a");
    await abort(ending);
    await calls.finish("prompt", reply({ outcome, settleMs: 100 }));
    expect(outcomes).toEqual([expected]);
  });
});

describe("retries", () => {
  test("wait twice as long each time, up to ten seconds, until the count is used", async () => {
    const { run, time, fake, calls, outcomes } = await start({ hold: ["prompt"] });
    await run("a", { retries: 5 });
    for (const [index, pause] of [1000, 2000, 4000, 8000, 10_000].entries()) {
      await calls.finish("prompt", RETRYABLE);
      await time.pass(pause - 1);
      expect(fake.prompts).toHaveLength(index + 1);
      await time.pass(1);
    }
    await calls.finish("prompt", RETRYABLE);
    expect(outcomes).toEqual([OVERLOADED]);
  });

  test.each([
    ["were not asked for", {}, RETRYABLE],
    ["are unsafe", { retries: 2 }, reply({ outcome: OVERLOADED })],
  ])("do not happen when they %s", async (_, options, answer) => {
    const { run, calls, outcomes } = await start({ hold: ["prompt"] });
    await run("a", options);
    await calls.finish("prompt", answer);
    expect(outcomes).toEqual([OVERLOADED]);
  });

  test.each(["before", "after"])("stop at a cancel that comes %s the error", async (order) => {
    const { run, abort, time, fake, calls, outcomes } = await start({ hold: ["prompt"] });
    await run("a", { retries: 2 });
    if (order === "before") await abort();
    await calls.finish("prompt", RETRYABLE);
    if (order === "after") await abort();
    await time.pass(60_000);
    expect(outcomes).toEqual([CANCELLED]);
    expect(fake.prompted).toEqual(["a"]);
  });
});

describe("settling", () => {
  async function settling() {
    const started = await start({ hold: ["prompt"] });
    await started.run("a");
    await started.calls.finish("prompt", reply({ settleMs: 100 }));
    return started;
  }

  test("ends once the agent has been silent for the period", async () => {
    const { time, fake, outcomes } = await settling();
    await time.pass(99);
    await fake.signals.emit({ type: "activity" });
    await time.pass(99);
    expect(outcomes).toEqual([]);
    await time.pass(1);
    expect(outcomes).toEqual([ANSWERED]);
  });

  test("ends at a limit for an agent that is never silent", async () => {
    const { time, fake, outcomes } = await settling();
    while (outcomes.length === 0 && time.now < 10_000) {
      await time.pass(50);
      await fake.signals.emit({ type: "activity" });
    }
    expect(time.now).toBe(2100);
  });

  test("is cut short by a cancel, and the answer stands", async () => {
    const { abort, outcomes } = await settling();
    await abort();
    expect(outcomes).toEqual([ANSWERED]);
  });
});

describe("an idle agent", () => {
  test("is retired after the last job's ttl, counted from its last output", async () => {
    const { run, time, fake } = await start();
    await run("a");
    await run("b", { ttlMs: 1000 });
    await time.pass(999);
    await fake.signals.emit({ type: "activity" });
    await time.pass(999);
    expect(fake.agent.released).toBe(false);
    await time.pass(1);
    expect(fake.agent.released).toBe(true);
  });

  test("stays with a ttl of 0, until it is told to retire", async () => {
    const { run, time, fake, session } = await start();
    await run("a", { ttlMs: 0 });
    await time.pass(1e9);
    expect(fake.agent.released).toBe(false);
    await session.send({ type: "retire" });
    expect(fake.agent.released).toBe(true);
  });

  test("that is being retired is replaced for a job that arrives meanwhile", async () => {
    const { run, time, fake, calls, outcomes } = await start({ hold: ["closeInput"] });
    await run("a");
    await time.pass(TTL_MS);
    await run("b");
    expect(fake.agents).toHaveLength(1);
    await calls.letGo();
    expect(outcomes).toEqual([ANSWERED, ANSWERED]);
    expect(fake.agents).toHaveLength(2);
  });
});
