import fc from "fast-check";
import { expect, test } from "vitest";
import { Journal } from "../../actors/journal.ts";
import { MIB } from "../../model/limits.ts";
import { initialState } from "../../model/session.ts";
import { MAX_PAYLOAD_BYTES } from "../../transport/bus/codec.ts";
import { Calls, settle } from "../support/ports.ts";

const wire = (requestId, chars = 1) => ({ type: "wire", from: "agent", requestId, lines: ["x".repeat(chars)] });

function open() {
  const [calls, records] = [new Calls(), []];
  calls.hold("write");
  const journal = new Journal({
    state: initialState({ id: "id", createdAt: 0 }),
    write: calls.effect("write", (events) => ({ seq: records.length + 1, firstSeq: 0, at: 7, bytes: 0, events })),
    onCommit: (_, record) => records.push(record),
  });
  const stored = () => records.map(({ events }) => events.map(({ requestId }) => requestId));
  const writing = () => expect.poll(() => calls.pending, { interval: 1 }).toHaveLength(1);
  return { journal, calls, records, stored, writing };
}

test("the events of one step share a write, and so do those that arrive during a write", async () => {
  const { journal, calls, stored, writing } = open();
  for (const id of ["a", "b"]) journal.append(wire(id));
  await writing();
  journal.append(wire("c"));
  await settle();
  await Promise.all([journal.commit(wire("d")), calls.letGo()]);
  expect(stored()).toEqual([
    ["a", "b"],
    ["c", "d"],
  ]);
});

test("however writes are timed, events are stored in order, one write at a time, before their commit resolves", () => {
  const step = fc.constantFrom("tick", "tick", "finish", 1, 1, 300_000, MIB);
  return fc.assert(
    fc.asyncProperty(fc.array(step, { maxLength: 30, size: "max" }), async (steps) => {
      const { journal, calls, records, stored } = open();
      const commits = [];
      for (const move of steps) {
        const id = commits.length;
        if (typeof move === "number")
          commits.push(journal.commit(wire(id, move)).then(() => stored().flat().includes(id)));
        else await (move === "finish" && calls.pending.length > 0 ? calls.finish("write") : settle());
        expect(calls.pending.length).toBeLessThanOrEqual(1);
      }
      await calls.letGo();
      expect(await Promise.all(commits)).not.toContain(false);
      expect(stored().flat()).toEqual([...commits.keys()]);
      for (const { events } of records.filter((record) => record.events.length > 1)) {
        expect(events.reduce((chars, { lines }) => chars + lines.length, 0)).toBeLessThan(MAX_PAYLOAD_BYTES);
      }
    }),
    { seed: 1 },
  );
});

test("the state holds only what is stored", async () => {
  const { journal, calls, writing } = open();
  const committed = journal.commit({ type: "session.closed" });
  await writing();
  expect(journal.state.closedAt).toBeUndefined();
  await Promise.all([committed, calls.letGo()]);
  expect(journal.state.closedAt).toBe(7);
});

test("it is congested while much waits to be stored", async () => {
  const { journal, calls } = open();
  journal.append(wire("a", MIB));
  expect(journal.congested).toBe(false);
  journal.append(wire("b", 4 * MIB));
  expect(journal.congested).toBe(true);
  await Promise.all([journal.commit(), calls.letGo()]);
  expect(journal.congested).toBe(false);
});

test("after a failed write every commit fails, and nothing more is written", async () => {
  const { journal, calls, writing } = open();
  journal.append(wire("a"));
  await writing();
  journal.append(wire("b"));
  await calls.fail("write");
  await expect(journal.broken).rejects.toThrow("write failed");
  await expect(journal.commit(wire("c", MIB))).rejects.toThrow("write failed");
  expect(calls.count("write")).toBe(1);
});
