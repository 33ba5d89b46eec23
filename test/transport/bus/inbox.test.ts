import { beforeEach, describe, expect, inject, test } from "vitest";
import { MIB } from "../../../model/limits.ts";
import { compareVersions } from "../../../model/version.ts";
import { busySessions, Inbox } from "../../../transport/bus/inbox.ts";
import { subjects } from "../../../transport/bus/subjects.ts";
import { randomId } from "../../../transport/system/random.ts";
import { promptOf, SEAL_KEY } from "../../support/server-data.ts";
import { connectThroughProxy } from "../../support/server-proxy.ts";
import { collect, range, useServer } from "../../support/server.ts";

const server = useServer();
const { bus } = server;

let session;
let inbox;
beforeEach(() => {
  session = { home: randomId(), id: randomId() };
  inbox = new Inbox(bus, session, SEAL_KEY);
});

const send = (requestId, command = promptOf("hi"), { to = inbox, lastSeq } = {}) =>
  to.publish(to.pack(requestId, command), lastSeq);
const entries = async () => (await collect(inbox.read())).flat();
const ids = async () => (await entries()).map(({ requestId }) => requestId);

test("entries keep their order, also after a kill, and go when they are removed", async () => {
  const sent = range(120).map(String);
  for (const requestId of sent) await send(requestId);
  await server.restart();
  await inbox.remove((await inbox.next()).seq);
  expect(await ids()).toEqual(sent.slice(1));
  expect(await inbox.size()).toBe(119);
});

// 2.9 brings the entry back, and leaves it to the owner to drop as a repeat.
test.skipIf(compareVersions(inject("natsServer").version, "2.10") < 0)("a removal survives a kill", async () => {
  for (const requestId of ["a", "b"]) await send(requestId);
  await inbox.remove((await inbox.next()).seq);
  await server.restart();
  expect(await ids()).toEqual(["b"]);
});

test("removing an entry twice is harmless, wherever it was", async () => {
  for (const requestId of ["a", "b", "c"]) await send(requestId);
  const [a, b, c] = await entries();
  for (const { seq } of [b, b, a, a, c, c]) await inbox.remove(seq);
  expect([await inbox.size(), await inbox.lastSeq(), await inbox.next()]).toEqual([0, 0, undefined]);
});

test("a home's sizes cover its sessions that have entries, and no other home's", async () => {
  await send("a");
  await send("b", { kind: "close" });
  await send("c", promptOf("hi"), { to: new Inbox(bus, { ...session, home: randomId() }, SEAL_KEY) });
  expect([await busySessions(bus, session.home), await inbox.size()]).toEqual([new Set([session.id]), 2]);
});

test("a stored entry sends a hint that does not carry it", async () => {
  const hints = [];
  const subject = subjects.wake(session.home, session.id);
  const stop = bus.subscribe({ subject, onMessage: ({ data }) => hints.push(data.length) });
  await send("a");
  await expect.poll(() => hints).toEqual([0]);
  stop();
});

test("work is stored with its caller sealed, and opens only with the host's key", async () => {
  const work = promptOf("hi", { timeoutMs: 5 });
  expect(inbox.pack("a", work).whole.includes(work.caller.env.API_KEY)).toBe(false);
  await send("a", work);
  const entry = await inbox.next();
  expect(entry).toMatchObject({ kind: "prompt", timeoutMs: 5 });
  expect(await inbox.openWork(entry)).toEqual(work);
  await expect(new Inbox(bus, session, randomId(32)).openWork(entry)).rejects.toMatchObject({
    failure: { detailCode: "SEAL_BROKEN" },
  });
});

describe("a conditional publish", () => {
  test("succeeds for one of several racers, on an empty inbox and on one in use", async () => {
    for (const round of range(3)) {
      const lastSeq = await inbox.lastSeq();
      const stored = await Promise.all(range(5).map((racer) => send(`${round}.${racer}`, undefined, { lastSeq })));
      expect(stored.filter(Boolean)).toHaveLength(1);
    }
    expect(await inbox.size()).toBe(3);
  });

  test("succeeds on an inbox whose last entry was removed", async () => {
    for (const requestId of ["a", "b"]) await send(requestId);
    for (const requestId of ["c", "d"]) {
      await inbox.remove(await inbox.lastSeq());
      expect(await send(requestId, undefined, { lastSeq: await inbox.lastSeq() })).toBe(true);
    }
    for (const { seq } of await entries()) await inbox.remove(seq);
    expect(await send("e", undefined, { lastSeq: await inbox.lastSeq() })).toBe(true);
  });

  test("is not reported as refused when only its acknowledgement was lost", async () => {
    const proxy = await connectThroughProxy(server);
    proxy.loseReplyTo(subjects.inbox(session.home, session.id));
    expect(await send("a", undefined, { to: new Inbox(proxy.bus, session, SEAL_KEY), lastSeq: 0 })).toBe(true);
    expect(proxy.cuts()).toBe(1);
    expect(new Set(await ids())).toEqual(new Set(["a"]));
  });
});

describe("a large prompt", () => {
  const large = promptOf("é".repeat(1.5 * MIB));
  const MISSING = { failure: { detailCode: "BODY_MISSING" } };

  test("waits in the object store until its body is removed", async () => {
    await send("large", large);
    const entry = await inbox.next();
    expect(entry.command).toBeUndefined();
    expect(await inbox.openWork(entry)).toEqual(large);
    await inbox.removeBody("large");
    await inbox.removeBody("large");
    await expect(inbox.openWork(entry)).rejects.toMatchObject(MISSING);
  });

  test("that is refused leaves no body", async () => {
    await send("a");
    expect(await send("refused", large, { lastSeq: 0 })).toBe(false);
    await expect(inbox.openWork({ requestId: "refused" })).rejects.toMatchObject(MISSING);
  });

  test("survives a connection that is cut during its upload, and during its download", async () => {
    const proxy = await connectThroughProxy(server);
    const remote = new Inbox(proxy.bus, session, SEAL_KEY);
    proxy.loseReplyTo("$O.BODIES.C.", { skip: 1 });
    await send("cut", large, { to: remote });
    proxy.loseReplyTo("CONSUMER.CREATE", { afterBytes: MIB });
    expect(await remote.openWork(await inbox.next())).toEqual(large);
    expect(proxy.cuts()).toBe(2);
  });
});
