import { describe, expect, test } from "vitest";
import { rootMachine } from "../../machines/root.ts";
import { INTERRUPTED } from "../../model/outcome.ts";
import { ANSWERED, FakeSession } from "../support/ports-session.ts";
import { Calls, fakeServer, source, Time } from "../support/ports.ts";

async function start({ hold = [], idleMs, port = {} } = {}) {
  const [time, calls, hints] = [new Time(), new Calls(), source()];
  const [servers, crashes, ended] = [[], [], []];
  const sessions = { one: new FakeSession(), two: new FakeSession() };
  calls.hold(...hold);
  const root = await time.start(rootMachine, {
    idleMs,
    port: {
      newBus() {
        servers.push(fakeServer(calls));
        return { input: servers.at(-1).port, release: calls.effect("releaseBus") };
      },
      newOwner: (sessionId) => sessions[sessionId].newOwnerLife(),
      listen: hints.listen,
      onCrash: (child) => crashes.push(child),
      onOwnerEnded: (sessionId, failure) => ended.push([sessionId, failure?.message]),
      onServiceEnded() {},
      withdraw: calls.effect("withdraw", () => true),
      ...port,
    },
  });
  const submit = (sessionId, ...request) => {
    sessions[sessionId].store(...request);
    return hints.emit({ type: "wake", key: sessionId });
  };
  return { time, calls, root, servers, crashes, ended, submit, ...sessions };
}

describe("owners", () => {
  test("a session with work gets one owner, however often it is woken", async () => {
    const { submit, one, two } = await start();
    for (const id of ["a", "b", "c"]) await submit("one", id);
    expect(one.prompted).toEqual(["a", "b", "c"]);
    expect([one.calls.count("claim"), two.calls.count("claim")]).toEqual([1, 0]);
  });

  test("a session whose owner has left gets a new one", async () => {
    const { time, submit, one, ended } = await start();
    await submit("one", "a", { ttlMs: 100 });
    await time.pass(1000);
    expect(ended).toEqual([["one", undefined]]);
    await submit("one", "b");
    expect(one.prompted).toEqual(["a", "b"]);
  });

  test("an owner that throws loses its agent, and its successor carries on from the log", async () => {
    const { time, submit, one, crashes } = await start();
    one.calls.hold("commit");
    await submit("one", "a");
    await submit("one", "b");
    await one.calls.fail("commit");
    expect(one.agent.released).toBe(true);
    await one.calls.letGo();
    await time.pass(50);
    expect(crashes).toEqual(["one"]);
    expect([one.endsOf("a"), one.endsOf("b")]).toEqual([[INTERRUPTED], [ANSWERED]]);
  });

  test("an owner that uses up its budget leaves another's running turn alone", async () => {
    const { time, submit, one, two, ended } = await start();
    two.calls.hold("prompt");
    await submit("two", "b");
    one.calls.hold("claim");
    await submit("one", "a");
    for (let life = 0; life < 5; life++) {
      await one.calls.fail("claim");
      await time.pass(3000);
    }
    expect(ended).toEqual([["one", "claim failed"]]);
    await two.calls.letGo();
    expect(two.endsOf("b")).toEqual([ANSWERED]);
  });

  test("an owner that cannot even be made leaves the others alone", async () => {
    const { time, submit, one, two, ended } = await start();
    one.newOwnerLife = () => {
      throw new Error("no life");
    };
    await submit("one", "a");
    await submit("two", "b");
    await time.pass(10_000);
    expect(ended).toEqual([["one", "no life"]]);
    expect(two.endsOf("b")).toEqual([ANSWERED]);
  });
});

describe("the bus", () => {
  test("is not needed for sessions in the same process", async () => {
    const { root, submit, one } = await start({ port: { newBus: undefined } });
    await submit("one", "a");
    await root.send({ type: "stop" });
    expect(one.endsOf("a")).toEqual([ANSWERED]);
    expect(root.snapshot().status).toBe("done");
  });

  test("is restarted without disturbing a running turn", async () => {
    const { time, submit, one, servers, crashes } = await start();
    one.calls.hold("prompt");
    await submit("one", "a");
    await servers[0].exit();
    await time.pass(0);
    await one.calls.letGo();
    expect(servers).toHaveLength(2);
    expect(crashes).toEqual(["bus"]);
    expect(one.endsOf("a")).toEqual([ANSWERED]);
  });

  test("takes the root and its agents down when it keeps crashing", async () => {
    const { time, root, submit, one, servers } = await start();
    await submit("one", "a");
    for (const pause of [0, 20, 100, 250, 500, 1000, 2000, 4000, 0]) {
      expect(root.snapshot().status).toBe("active");
      await servers.at(-1).exit();
      await time.pass(pause);
    }
    expect(root.snapshot().output.failure.message).toContain("nats-server exited");
    expect(one.agent.released).toBe(true);
  });

  test("fails the root when it cannot start", async () => {
    const { root, calls } = await start({ hold: ["locate"] });
    await calls.fail("locate");
    expect(root.snapshot().output.failure.message).toBe("locate failed");
  });

  test("fails the root when it cannot even be made", async () => {
    const newBus = () => {
      throw new Error("no life");
    };
    const { time, root } = await start({ port: { newBus } });
    await time.pass(60_000);
    expect(root.snapshot().output?.failure.message).toBe("no life");
  });
});

