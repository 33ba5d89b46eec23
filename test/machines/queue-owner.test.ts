import { describe, expect, test } from "vitest";
import { queueOwnerMachine } from "../../machines/queue-owner.ts";
import { CANCELLED, completed, INTERRUPTED, SESSION_CLOSED, timedOut } from "../../model/outcome.ts";
import { ANSWERED, FakeSession, reply, TTL_MS } from "../support/ports-session.ts";
import { Time } from "../support/ports.ts";

const BEFORE_COMMIT = ["load", "spawn", "initialize", "create", "configure"];

async function start({ hold = [], inbox = {}, log = [], fake = new FakeSession() } = {}) {
  const time = new Time();
  fake.calls.hold(...hold);
  for (const event of log) fake.append(event);
  for (const [requestId, command] of Object.entries(inbox)) fake.store(requestId, command);
  const owner = await time.start(queueOwnerMachine, fake.newOwnerLife().input);
  return { time, fake, calls: fake.calls, owner };
}

const cancel = (target) => ({ kind: "cancel", target });

describe("the queue", () => {
  test("runs in inbox order, each turn only after the end of the last is stored", async () => {
    const { fake, calls } = await start({ hold: ["end"], inbox: { a: {}, b: {} } });
    await fake.submit("c");
    expect(fake.prompted).toEqual(["a"]);
    await calls.letGo();
    expect(fake.log.map(({ type, requestId }) => `${type} ${requestId}`)).toEqual(
      ["a", "b", "c"].flatMap((id) => [`turn.started ${id}`, `turn.prompted ${id}`, `turn.ended ${id}`]),
    );
    expect(fake.waiting).toEqual([]);
  });

  test("is not touched before the claim", async () => {
    const { time, calls } = await start({ hold: ["claim"], inbox: { a: {} } });
    await time.pass(60_000);
    expect(calls.names()).toEqual(["claim"]);
  });

  test("is read again on a wake", async () => {
    const { fake, owner } = await start();
    fake.store("a");
    await owner.send({ type: "wake" });
    expect(fake.endsOf("a")).toEqual([ANSWERED]);
  });

  test.each(BEFORE_COMMIT)("goes on after a request fails at %s", async (step) => {
    const { fake, calls } = await start({ hold: [step], inbox: { a: {}, b: {} } });
    await calls.fail(step);
    await calls.letGo();
    expect(fake.endsOf("a")).toMatchObject([{ error: { message: `${step} failed` } }]);
    expect(fake.prompted).toEqual(["b"]);
  });

  test("is overtaken by an answer, which says whether its question was open", async () => {
    const { fake } = await start({ hold: ["prompt"], inbox: { a: {}, b: {} } });
    await fake.submit("x", { kind: "answer", questionId: "open question" });
    await fake.submit("y", { kind: "answer", questionId: "old question" });
    expect([fake.endsOf("x"), fake.endsOf("y")]).toEqual([[completed(true)], [completed(false)]]);
  });
});

describe("recovery", () => {
  const started = { type: "turn.started", requestId: "a" };

  test("a turn that was cut off ends as interrupted, and the rest run", async () => {
    const log = [started, { type: "turn.prompted", requestId: "a" }];
    const { fake } = await start({ log, inbox: { a: {}, b: {} } });
    expect(fake.endsOf("a")).toEqual([INTERRUPTED]);
    expect(fake.prompted).toEqual(["b"]);
  });

  test("a turn that was started but not prompted runs", async () => {
    const { fake } = await start({ log: [started], inbox: { a: {} } });
    expect(fake.endsOf("a")).toEqual([ANSWERED]);
  });

  test("a broken log is a crash, and nothing more is written", async () => {
    const { fake, calls, owner } = await start({ hold: ["prompt"], inbox: { a: {}, b: {} } });
    await fake.break();
    await calls.letGo();
    expect(owner.snapshot().output).toMatchObject({ crashed: true, failure: { message: "the log is broken" } });
    expect(fake.waiting).toEqual(["a", "b"]);
    expect(calls.count("release")).toBe(0);
  });
});

