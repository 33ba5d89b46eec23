import fc from "fast-check";
import { expect, test } from "vitest";
import { stepMachine } from "../../machines/flow-step.ts";
import { Calls, Time } from "../support/ports.ts";

const OK = { outcome: "ok", output: { json: "1" } };
const FAILED = { outcome: "failed", error: { message: "no" } };
const HARMLESS = { outcome: "interrupted", harmless: true };
const CANCELLED = { outcome: "cancelled" };

/** Each attempt ends at once as `always`, or else lasts until the test ends it. */
async function start(input = {}, always?) {
  const [time, calls, began, halts, records] = [new Time(), new Calls(), [], [], []];
  if (!always) calls.hold("attempt");
  const attempt = calls.effect("attempt", () => always);
  const port = {
    attempt: () => (began.push(time.now), attempt()),
    halt: (reason) => halts.push(reason),
    record: (ending) => records.push(ending),
  };
  const { snapshot, send } = await time.start(stepMachine, { port, failures: 0, ...input });
  return {
    time,
    calls,
    began,
    halts,
    records,
    snapshot,
    tell: (type) => send({ type }),
    finish: (ending?) => calls.finish("attempt", ending),
  };
}

test.each([OK, FAILED, { outcome: "interrupted" }])("with no policy, $outcome is the step's end", async (ending) => {
  const { began, records, snapshot } = await start({}, ending);
  expect([began, records, snapshot().output]).toEqual([[0], [ending], { ending }]);
});

test.each([
  [{ attempts: 4 }, [0, 1000, 3000, 7000]],
  [{ attempts: 5, backoffMs: 100, maxBackoffMs: 250 }, [0, 100, 300, 550, 800]],
  [{ attempts: 4, backoffMs: 40_000 }, [0, 40_000, 100_000, 160_000]],
  [{ attempts: 3, backoffMs: 0 }, [0, 0, 0]],
])("under %j a failing step begins at %j, and each attempt is recorded", async (retry, times) => {
  const { time, began, records, snapshot } = await start({ retry }, FAILED);
  await time.pass(1_000_000);
  expect([began, records.length, snapshot().output]).toEqual([times, times.length, { ending: FAILED }]);
});

test("attempts under an earlier supervisor count against the policy, and lengthen the pause", async () => {
  const { time, began } = await start({ retry: { attempts: 4 }, failures: 2 }, FAILED);
  await time.pass(1_000_000);
  expect(began).toEqual([0, 4000]);
});

test.each([OK, CANCELLED])("an attempt that ends as $outcome is not followed by another", async (ending) => {
  const { time, finish, records, snapshot } = await start({ retry: { attempts: 5 } });
  await finish(FAILED);
  await time.pass(1000);
  await finish(ending);
  expect([records, snapshot().output]).toEqual([[FAILED, ending], { ending }]);
});

test.each([
  [undefined, 3],
  [{ attempts: 5 }, 5],
])("under %j a harmless interruption is run again with no pause, %i times in all", async (retry, count) => {
  const { time, began, snapshot } = await start({ retry }, HARMLESS);
  await time.pass(1_000_000);
  expect([began, snapshot().output]).toEqual([Array(count).fill(0), { ending: HARMLESS }]);
});

test.each([undefined, 0])("a time limit of %s is none", async (timeoutMs) => {
  const { time, halts, finish, snapshot } = await start({ timeoutMs });
  await time.pass(1e9);
  await finish(OK);
  expect([halts, snapshot().output]).toEqual([[], { ending: OK }]);
});

test("a step past its limit has timed out even if it then succeeds, and keeps its worktree", async () => {
  const { time, halts, finish, snapshot } = await start({ timeoutMs: 500 });
  const worktree = { path: "/kept", files: ["a"], patch: "" };
  await time.pass(499);
  expect(halts).toEqual([]);
  await time.pass(1);
  expect(halts).toEqual(["timeout"]);
  await finish({ ...OK, worktree });
  expect(snapshot().output.ending).toEqual({
    outcome: "timed_out",
    error: expect.objectContaining({ code: "TIMEOUT", hint: expect.stringContaining("timeoutMs") }),
    worktree,
  });
});