describe("a stop", () => {
  test("ends the bus only after the owners have gone", async () => {
    const { root, calls, submit, one } = await start();
    one.calls.hold("release");
    await submit("one", "a");
    await root.send({ type: "stop" });
    expect(calls.count("terminate")).toBe(0);
    await one.calls.letGo();
    expect(calls.names("terminate", "releaseBus")).toEqual(["terminate", "releaseBus"]);
    expect(root.snapshot()).toMatchObject({ status: "done", output: { failure: undefined } });
  });

  test("ends by its deadlines when an owner and the server both hang", async () => {
    const { time, root, calls, submit, one } = await start({ hold: ["terminate"] });
    one.calls.hold("end");
    await submit("one", "a");
    await root.send({ type: "stop" });
    await time.pass(9000);
    expect(one.agent.released).toBe(true);
    await time.pass(5000);
    expect(calls.count("releaseBus")).toBe(1);
    expect(root.snapshot().status).toBe("done");
  });

  test("starts no more owners", async () => {
    const { root, submit, one, two } = await start();
    one.calls.hold("release");
    await submit("one", "a");
    await root.send({ type: "stop" });
    await submit("two", "b");
    expect(two.calls.names()).toEqual([]);
  });

  test("works before the bus is up", async () => {
    const { root } = await start({ hold: ["launch"] });
    await root.send({ type: "stop" });
    expect(root.snapshot().status).toBe("done");
  });
});

describe("leaving", () => {
  test("an idle root leaves after the period, counted from the last touch", async () => {
    const { time, root } = await start({ idleMs: 1000 });
    await time.pass(999);
    await root.send({ type: "touch" });
    await time.pass(999);
    expect(root.snapshot().status).toBe("active");
    await time.pass(1);
    expect(root.snapshot().status).toBe("done");
  });

  test("it stays while a session has an owner", async () => {
    const { time, calls, submit } = await start({ idleMs: 1000 });
    await submit("one", "a", { ttlMs: 0 });
    await time.pass(1e9);
    expect(calls.count("withdraw")).toBe(0);
  });

  test("it stays for work that arrived as it was leaving", async () => {
    const { time, root, calls, submit, one } = await start({ idleMs: 1000, hold: ["withdraw"] });
    await time.pass(1000);
    await submit("one", "a");
    await calls.finish("withdraw", false);
    await time.pass(5000);
    expect(one.endsOf("a")).toEqual([ANSWERED]);
    expect(root.snapshot().matches("serving")).toBe(true);
  });

  test("a root with no idle period neither leaves nor yields", async () => {
    const { time, root } = await start();
    await root.send({ type: "yield" });
    await time.pass(1e9);
    expect(root.snapshot().matches("serving")).toBe(true);
  });

  test("a yield finishes the work in hand, and work that arrives meanwhile, then leaves", async () => {
    const { time, root, submit, one, two } = await start({ idleMs: 120_000 });
    one.calls.hold("prompt");
    await submit("one", "a", { ttlMs: 0 });
    await root.send({ type: "yield" });
    await submit("two", "b", { ttlMs: 0 });
    await one.calls.letGo();
    await time.pass(100);
    expect([one.endsOf("a"), two.endsOf("b")]).toEqual([[ANSWERED], [ANSWERED]]);
    expect(root.snapshot().status).toBe("done");
  });

  test("a yield holds for an owner that restarts", async () => {
    const { time, root, submit, one } = await start({ idleMs: 120_000 });
    one.calls.hold("load");
    await submit("one", "a", { ttlMs: 0 });
    await root.send({ type: "yield" });
    await one.break();
    await one.calls.letGo();
    await time.pass(10_000);
    expect(one.endsOf("a")).toEqual([ANSWERED]);
    expect(root.snapshot().status).toBe("done");
  });
});

describe("serving others", () => {
  test("a pinned supervisor neither exits when idle nor yields, until it is unpinned", async () => {
    const { time, root } = await start({ idleMs: 1000 });
    await root.send({ type: "pin", stays: true });
    await root.send({ type: "yield" });
    await time.pass(60_000);
    expect(root.snapshot().status).toBe("active");
    await root.send({ type: "pin", stays: false });
    await time.pass(1000);
    expect(root.snapshot().status).toBe("done");
  });

  test("a drain takes no new session, lets a cancel through, and ends the farm's link after the last turn", async () => {
    const { root, submit, calls, one, two } = await start();
    const port = { connect: async () => {}, serve: source().listen, leave: calls.effect("leave") };
    await root.send({
      type: "startService",
      id: "farm",
      service: { kind: "member", newLife: () => ({ input: { port }, async release() {} }) },
    });
    one.calls.hold("prompt");
    for (const id of ["a", "b", "c"]) await submit("one", id);
    await root.send({ type: "drain" });
    await submit("two", "d");
    await submit("one", "stop b", { kind: "cancel", target: "b" });
    expect(calls.count("leave")).toBe(0);
    await one.calls.letGo();
    expect([one.endsOf("a"), one.waiting, two.waiting]).toEqual([[ANSWERED], ["c"], ["d"]]);
    expect([calls.names("leave", "terminate"), root.snapshot().status]).toEqual([["leave", "terminate"], "done"]);
  });

  test("a restart of the bus is no crash", async () => {
    const { root, calls, servers, crashes } = await start({ hold: ["terminate"] });
    await root.send({ type: "restartBus" });
    await servers[0].exit();
    await calls.letGo();
    expect([calls.count("launch"), calls.count("provision"), crashes]).toEqual([2, 2, []]);
  });
});
