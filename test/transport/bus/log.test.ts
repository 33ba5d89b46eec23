import { beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { MIB } from "../../../model/limits.ts";
import { encode, MAX_PAYLOAD_BYTES } from "../../../transport/bus/codec.ts";
import { purgeLog } from "../../../transport/bus/log.ts";
import { provision } from "../../../transport/bus/provision.ts";
import { STREAMS, subjects } from "../../../transport/bus/subjects.ts";
import { randomId } from "../../../transport/system/random.ts";
import { note, readLog, textOf, writerOf } from "../../support/server-data.ts";
import { connectThroughProxy } from "../../support/server-proxy.ts";
import { range, STORE_BYTES, useServer } from "../../support/server.ts";

const server = useServer();
const { bus } = server;
const FENCED = { failure: { detailCode: "OWNER_FENCED" } };

let id;
beforeEach(() => void (id = randomId()));

const texts = async (after?) => (await readLog(bus, id, after)).map(textOf);

test("a reader gets the records as the writer returned them, and no other session's", async () => {
  const [writer, other] = [writerOf(bus, id), writerOf(bus, randomId())];
  const written = [];
  for (const index of range(6)) {
    written.push(await writer.append(note(index)));
    await other.append(note("other"));
  }
  expect(await readLog(bus, id)).toEqual(written);
  expect(await readLog(bus, id, written[3].seq)).toEqual(written.slice(4));
});

describe("the fence", () => {
  test("lets one of several racing writers through, every time", async () => {
    const clients = range(4).map(() => server.connect());
    const winners = [];
    for (const round of range(20)) {
      const after = winners.at(-1)?.seq ?? 0;
      const results = await Promise.allSettled(
        clients.map((client, index) => writerOf(client, id, { after }).append(note(`${round}.${index}`))),
      );
      expect(results.flatMap(({ reason }) => reason ?? [])).toMatchObject([FENCED, FENCED, FENCED]);
      winners.push(results.find(({ value }) => value).value);
    }
    expect(await readLog(bus, id)).toEqual(winners);
  });

  test("shuts a stale writer out for good", async () => {
    const stale = writerOf(bus, id);
    const { seq } = await stale.append(note("first"));
    await writerOf(bus, id, { after: seq }).append(note("successor"));
    await expect(stale.append(note("late"))).rejects.toMatchObject(FENCED);
    await expect(stale.append(note("later"))).rejects.toMatchObject(FENCED);
    expect(await texts()).toEqual(["first", "successor"]);
  });

  test("holds after a purge that keeps the last record", async () => {
    const writer = writerOf(bus, id);
    for (const text of ["old", "last"]) await writer.append(note(text));
    await purgeLog(bus, id, 1);
    await expect(writerOf(bus, id).append(note("stale"))).rejects.toMatchObject(FENCED);
    expect(await texts()).toEqual(["last"]);
  });

  test("is not tried by a writer that has been disposed of", async () => {
    const writer = writerOf(bus, id, { signal: AbortSignal.abort(new Error("disposed")) });
    await expect(writer.append(note("late"))).rejects.toThrow("disposed");
    expect(await texts()).toEqual([]);
  });
});

describe("a write is stored once", () => {
  test.each(["loseReplyTo", "loseRequest"])("when the connection fails by %s", async (fault) => {
    const proxy = await connectThroughProxy(server);
    const writer = writerOf(proxy.bus, id);
    const written = [];
    for (const index of range(3)) {
      proxy[fault](subjects.log(id));
      written.push(await writer.append(note(index)));
    }
    expect(proxy.cuts()).toBe(3);
    expect(await readLog(bus, id)).toEqual(written);
  });

  test("when the acknowledgement of one of its pieces is lost", async () => {
    const proxy = await connectThroughProxy(server);
    proxy.loseReplyTo(subjects.log(id), { skip: 1 });
    const written = await writerOf(proxy.bus, id).append(note("large", 2 * MIB));
    expect(proxy.cuts()).toBe(1);
    expect(await readLog(bus, id)).toEqual([written]);
  });

  test.each(["SIGKILL", "SIGTERM"])("when the server gets %s in the middle of writing", async (signal) => {
    const writer = writerOf(bus, id);
    const written = [];
    let writing = true;
    const done = (async () => {
      while (writing) written.push(textOf(await writer.append(note(written.length, 1000))));
    })();
    for (const _ of range(4)) {
      const before = written.length;
      await Promise.race([done, expect.poll(() => written.length).toBeGreaterThan(before + 3)]);
      await server.restart(signal);
    }
    writing = false;
    await done;
    expect(await texts()).toEqual(written);
  });
});

describe("a large record", () => {
  test("comes back whole at each size around the limit of a message", async () => {
    const writer = writerOf(bus, id);
    const overhead = (await writer.append(note("x", 70_000))).bytes - 70_000;
    const sizes = [-1, 0, 1, MAX_PAYLOAD_BYTES, MAX_PAYLOAD_BYTES + 1].map((excess) => MAX_PAYLOAD_BYTES + excess);
    const written = [];
    for (const size of sizes) written.push(await writer.append(note("x", size - overhead)));
    expect(written.map(({ seq, firstSeq }) => seq - firstSeq + 1)).toEqual([1, 1, 2, 2, 3]);
    expect(await readLog(bus, id, written[0].firstSeq - 1)).toEqual(written);
  });

  test.each([0, 2 * MIB])("that was abandoned is passed over, before a record of %i bytes", async (padding) => {
    const piece = encode({ write: "dead.1", part: 0, parts: 3, bytes: Buffer.from("a fragment") });
    const { seq } = await bus.retry(({ js }) => js.publish(subjects.log(id), piece));
    expect(await texts()).toEqual([]);
    const written = await writerOf(bus, id, { after: seq }).append(note("next", padding));
    expect(await readLog(bus, id)).toEqual([written]);
  });
});

describe("a full log", () => {
  async function fill() {
    await bus.retry(async ({ manager }) => {
      const { state } = await manager.streams.info(STREAMS.log);
      await manager.streams.update(STREAMS.log, { max_bytes: state.bytes + 1000 });
    });
    onTestFinished(() => provision(bus, { storeBytes: STORE_BYTES }));
  }

  test("makes the writer wait for room, and evicts nothing", async () => {
    const onStoreFull = vi.fn();
    const writer = writerOf(bus, id, { onStoreFull });
    await writer.append(note("before", 5000));
    await fill();
    const waiting = writer.append(note("after", 2000));
    await Promise.race([waiting, expect.poll(() => onStoreFull).toHaveBeenCalled()]);
    expect(await texts()).toEqual(["before"]);
    await provision(bus, { storeBytes: STORE_BYTES });
    await waiting;
    expect(await texts()).toEqual(["before", "after"]);
  });

  test("does not hold a writer that is disposed of", async () => {
    await fill();
    const disposal = new AbortController();
    const writer = writerOf(bus, id, { signal: disposal.signal, onStoreFull: () => disposal.abort() });
    await expect(writer.append(note("never", 2000))).rejects.toMatchObject({ name: "AbortError" });
  });
});
