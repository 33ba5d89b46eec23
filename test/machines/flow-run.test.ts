import fc from "fast-check";
import { expect, test } from "vitest";
import { flowRunMachine } from "../../machines/flow-run.ts";
import { Calls, source, Time } from "../support/ports.ts";

const EFFECTS = ["claim", "next", "begin", "walk", "refuse", "end", "release"];
const COMPLETED = { status: "completed" };
const CANCELLED = { status: "cancelled", error: { detailCode: "FLOW_CANCELLED" } };

/** A walk that is not held completes. One that is held ends with what the test gives it. */
async function start(inbox, ...hold) {
  const [calls, news, orders] = [new Calls(), source(), [...inbox]];
  calls.hold(...hold);
  const port = {
    ...Object.fromEntries(EFFECTS.map((name) => [name, calls.effect(name)])),
    next: calls.effect("next", () => orders.shift()),
    walk: calls.effect("walk", () => (hold.includes("walk") ? undefined : COMPLETED)),
    listen: news.listen,
    wake: () => calls.note("wake"),
    tell: ({ type }) => calls.note("tell", type),
  };
  const { snapshot, send } = await new Time().start(flowRunMachine, { port });
  return {
    calls,
    news,
    snapshot,
    tell: (type) => (type === "cancel" ? news.emit({ type }) : send({ type })),
    given: (name) => calls.made.filter((call) => call.name === name).map(({ args }) => args[0]),
    story: () => calls.names(...EFFECTS).join(" "),
  };
}

test("a run claims its log, walks each leg in turn, and leaves when its inbox is empty", async () => {
  const { story, given, snapshot } = await start(["walk", "walk"]);
  expect(story()).toBe("claim next begin walk end next begin walk end next release");
  expect([given("end"), snapshot().output]).toEqual([[COMPLETED, COMPLETED], {}]);
});

test("a run that stands still is cancelled without loading its flow", async () => {
  const { story, given } = await start(["cancel"]);
  expect([story(), given("end")]).toMatchObject(["claim next end next release", [CANCELLED]]);
});

test("a flow that cannot be loaded is refused with the reason, and the next leg still runs", async () => {
  const { calls, story, given } = await start(["walk", "walk"], "begin");
  await calls.fail("begin", new Error("no default export"));
  await calls.finish("begin");
  expect(story()).toBe("claim next begin refuse next begin walk end next release");
  expect(given("refuse")).toMatchObject([{ message: "no default export" }]);
});

test("a cancel reaches the steps at once, and the run ends only when they have stopped", async () => {
  const { calls, tell, given } = await start(["walk"], "walk");
  await tell("cancel");
  expect([given("tell"), given("end")]).toEqual([["cancel"], []]);
  await calls.finish("walk");
  expect(given("end")).toMatchObject([CANCELLED]);
});

test.each(["cancel", "stop", "drain"])("a leg that completes just after %s is stored as completed", async (type) => {
  const { calls, tell, given } = await start(["walk"], "walk");
  await tell(type);
  await calls.finish("walk", COMPLETED);
  expect(given("end")).toEqual([COMPLETED]);
});

test("a cancel does not carry over to the next leg", async () => {
  const { calls, tell, story } = await start(["walk", "walk"], "walk");
  await tell("cancel");
  await calls.finish("walk");
  await calls.finish("walk");
  expect(story()).toBe("claim next begin walk end next begin walk release");
});

test.each([
  ["stop", "leave"],
  ["drain", "pause"],
])("%s tells the steps to %s, and stores no end", async (type, told) => {
  const { calls, tell, given, story } = await start(["walk"], "walk");
  await tell(type);
  expect([given("tell"), story()]).toEqual([[told], "claim next begin walk"]);
  await calls.finish("walk");
  expect(story()).toBe("claim next begin walk release");
});

test("a cancel is stored even if the supervisor stops meanwhile", async () => {
  const { calls, tell, given } = await start(["walk"], "walk");
  await tell("stop");
  await tell("cancel");
  await calls.finish("walk");
  expect(given("end")).toMatchObject([CANCELLED]);
});

test.each([
  ["cancel", "claim next begin end next release"],
  ["stop", "claim next begin release"],
  ["drain", "claim next begin release"],
])("a load that %s cuts short is not blamed on the flow", async (type, expected) => {
  const { calls, tell, story } = await start(["walk"], "begin");
  await tell(type);
  await calls.fail("begin");
  expect(story()).toBe(expected);
});

test("a wake is passed to the inbox, and disturbs no step", async () => {
  const { calls, tell } = await start(["walk"], "walk");
  await tell("wake");
  expect(calls.names()).toEqual(["claim", "next", "begin", "walk", "wake"]);
});

test("a broken log is a crash, and nothing more is written to it", async () => {
  const { calls, news, story, snapshot } = await start(["walk"], "walk");
  await news.emit({ type: "broken", error: new Error("fenced") });
  await calls.finish("walk", COMPLETED);
  expect(story()).toBe("claim next begin walk");
  expect(snapshot().output).toMatchObject({ crashed: true, failure: { message: "fenced" } });
});

test.each(["claim", "next", "walk", "end", "release"])("a failed %s is thrown to the keeper", async (name) => {
  const { calls, snapshot } = await start(["walk"], name);
  await calls.fail(name);
  expect([snapshot().status, calls.names().at(-1)]).toEqual(["error", name]);
});

test("in any order of events, effects never overlap, and no leg begins after a stop", async () => {
  const move = fc.oneof(
    { weight: 1, arbitrary: fc.constantFrom("cancel", "stop", "drain", "wake") },
    { weight: 6, arbitrary: fc.constantFrom("succeed", "succeed", "give up") },
  );
  const inbox = fc.array(fc.constantFrom("walk", "walk", "cancel"), { minLength: 1, maxLength: 4 });
  await fc.assert(
    fc.asyncProperty(inbox, fc.array(move, { minLength: 8, maxLength: 25 }), async (inbox, moves) => {
      const { calls, tell, story, snapshot } = await start(inbox, ...EFFECTS);
      let allowed = inbox.length;
      for (const move of moves) {
        const name = calls.pending[0]?.name;
        if (!name) break;
        if (move === "stop" || move === "drain") allowed = Math.min(allowed, calls.count("begin"));
        if (move === "succeed") await calls.finish(name, name === "walk" ? COMPLETED : undefined);
        else if (move === "give up") await (name === "begin" ? calls.fail(name) : calls.finish(name));
        else await tell(move);
        expect(calls.pending).toHaveLength(snapshot().status === "active" ? 1 : 0);
      }
      await calls.letGo();
      expect(story()).toMatch(/^claim( next (end|begin (refuse|end|walk end)))* next( begin( walk)?)? release$/);
      expect(calls.count("begin")).toBeLessThanOrEqual(allowed);
      expect(snapshot().output).toEqual({});
    }),
    { seed: 1 },
  );
});
