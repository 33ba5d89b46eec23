import { expect, test } from "vitest";
import { queueOwnerMachine } from "../../machines/queue-owner.ts";
import { CANCELLED, INTERRUPTED } from "../../model/outcome.ts";
import { ANSWERED, FakeSession } from "../support/ports-session.ts";
import { Time } from "../support/ports.ts";

const STEER = { steer: true };

/** The turn "a" is held at those steps. */
async function start(...held) {
  const fake = new FakeSession();
  fake.calls.hold(...held);
  fake.store("a");
  await new Time().start(queueOwnerMachine, fake.newOwnerLife().input);
  const offered = () => fake.calls.made.filter(({ name }) => name === "steer").flatMap(({ args }) => args);
  return { fake, calls: fake.calls, offered };
}

test("a prompt that the running turn takes ends with it, ahead of the queue, and is not run by itself", async () => {
  const { fake, calls, offered } = await start("prompt");
  await fake.submit("queued");
  await fake.submit("steer", STEER);
  expect(offered()).toEqual(["steer"]);
  await calls.finish("prompt");
  expect([fake.endsOf("steer"), fake.endsOf("queued")]).toEqual([[ANSWERED], []]);
  await calls.letGo();
  expect([fake.prompted, fake.waiting]).toEqual([["a", "queued"], []]);
});

test("one that is not taken keeps its place in the queue, and is offered to no later turn", async () => {
  const { fake, calls, offered } = await start("prompt");
  fake.takesSteering = false;
  for (const [id, command] of [["before"], ["steer", STEER], ["after"]]) await fake.submit(id, command);
  await calls.letGo();
  expect([fake.prompted, offered()]).toEqual([["a", "before", "steer", "after"], ["steer"]]);
});

test.each(["spawn", "commit"])("it is offered only once the turn's own prompt is out, not during %s", async (step) => {
  const { fake, calls, offered } = await start(step, "prompt");
  await fake.submit("steer", STEER);
  expect(offered()).toEqual([]);
  await calls.finish(step);
  expect(offered()).toEqual(["steer"]);
});

test("with no turn running it is an ordinary prompt", async () => {
  const { fake, offered } = await start();
  await fake.submit("steer", STEER);
  expect([fake.prompted, offered()]).toEqual([["a", "steer"], []]);
});

test("one that is cancelled before it could be offered never reaches the agent", async () => {
  const { fake, calls, offered } = await start("spawn");
  await fake.submit("steer", STEER);
  await fake.submit("cancel", { kind: "cancel", target: "steer" });
  await calls.letGo();
  expect([fake.prompted, offered(), fake.endsOf("steer")]).toEqual([["a"], [], [CANCELLED]]);
});

test("a successor ends one that had joined a turn that was cut off, and does not run it", async () => {
  const { fake } = await start("prompt");
  await fake.submit("steer", STEER);
  await fake.break();
  await new Time().start(queueOwnerMachine, fake.newOwnerLife().input);
  expect([fake.prompted, fake.endsOf("steer"), fake.waiting]).toEqual([["a"], [INTERRUPTED], []]);
});

test("a cancel that comes while the end of its turn is being stored does not end it again", async () => {
  const { fake, calls } = await start("prompt", "end");
  await fake.submit("steer", STEER);
  await calls.finish("prompt");
  await fake.submit("cancel", { kind: "cancel", target: "steer" });
  await calls.letGo();
  expect(fake.endsOf("steer")).toEqual([ANSWERED]);
});
