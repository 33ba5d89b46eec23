import { beforeEach, expect, test } from "vitest";
import { MIB } from "../../../model/limits.ts";
import { scan } from "../../../transport/bus/scan.ts";
import { SessionIndex } from "../../../transport/bus/session-index.ts";
import { STREAMS, subjects } from "../../../transport/bus/subjects.ts";
import { randomId } from "../../../transport/system/random.ts";
import { connectThroughProxy } from "../../support/server-proxy.ts";
import { collect, range, useServer } from "../../support/server.ts";

const server = useServer();
const { bus } = server;

let subject;
beforeEach(() => void (subject = subjects.log(randomId())));

async function store(count, bytes = 10) {
  const acks = await bus.retry(({ js }) =>
    Promise.all(range(count).map(() => js.publish(subject, Buffer.alloc(bytes)))),
  );
  return acks.map(({ seq }) => seq);
}

const seqsOf = (pages) => pages.flat().map(({ seq }) => seq);

test.each([0, 1, 3, 4, 700])("a scan of %i messages gives each once, in order", async (count) => {
  const stored = await store(count);
  expect(seqsOf(await collect(scan(bus, STREAMS.log, subject)))).toEqual(stored);
});

test("large messages come in bounded pages, and no consumer is left behind", async () => {
  const stored = await store(26, 800 * 1024);
  const pages = await collect(scan(bus, STREAMS.log, subject));
  expect(seqsOf(pages)).toEqual(stored);
  expect(Math.max(...pages.map((page) => page.length * 800 * 1024))).toBeLessThanOrEqual(8 * MIB);
  expect((await bus.retry(({ manager }) => manager.streams.info(STREAMS.log))).state.consumer_count).toBe(0);
});

test("deleted messages are passed over", async () => {
  const stored = await store(12);
  const deleted = [0, 5, 6, 11].map((index) => stored[index]);
  for (const seq of deleted) await bus.retry(({ manager }) => manager.streams.deleteMessage(STREAMS.log, seq, false));
  expect(seqsOf(await collect(scan(bus, STREAMS.log, subject)))).toEqual(
    stored.filter((seq) => !deleted.includes(seq)),
  );
});

test("a scan carries on when the server restarts between pages", async () => {
  const stored = await store(10);
  const pages = [];
  for await (const page of scan(bus, STREAMS.log, subject)) if (pages.push(page) === 3) await server.restart();
  expect(seqsOf(pages)).toEqual(stored);
});

test("a scan carries on when the connection is cut in the middle of a page", async () => {
  const stored = await store(30, 50_000);
  const proxy = await connectThroughProxy(server);
  proxy.loseReplyTo("CONSUMER.MSG.NEXT", { afterBytes: 400_000 });
  expect(seqsOf(await collect(scan(proxy.bus, STREAMS.log, subject)))).toEqual(stored);
  expect(proxy.cuts()).toBe(1);
});

test("a session whose summary is saved during a listing is listed once", async () => {
  const index = new SessionIndex(bus);
  const ids = range(2).map(() => randomId());
  const save = (id) => index.saveSummary({ spec: { id, home: "local" } });
  for (const id of ids) await save(id);
  const listed = [];
  for await (const page of index.summaries()) {
    if (listed.length === 0) await save(ids[0]);
    listed.push(...page.map(({ spec }) => spec.id));
  }
  expect(listed).toEqual(ids);
});