describe.each([...BEFORE_COMMIT, "commit", "prompt"])("while %s is awaited", (step) => {
  const expectedPrompts = (...rest) => (step === "prompt" ? ["a", ...rest] : rest);

  async function startHeld(first = {}) {
    const started = await start({ hold: [step], inbox: { a: first, b: {} } });
    const finish = async () => {
      if (step === "prompt") await started.calls.finish("prompt", reply({ outcome: CANCELLED }));
      await started.calls.letGo();
    };
    return { ...started, finish };
  }

  test("a cancel ends that request alone", async () => {
    const { fake, finish } = await startHeld();
    await fake.submit("x", cancel("a"));
    await finish();
    expect(["a", "b", "x"].map((id) => fake.endsOf(id))).toEqual([[CANCELLED], [ANSWERED], [completed(true)]]);
    expect(fake.prompted).toEqual(expectedPrompts("b"));
  });

  test("a timeout ends that request alone", async () => {
    const { time, fake, finish } = await startHeld({ timeoutMs: 1000 });
    await time.pass(1000);
    await finish();
    expect([fake.endsOf("a"), fake.endsOf("b")]).toEqual([[timedOut(1000)], [ANSWERED]]);
    expect(fake.prompted).toEqual(expectedPrompts("b"));
  });

  test("a close cancels all work, ends the agent and refuses what follows", async () => {
    const { fake, finish } = await startHeld();
    fake.store("x", { kind: "close" });
    await fake.submit("c");
    await finish();
    expect(["a", "b", "c"].map((id) => fake.endsOf(id))).toEqual([[CANCELLED], [CANCELLED], [SESSION_CLOSED]]);
    expect(fake.endsOf("x")).toEqual([completed()]);
    expect(fake.state.closedAt).toBeDefined();
    expect(fake.agents.filter(({ released }) => !released)).toEqual([]);
    expect(fake.prompted).toEqual(expectedPrompts());
  });

  test("a stop leaves for the next owner whatever cannot have reached the agent", async () => {
    const { fake, owner, finish } = await startHeld();
    await owner.send({ type: "stop" });
    await finish();
    expect(owner.snapshot()).toMatchObject({ status: "done", output: { failure: undefined } });
    expect(fake.agents.filter(({ released }) => !released)).toEqual([]);
    expect(fake.waiting).toEqual(BEFORE_COMMIT.includes(step) ? ["a", "b"] : ["b"]);
    await start({ fake });
    expect(fake.endsOf("a")).toEqual([BEFORE_COMMIT.includes(step) ? ANSWERED : INTERRUPTED]);
    expect(fake.endsOf("b")).toEqual([ANSWERED]);
  });
});

describe("a cancel", () => {
  test("that is already waiting keeps its prompt from starting", async () => {
    const { fake } = await start({ inbox: { a: {}, x: cancel("a") } });
    expect(fake.endsOf("a")).toEqual([CANCELLED]);
    expect(fake.agents).toEqual([]);
  });

  test("of a queued prompt leaves the running one alone", async () => {
    const { fake, calls } = await start({ hold: ["prompt"], inbox: { a: {}, b: {} } });
    await fake.submit("x", cancel("b"));
    expect(fake.endsOf("b")).toEqual([CANCELLED]);
    expect(calls.count("cancel")).toBe(0);
  });

  test("that is only for a queued prompt spares one that has started", async () => {
    const { fake, calls } = await start({ hold: ["prompt"], inbox: { a: {} } });
    await fake.submit("x", { ...cancel("a"), onlyIfQueued: true });
    expect(fake.endsOf("x")).toEqual([completed(false)]);
    expect(calls.count("cancel")).toBe(0);
  });

  test("of a request that has ended says so, and does not hit the next", async () => {
    const { fake, calls } = await start({ hold: ["prompt"], inbox: { a: {}, b: {} } });
    await calls.finish("prompt");
    await fake.submit("x", cancel("a"));
    expect(fake.endsOf("x")).toEqual([completed(false)]);
    expect(calls.count("cancel")).toBe(0);
  });

  test("that arrives during a stop holds for the next owner", async () => {
    const { fake, calls, owner } = await start({ hold: ["initialize", "closeInput"], inbox: { a: {} } });
    await owner.send({ type: "stop" });
    await fake.submit("x", cancel("a"));
    await calls.letGo();
    await start({ fake });
    expect(fake.endsOf("x")).toEqual([completed(true)]);
    expect(fake.prompted).toEqual([]);
  });

  test("holds when the owner crashes before the cancelled request has ended", async () => {
    const { fake, calls } = await start({ hold: ["initialize", "closeInput"], inbox: { a: {} } });
    await fake.submit("x", cancel("a"));
    await fake.break();
    await calls.letGo();
    await start({ fake });
    expect(fake.endsOf("a")).toEqual([CANCELLED]);
    expect(fake.prompted).toEqual([]);
  });
});

describe("a timeout", () => {
  test("counts time in the queue, also from before this owner", async () => {
    const inbox = { a: {}, b: { timeoutMs: 1000, ageMs: 400 }, c: { timeoutMs: 1000, ageMs: 1000 } };
    const { time, fake } = await start({ hold: ["prompt"], inbox });
    expect(fake.endsOf("c")).toEqual([timedOut(1000)]);
    await time.pass(599);
    expect(fake.endsOf("b")).toEqual([]);
    await time.pass(1);
    expect(fake.endsOf("b")).toEqual([timedOut(1000)]);
    expect(fake.prompted).toEqual(["a"]);
  });

  test("of a request that has ended does not hit the next", async () => {
    const { time, fake, calls } = await start({ hold: ["prompt"], inbox: { a: { timeoutMs: 1000 }, b: {} } });
    await calls.finish("prompt");
    await time.pass(5000);
    expect(calls.count("cancel")).toBe(0);
    expect(fake.endsOf("a")).toEqual([ANSWERED]);
  });
});

