import { expect, test } from "vitest";
import { createMachine } from "xstate";
import { keeperOf } from "../../machines/keeper.ts";
import { Calls, Time } from "../support/ports.ts";

const policy = { backoffMs: [10, 100], stableMs: 1000, shutdownMs: 500 };
const failure = { code: "RUNTIME", message: "it broke" };

const child = createMachine({
  context: ({ input }) => input,
  initial: "alive",
  states: {
    alive: {
      on: {
        throw: {
          actions() {
            throw new Error("it threw");
          },
        },
        exit: { target: "gone", actions: ({ context, event }) => (context.exit = event.exit) },
        stop: { guard: ({ context }) => context.obeys, target: "gone" },
      },
    },
    gone: { type: "final" },
  },
  output: ({ context }) => context.exit,
});

async function start({ obeys = true, hold = [] } = {}) {
  const [time, calls, crashes] = [new Time(), new Calls(), []];
  calls.hold(...hold);
  const keeper = await time.start(keeperOf(child), {
    policy,
    newLife() {
      calls.note("start");
      return { input: { obeys }, release: calls.effect("release") };
    },
    onCrash: ({ message }, restarts) => crashes.push([message, restarts]),
  });
  const tell = (event) => keeper.send({ type: "tell", event });
  return { time, calls, crashes, keeper, tell, crash: () => tell({ type: "throw" }) };
}

test("a child that ends by itself is released and not restarted", async () => {
  const { time, calls, keeper, tell, crashes } = await start();
  await tell({ type: "exit" });
  await time.pass(10_000);
  expect(calls.names()).toEqual(["start", "release"]);
  expect(keeper.snapshot()).toMatchObject({ status: "done", output: { failure: undefined } });
  expect(crashes).toEqual([]);
});

test("a failure that is not a crash is passed on with no restart", async () => {
  const { calls, keeper, tell } = await start();
  await tell({ type: "exit", exit: { failure } });
  expect(keeper.snapshot().output).toEqual({ failure });
  expect(calls.count("start")).toBe(1);
});

test("a child that reports a crash is restarted", async () => {
  const { time, calls, tell } = await start();
  await tell({ type: "exit", exit: { failure, crashed: true } });
  await time.pass(10);
  expect(calls.names()).toEqual(["start", "release", "start"]);
});

test("each restart waits its own pause, and a crash beyond the budget is a failure", async () => {
  const { time, calls, keeper, crash, crashes } = await start();
  for (const [restarts, pause] of policy.backoffMs.entries()) {
    await crash();
    await time.pass(pause - 1);
    expect(calls.count("start")).toBe(restarts + 1);
    await time.pass(1);
    expect(calls.count("start")).toBe(restarts + 2);
  }
  await crash();
  expect(keeper.snapshot().output.failure.message).toBe("it threw");
  expect(calls.count("release")).toBe(3);
  expect(crashes).toEqual([0, 1, 2].map((restarts) => ["it threw", restarts]));
});

test("a child that stays up earns its budget back", async () => {
  const { time, keeper, crash, crashes } = await start();
  for (let round = 0; round < 5; round++) {
    await crash();
    await time.pass(10 + policy.stableMs);
  }
  expect(keeper.snapshot().status).toBe("active");
  expect(crashes.map(([, restarts]) => restarts)).toEqual([0, 0, 0, 0, 0]);
});

test("nothing is started until a throwing child's resources are released", async () => {
  const { time, calls, crash } = await start({ hold: ["release"] });
  await crash();
  await time.pass(10_000);
  expect(calls.names()).toEqual(["start", "release"]);
  await calls.finish("release");
  await time.pass(10);
  expect(calls.count("start")).toBe(2);
});

test("a release that fails ends the keeper with that failure", async () => {
  const { calls, keeper, crash } = await start({ hold: ["release"] });
  await crash();
  await calls.fail("release");
  expect(keeper.snapshot().output.failure.message).toBe("release failed");
});

test("a stop is passed to the child, whose resources are then released", async () => {
  const { calls, keeper } = await start();
  await keeper.send({ type: "stop" });
  expect(keeper.snapshot()).toMatchObject({ status: "done", output: { failure: undefined } });
  expect(calls.names()).toEqual(["start", "release"]);
});

test("a child that ignores a stop loses its resources at the deadline, which a second stop does not move", async () => {
  const { time, calls, keeper } = await start({ obeys: false });
  await keeper.send({ type: "stop" });
  await time.pass(policy.shutdownMs - 1);
  await keeper.send({ type: "stop" });
  expect(calls.count("release")).toBe(0);
  await time.pass(1);
  expect(calls.count("release")).toBe(1);
  expect(keeper.snapshot().status).toBe("done");
});

test.each(["stopping", "releasing", "backing off"])("a stop while %s rules out a restart", async (moment) => {
  const { time, calls, keeper, crash } = await start({ obeys: false, hold: ["release"] });
  const stopIf = (now) => now === moment && keeper.send({ type: "stop" });
  await stopIf("stopping");
  await crash();
  await stopIf("releasing");
  await calls.finish("release");
  await stopIf("backing off");
  await time.pass(10_000);
  expect(calls.count("start")).toBe(1);
  expect(keeper.snapshot().status).toBe("done");
});
