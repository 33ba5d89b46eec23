import { beforeEach, expect, onTestFinished, test } from "vitest";
import { MIB } from "../../../model/limits.ts";
import { LogFollower } from "../../../transport/bus/follow.ts";
import { randomId } from "../../../transport/system/random.ts";
import { note, textOf, writerOf } from "../../support/server-data.ts";
import { collect, range, useServer } from "../../support/server.ts";

const server = useServer();

let id;
let writer;
beforeEach(() => {
  id = randomId();
  writer = writerOf(server.bus, id);
});

async function follow(after = 0, options = {}) {
  const bus = server.connect();
  const follower = new LogFollower(bus, id, after, options);
  onTestFinished(() => follower.close());
  await bus.retry(({ nats }) => nats.flush());
  return { bus, follower };
}

async function readToMark(follower) {
  const texts = [];
  for await (const record of follower) {
    if (textOf(record) === "end") break;
    texts.push(textOf(record));
  }
  return texts;
}

async function write(count, { padding = 0, before = async () => {} } = {}) {
  for (const index of range(count)) {
    await before(index);
    await writer.append(note(index, padding));
  }
  await writer.append(note("end"));
  return range(count).map(String);
}

test("followers that join while the log grows each get all of it once", async () => {
  const reads = [];
  const join = async () => readToMark((await follow()).follower);
  const written = await write(60, { before: async (index) => index % 15 === 0 && reads.push(join()) });
  expect(await Promise.all(reads)).toEqual([written, written, written, written]);
});

test("a live follower gets only what follows its starting point", async () => {
  const { seq } = await writer.append(note("earlier"));
  const { follower } = await follow(seq, { live: true });
  const [read, written] = await Promise.all([readToMark(follower), write(5, { padding: MIB })]);
  expect(read).toEqual(written);
});

test("a live follower fills the gap between its starting point and its subscription", async () => {
  await writer.append(note("missed"));
  const { follower } = await follow(0, { live: true });
  const written = await write(2);
  expect(await readToMark(follower)).toEqual(["missed", ...written]);
});

test("restarts of the server leave no gap and no repeat", async () => {
  const { follower } = await follow(0, { live: true });
  const before = async (index) => index % 10 === 5 && server.restart();
  const [read, written] = await Promise.all([readToMark(follower), write(40, { before })]);
  expect(read).toEqual(written);
});

test("a follower's own lost connections leave no gap and no repeat", async () => {
  const { bus, follower } = await follow(0, { live: true });
  const before = async (index) => index % 7 === 3 && bus.disconnect();
  const [read, written] = await Promise.all([readToMark(follower), write(40, { before })]);
  expect(read).toEqual(written);
});

test("a reader that falls far behind gets everything, and does not hold up the writer", async () => {
  const { follower } = await follow(0, { live: true });
  const written = await write(10, { padding: 2 * MIB });
  expect(await readToMark(follower)).toEqual(written);
});

test("a follower reports a quiet spell, and closing it ends its iteration", async () => {
  await writer.append(note("only"));
  const { follower } = await follow(0, { onQuiet: async () => follower.close() });
  expect((await collect(follower)).map(textOf)).toEqual(["only"]);
});