describe("letting go", () => {
  test("a session stays closed for the next owner", async () => {
    const { fake } = await start({ log: [{ type: "session.closed" }], inbox: { a: {}, x: { kind: "close" } } });
    expect([fake.endsOf("a"), fake.endsOf("x")]).toEqual([[SESSION_CLOSED], [completed()]]);
    expect(fake.agents).toEqual([]);
  });

  test("a retire waits for the queue, ends once the agent has gone, and leaves the session open", async () => {
    const { fake, calls } = await start({ hold: ["SIGTERM"], inbox: { a: {}, x: { kind: "retire" }, b: {} } });
    expect(fake.waiting).toEqual(["x"]);
    await calls.letGo();
    await fake.submit("c");
    expect([fake.endsOf("x"), fake.endsOf("c")]).toEqual([[completed()], [ANSWERED]]);
    expect(fake.agents).toHaveLength(2);
  });

  test("the owner stays as long as its agent, and a moment longer", async () => {
    const { time, calls, owner } = await start({ inbox: { a: {} } });
    await time.pass(TTL_MS + 499);
    expect(calls.count("release")).toBe(0);
    await time.pass(1);
    expect(owner.snapshot().status).toBe("done");
  });

  test("a yield lets the queue drain, and does not wait for the ttl", async () => {
    const { fake, calls, owner } = await start({ hold: ["prompt"], inbox: { a: {}, b: {} } });
    await owner.send({ type: "yield" });
    await calls.letGo();
    expect([fake.endsOf("a"), fake.endsOf("b")]).toEqual([[ANSWERED], [ANSWERED]]);
    expect(owner.snapshot().status).toBe("done");
  });

  test.each(["claim", "read"])("a stop while %s is awaited starts nothing", async (step) => {
    const { fake, calls, owner } = await start({ hold: [step], inbox: { a: {} } });
    await owner.send({ type: "stop" });
    await calls.letGo();
    expect(owner.snapshot().status).toBe("done");
    expect(fake.log).toEqual([]);
  });
});

describe("on a farm", () => {
  test("an owner that finds the session held by another host touches nothing", async () => {
    const fake = new FakeSession();
    const { input } = fake.newOwnerLife();
    fake.store("a");
    const owner = await new Time().start(queueOwnerMachine, {
      ...input,
      port: { ...input.port, claim: async () => {} },
    });
    expect([owner.snapshot().output, fake.calls.names(), fake.log]).toEqual([{}, [], []]);
  });

  test.each(["spawn", "commit", "prompt"])(
    "a drain during %s finishes that turn, and leaves the rest",
    async (step) => {
      const { fake, calls, owner } = await start({ hold: [step], inbox: { a: {}, b: {} } });
      await owner.send({ type: "drain" });
      await calls.letGo();
      expect([fake.endsOf("a"), fake.waiting, owner.snapshot().status]).toEqual([[ANSWERED], ["b"], "done"]);
    },
  );

  test("no agent starts before it has a slot, and the wait can be cancelled, time out or be drained", async () => {
    const fake = Object.assign(new FakeSession(), { hasSlot: false });
    const { time, calls, owner } = await start({ fake, inbox: { a: {}, b: { timeoutMs: 100 }, c: {} } });
    await fake.submit("stop a", cancel("a"));
    await time.pass(100);
    await owner.send({ type: "drain" });
    expect([fake.endsOf("a"), fake.endsOf("b"), fake.waiting]).toEqual([[CANCELLED], [timedOut(100)], ["c"]]);
    expect([calls.count("launch"), calls.count("releaseSlot"), owner.snapshot().status]).toEqual([0, 3, "done"]);
  });

  test("a session that gives up its slot between two turns queues for another, once its agent has gone", async () => {
    const { fake, calls } = await start({ hold: ["end", "releaseAgent"], inbox: { a: {}, b: {} } });
    fake.hasSlot = false;
    await fake.signals.emit({ type: "retire" });
    await calls.finish("end");
    expect(calls.count("releaseSlot")).toBe(0);
    await calls.letGo();
    expect([calls.count("releaseSlot"), fake.prompted]).toEqual([1, ["a"]]);
    fake.grantSlot();
    await expect.poll(() => fake.prompted).toEqual(["a", "b"]);
  });
});
