import { beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { Journal } from "../../../actors/journal.ts";
import { BusBackend } from "../../../actors/supervisor/bus-backend.ts";
import { MIB } from "../../../model/limits.ts";
import { completed } from "../../../model/outcome.ts";
import { initialState } from "../../../model/session.ts";
import { Inbox } from "../../../transport/bus/inbox.ts";
import { SessionIndex } from "../../../transport/bus/session-index.ts";
import { randomId } from "../../../transport/system/random.ts";
import { promptOf, SEAL_KEY, writerOf } from "../../support/server-data.ts";
import { range, useServer } from "../../support/server.ts";

const server = useServer();
const { bus } = server;
const index = new SessionIndex(bus);

let session;
let inbox;
const packed = new Map();
beforeEach(async () => {
  session = { home: "home", id: randomId() };
  packed.clear();
  inbox = new Inbox(bus, session, SEAL_KEY);
  await index.saveSummary(initialState({ ...session, agent: "agent", cwd: "/", createdAt: 0 }));
});

/** A repeat is the same bytes, as it is from a client. */
function send(requestId, command = promptOf(requestId)) {
  if (!packed.has(requestId)) packed.set(requestId, inbox.pack(requestId, command));
  return inbox.publish(packed.get(requestId));
}
const started = (requestId) => ({ type: "turn.started", requestId });
const ended = (requestId) => ({ type: "turn.ended", requestId, outcome: completed() });

async function own() {
  const backend = new BusBackend({
    site: { bus, owner: { boot: "boot" }, now: Date.now },
    session,
    sealKey: SEAL_KEY,
    onStoreFull() {},
  });
  onTestFinished(() => backend.dispose());
  const journal = new Journal({
    state: await backend.open(),
    write: (events) => backend.write(events),
    onCommit: (...args) => backend.onCommit(...args),
  });
  let reading;
  const nextDelivery = () => new Promise((resolve, reject) => (reading = { resolve, reject }));
  const first = nextDelivery();
  backend.listen(
    (entries) => reading.resolve(entries.map(({ requestId }) => requestId)),
    (error) => reading.reject(error),
  );
  return {
    backend,
    journal,
    first: await first,
    read(upTo?) {
      const next = nextDelivery();
      backend.wake(upTo);
      return next;
    },
  };
}

test("the first delivery is made even when nothing waits", async () => {
  expect((await own()).first).toEqual([]);
});

test("everything that waits is delivered at once and in order, and each request loads its own work", async () => {
  const ids = range(30).map((number) => `r${number}`);
  for (const requestId of ids) await send(requestId);
  const { backend, first, read } = await own();
  expect(first).toEqual(ids);
  for (const requestId of ids) expect(await backend.load({ requestId })).toEqual({ ...promptOf(requestId), requestId });
  await send("later");
  expect(await read()).toEqual(["later"]);
});

test("a wake delivers everything up to the entry that it names, whichever earlier wakes were lost", async () => {
  const { backend, read } = await own();
  await send("unannounced");
  const earlier = await inbox.lastSeq();
  await send("announced");
  expect(await read(await inbox.lastSeq())).toEqual(["unannounced", "announced"]);
  await send("later");
  backend.wake(earlier);
  expect(await read(await inbox.lastSeq())).toEqual(["later"]);
});

describe.each([
  ["small", "hi"],
  ["large", "x".repeat(MIB)],
])("a repeat of a %s prompt is dropped", (_, text) => {
  const work = promptOf(text);

  test("while the first copy waits, which can still be loaded", async () => {
    for (const requestId of ["a", "a", "b"]) await send(requestId, work);
    const { backend, first, read } = await own();
    await send("b", work);
    expect([first, await read()]).toEqual([["a", "b"], []]);
    expect(await inbox.size()).toBe(2);
    for (const requestId of first) expect(await backend.load({ requestId })).toEqual({ ...work, requestId });
  });

  test("after its turn has ended", async () => {
    await send("a", work);
    const { backend, journal, read } = await own();
    await journal.commit(started("a"), ended("a"));
    await backend.remove("a");
    await send("a", work);
    expect(await read()).toEqual([]);
    expect(await inbox.size()).toBe(0);
  });

  test("when the last owner stored its end and did nothing more", async () => {
    for (const requestId of ["a", "b"]) await send(requestId, work);
    await writerOf(bus, session.id).append([started("a"), ended("a")]);
    expect((await own()).first).toEqual(["b"]);
    expect(await inbox.size()).toBe(1);
  });
});

test("a prompt that has ended is not delivered again after the server is killed", async () => {
  for (const requestId of ["a", "b"]) await send(requestId);
  const { backend, journal } = await own();
  await journal.commit(started("a"), ended("a"));
  await backend.remove("a");
  await server.restart();
  expect((await own()).first).toEqual(["b"]);
});

test("a turn is indexed where it began, and one that never started where it ended", async () => {
  const { backend, journal } = await own();
  await journal.commit(started("a"));
  const start = journal.state.seq;
  await journal.commit(ended("queued"), ended("a"));
  await backend.flush();
  expect([await index.turn(session.id, "a"), await index.turn(session.id, "queued")]).toEqual([
    start,
    journal.state.seq,
  ]);
  expect(await index.summary(session.id)).toEqual(journal.state);
});

test("a new owner carries on from the end of the log, and fences the old one", async () => {
  const old = await own();
  await old.journal.commit(started("a"));
  const successor = await own();
  expect(successor.journal.state).toEqual(old.journal.state);
  await successor.journal.commit({ type: "owner.claimed", owner: {} });
  await expect(old.journal.commit(ended("a"))).rejects.toMatchObject({ failure: { detailCode: "OWNER_FENCED" } });
});

test("a queued request that has left the inbox fails to load, and does not load the next in its place", async () => {
  for (const requestId of ["a", "b", "c"]) await send(requestId);
  const seq = await inbox.lastSeq();
  await send("d");
  const { backend } = await own();
  await inbox.remove(seq);
  await expect(backend.load({ requestId: "c" })).rejects.toMatchObject({ failure: { detailCode: "ENTRY_MISSING" } });
});
