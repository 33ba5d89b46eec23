import fc from "fast-check";
import { expect, test } from "vitest";
import { keeperOf } from "../../machines/keeper.ts";
import { queueOwnerMachine } from "../../machines/queue-owner.ts";
import { CANCELLED, failed } from "../../model/outcome.ts";
import { FakeSession, reply } from "../support/ports-session.ts";
import { Time } from "../support/ports.ts";

const FALLIBLE = ["load", "spawn", "initialize", "create", "reload", "configure"];
const OTHER_EFFECTS = ["claim", "read", "commit", "prompt", "end", "close", "release", "closeInput", "SIGTERM"];
const REPLIES = [
  reply({ settleMs: 100 }),
  reply({ outcome: CANCELLED, taintsAgent: true }),
  reply({ outcome: failed({ code: "RUNTIME", message: "overloaded" }), retryable: true }),
];

const weighted = (weight, type, fields = {}) => ({
  weight,
  arbitrary: fc.record({ type: fc.constant(type), ...fields }),
});

const step = fc.oneof(
  weighted(10, "submit", {
    kind: fc.constantFrom("prompt", "prompt", "prompt", "configure"),
    timeoutMs: fc.constantFrom(undefined, undefined, 100, 3000),
    ttlMs: fc.constantFrom(0, 100, 300_000),
    steer: fc.constantFrom(false, false, true),
    difference: fc.constantFrom("none", "none", "environment"),
  }),
  weighted(24, "finish", { pick: fc.nat(9) }),
  weighted(2, "fail"),
  weighted(3, "reply", { reply: fc.constantFrom(...REPLIES) }),
  weighted(4, "cancel", { pick: fc.nat(2) }),
  weighted(6, "wait", { ms: fc.constantFrom(50, 100, 600, 2500, 70_000) }),
  weighted(3, "agentDies"),
  weighted(1, "activity"),
  weighted(1, "control", { kind: fc.constantFrom("retire", "retire", "close") }),
  weighted(1, "yield"),
  weighted(1, "stop"),
  weighted(1, "break"),
);

/** Plays the steps against one session. As under the root, an owner that has ended is replaced while work waits. */
async function play(slow, steps) {
  const [time, fake, requests, cancels] = [new Time(), new FakeSession(), [], new Map()];
  const { calls } = fake;
  calls.hold(...slow);
  const policy = { backoffMs: Array(100).fill(50), stableMs: 30_000, shutdownMs: 9000 };
  const crashes = [];
  const input = { policy, newLife: () => fake.newOwnerLife(), onCrash: ({ message }) => crashes.push(message) };
  let keeper = await time.start(keeperOf(queueOwnerMachine), input);
  const revive = async () => {
    if (keeper.snapshot().status === "done" && fake.inbox.length > 0) {
      keeper = await time.start(keeperOf(queueOwnerMachine), input);
    }
  };
  const send = (event) => keeper.snapshot().status === "active" && keeper.send(event);
  const submit = (command) => {
    requests.push(String(requests.length));
    return fake.submit(requests.at(-1), command);
  };
  const awaited = (names) => calls.pending.find(({ name }) => names.includes(name))?.name;
  const moves = {
    submit,
    control: submit,
    cancel({ pick }) {
      const target = fake.waiting[pick] ?? "0";
      cancels.set(String(requests.length), target);
      return submit({ kind: "cancel", target });
    },
    finish: ({ pick }) => calls.pending.length > 0 && calls.finish(calls.pending[pick % calls.pending.length].name),
    fail: () => awaited(FALLIBLE) && calls.fail(awaited(FALLIBLE)),
    reply: (move) => awaited(["prompt"]) && calls.finish("prompt", move.reply),
    wait: ({ ms }) => time.pass(ms),
    agentDies: () => fake.agent?.exit(),
    activity: () => fake.signals.emit({ type: "activity" }),
    yield: () => send({ type: "tell", event: { type: "yield" } }),
    stop: () => send({ type: "stop" }),
    break: () => fake.break(),
  };
  const promptsAtConfirmation = new Map();
  for (const { type, ...details } of steps) {
    await moves[type](details);
    await revive();
    for (const [id, target] of cancels) {
      if (fake.endsOf(id)[0]?.value && !promptsAtConfirmation.has(target)) {
        promptsAtConfirmation.set(target, fake.prompts.length);
      }
    }
  }
  await calls.letGo();
  for (let round = 0; round < 5; round++) {
    await time.pass(10_000);
    await revive();
  }
  await send({ type: "stop" });
  return { fake, requests, crashes, promptsAtConfirmation, status: keeper.snapshot().status };
}

test("in any order of events each request ends once, prompts run in order and at most once, and nothing hangs", () =>
  fc.assert(
    fc.asyncProperty(
      fc.subarray([...FALLIBLE, ...OTHER_EFFECTS]),
      fc.array(step, { maxLength: 60, size: "max" }),
      async (slow, steps) => {
        const { fake, requests, crashes, promptsAtConfirmation, status } = await play(slow, steps);
        expect(requests.filter((id) => fake.endsOf(id).length !== 1)).toEqual([]);
        expect(fake.prompted).toEqual(requests.filter((id) => fake.prompted.includes(id)));
        expect(fake.prompts.filter(({ committed }) => !committed)).toEqual([]);
        const sentAfterCancel = [...promptsAtConfirmation].filter(([id, count]) => fake.prompted.includes(id, count));
        expect(sentAfterCancel).toEqual([]);
        expect(fake.agents.filter(({ released, startedBeside }) => !released || startedBeside > 0)).toEqual([]);
        expect(crashes.filter((message) => message !== "the log is broken")).toEqual([]);
        expect(status).toBe("done");
      },
    ),
    { seed: 1, numRuns: 400 },
  ));