test("the pause after a time-out begins when the processes have gone, and the next attempt has its full time", async () => {
  const { time, began, halts, finish, snapshot } = await start({ timeoutMs: 500, retry: { attempts: 2 } });
  await time.pass(5000);
  await finish(FAILED);
  await time.pass(1499);
  await finish(OK);
  expect([began, halts, snapshot().output]).toEqual([[0, 6000], ["timeout"], { ending: OK }]);
});

test("a cancelled step is reported only when its processes have gone, however long past its limit", async () => {
  const { time, tell, halts, records, finish, snapshot } = await start({ timeoutMs: 500, retry: { attempts: 3 } });
  await tell("cancel");
  await time.pass(1_000_000);
  expect([halts, records, snapshot().status]).toEqual([["cancel"], [], "active"]);
  await finish(FAILED);
  expect(records).toMatchObject([{ outcome: "cancelled", error: { detailCode: "FLOW_CANCELLED" } }]);
  expect(snapshot().output).toEqual({ ending: records[0] });
});

test.each(["cancel", "leave", "pause"])("a step that succeeds just after %s has succeeded", async (type) => {
  const { tell, records, finish, snapshot } = await start();
  await tell(type);
  await finish(OK);
  expect([records, snapshot().output]).toEqual([[OK], { ending: OK }]);
});

test("a step that is left records nothing, so that the next supervisor takes it up", async () => {
  const { tell, halts, records, finish, snapshot } = await start({ retry: { attempts: 3 } });
  await tell("leave");
  await finish(FAILED);
  expect([halts, records, snapshot().output]).toEqual([["leave"], [], {}]);
});

test("a pause lets the attempt finish, and leaves the retry to the next supervisor", async () => {
  const { tell, halts, records, finish, snapshot } = await start({ retry: { attempts: 3 } });
  await tell("pause");
  await finish(FAILED);
  expect([halts, records, snapshot().output]).toEqual([[], [FAILED], {}]);
});

test.each(["cancel", "leave", "pause"])("%s ends a back-off at once", async (type) => {
  const { tell, records, snapshot } = await start({ retry: { attempts: 3 } }, FAILED);
  await tell(type);
  expect([records, snapshot().output]).toEqual([[FAILED], {}]);
});

test("in any order of events, attempts never overlap, keep to their budget, and stop when told", async () => {
  const move = fc.oneof(
    { weight: 1, arbitrary: fc.constantFrom("cancel", "leave", "pause") },
    { weight: 4, arbitrary: fc.constantFrom(1, 100, 500, 2000) },
    { weight: 4, arbitrary: fc.constantFrom(OK, FAILED, FAILED, FAILED, HARMLESS, HARMLESS, CANCELLED, undefined) },
  );
  const moves = fc.array(move, { minLength: 5, maxLength: 20 });
  await fc.assert(
    fc.asyncProperty(fc.integer({ min: 1, max: 5 }), moves, async (attempts, moves) => {
      const step = await start({ timeoutMs: 500, retry: { attempts, backoffMs: 50 } });
      const { calls, began, records, snapshot } = step;
      let allowed = Math.max(attempts, 3);
      for (const move of [...moves, "cancel", FAILED]) {
        if (snapshot().status !== "active") break;
        if (typeof move === "number") await step.time.pass(move);
        else if (typeof move === "string") {
          allowed = began.length;
          await step.tell(move);
        } else if (calls.pending.length > 0) await step.finish(move);
        expect(calls.pending.length).toBeLessThanOrEqual(snapshot().status === "active" ? 1 : 0);
        expect(records.length).toBeLessThanOrEqual(began.length - calls.pending.length);
        expect(began.length).toBeLessThanOrEqual(allowed);
      }
      expect(snapshot().status).toBe("done");
      expect([undefined, records.at(-1)]).toContain(snapshot().output.ending);
    }),
    { seed: 1 },
  );
});
