import { expect, test } from "vitest";
import { webhookMachine } from "../../machines/webhook.ts";
import { Calls, source, Time } from "../support/ports.ts";

async function start(...hold) {
  const [time, calls, news, outbox] = [new Time(), new Calls(), source(), []];
  const endpoint = { isUp: true, retryAfterMs: 0, rounds: [] };
  calls.hold(...hold);
  const port = {
    collect: news.listen,
    due: calls.effect("due", (count) => ({ deliveries: outbox.slice(0, count) })),
    async send({ length }) {
      endpoint.rounds.push([time.now, length]);
      if (endpoint.isUp) outbox.splice(0, length);
      return endpoint;
    },
  };
  await time.start(webhookMachine, { port });
  const store = (count = 1) => (outbox.push(...Array.from({ length: count })), news.emit({ type: "stored" }));
  return { time, calls, outbox, endpoint, store };
}

test("a dead endpoint is probed with one message, ever less often, and gets the rest together once it is back", async () => {
  const { time, outbox, endpoint, store } = await start();
  endpoint.isUp = false;
  await store(20);
  await time.pass(40_000);
  await store();
  endpoint.isUp = true;
  await time.pass(7000);
  const probes = [1000, 3000, 7000, 15_000, 31_000, 47_000].map((at) => [at, 1]);
  expect([endpoint.rounds, outbox]).toEqual([[[0, 16], ...probes, [47_000, 16], [47_000, 4]], []]);
});

test("Retry-After is honoured", async () => {
  const { time, endpoint, store } = await start();
  Object.assign(endpoint, { isUp: false, retryAfterMs: 90_000 });
  await store();
  await time.pass(90_000);
  expect(endpoint.rounds.map(([at]) => at)).toEqual([0, 90_000]);
});

test("a message that is stored during a look is not overlooked, and one that was put off gets its turn", async () => {
  const { time, calls, store } = await start("due");
  await store();
  await calls.finish("due", { deliveries: [] });
  await calls.finish("due", { deliveries: [], waitMs: 5000 });
  await time.pass(4999);
  expect(calls.count("due")).toBe(2);
  await time.pass(1);
  await calls.finish("due", { deliveries: [] });
  await time.pass(1_000_000);
  expect(calls.count("due")).toBe(3);
});
