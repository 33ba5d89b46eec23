import fc from "fast-check";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { Slots } from "../../../actors/supervisor/slots.ts";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

function host(cap) {
  const [slots, granted, retired] = [new Slots(cap), [], []];
  return {
    slots,
    granted,
    retired,
    ask: (key) => slots.request(key, () => granted.push(key)),
    rest: (key, after = "turn") => slots.rest(key, { after, retire: () => retired.push(key) }),
  };
}

test("whatever is asked and given back, the cap holds, no slot lies idle, and the first to come is served first", () => {
  const steps = fc.array(fc.tuple(fc.boolean(), fc.nat(7).map(String)));
  fc.assert(
    fc.property(fc.integer({ min: 1, max: 4 }), steps, (cap, script) => {
      const { slots, granted, ask } = host(cap);
      const line = [];
      for (const [asks, key] of script) {
        vi.advanceTimersByTime(1);
        const before = line.slice(0, cap);
        if (asks === line.includes(key)) continue;
        if (asks) line.push(key);
        else line.splice(line.indexOf(key), 1);
        if (asks) ask(key);
        else slots.release(key);
        expect(granted.splice(0)).toEqual(line.slice(0, cap).filter((holder) => !before.includes(holder)));
        expect(slots.load).toMatchObject({
          agents: Math.min(cap, line.length),
          waiting: Math.max(0, line.length - cap),
        });
      }
    }),
    { seed: 5 },
  );
});

test("the agent that has been idle longest makes way, one for each that waits", () => {
  const { slots, ask, rest, retired, granted } = host(3);
  for (const key of ["a", "b", "c"]) ask(key);
  for (const key of ["b", "a"]) {
    rest(key);
    vi.advanceTimersByTime(500);
  }
  expect(retired).toEqual([]);
  ask("d");
  vi.advanceTimersByTime(5000);
  expect([retired, granted.includes("d")]).toEqual([["b"], false]);
  slots.release("b");
  expect([retired, granted.at(-1)]).toEqual([["b"], "d"]);
});

test("a busy queue keeps a new agent for a second, and then makes way at the end of a turn", () => {
  const { slots, ask, rest, retired } = host(1);
  ask("hog");
  ask("other");
  let turns = 0;
  for (; retired.length === 0; turns++) {
    slots.work("hog");
    vi.advanceTimersByTime(90);
    rest("hog");
    vi.advanceTimersByTime(10);
  }
  expect(turns).toBe(11);
});

test("an agent is not retired while it speaks, nor ever if its conversation would be lost", () => {
  const { slots, ask, rest, retired } = host(2);
  for (const key of ["speaks", "cannot reload", "waits", "waits too"]) ask(key);
  slots.rest("cannot reload", { after: "turn" });
  for (let time = 0; time < 10; time++) {
    rest("speaks", "output");
    vi.advanceTimersByTime(900);
  }
  expect(retired).toEqual([]);
  vi.advanceTimersByTime(60_000);
  expect(retired).toEqual(["speaks"]);
});
