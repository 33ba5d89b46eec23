import fc from "fast-check";
import { expect, test } from "vitest";
import { CANCELLED, completed, INTERRUPTED } from "../../model/outcome.ts";
import { activityOf, foldRecord, initialState, totalUsage } from "../../model/session.ts";

const spec = { id: "id", home: "home", agent: "codex", cwd: "/", createdAt: 0 };
const DAY_MS = 86_400_000;

const apply = (state, events, at = 1) => foldRecord(state, { seq: 1, firstSeq: 1, bytes: 0, at, events });
const fold = (...events) => apply(initialState(spec), events);

const started = (requestId = "a") => ({ type: "turn.started", requestId });
const prompted = (requestId = "a") => ({ type: "turn.prompted", requestId });
const ended = (outcome, requestId = "a") => ({ type: "turn.ended", requestId, outcome });
const turn = (outcome) => [started(), prompted(), ended(outcome)];
const spent = (amount) => ({ type: "agent.reported", facts: { cost: { amount, currency: "USD" } } });
const claimed = (boot = "now") => ({ type: "owner.claimed", owner: { host: "home", boot, pid: 1 } });
const launched = { type: "agent.started", pid: 2 };
const opened = { type: "agent.opened", acpSessionId: "acp" };
const exited = { type: "agent.exited", exit: { code: 0, signal: null }, expected: true };
const gaveUp = { type: "owner.failed", error: INTERRUPTED.error };
const closed = { type: "session.closed" };

test("the fold leaves its input alone, and depends neither on batching nor on saved summaries", () => {
  const answer = { ...completed(), usage: { inputTokens: 3 } };
  const lifecycle = [claimed(), launched, opened, exited, gaveUp, closed, { type: "owner.released" }];
  const event = fc.constantFrom(...lifecycle, ...turn(answer), ended(CANCELLED, "b"), spent(1), spent(4));
  fc.assert(
    fc.property(fc.array(fc.array(event)), (batches) => {
      let state = fold();
      for (const batch of batches) {
        const saved = JSON.stringify(state);
        apply(state, batch);
        expect(JSON.stringify(state)).toBe(saved);
        state = apply(JSON.parse(saved), batch);
      }
      expect(state).toEqual(fold(...batches.flat()));
    }),
    { seed: 1 },
  );
});

test.each([
  ["empty", "no prompt was sent", [started(), ended(CANCELLED)]],
  ["tentative", "no prompt was answered", turn(INTERRUPTED)],
  ["established", "any turn completed", [...turn(completed()), ...turn(CANCELLED)]],
])("the conversation is %s when %s", (conversation, _, events) => {
  expect(fold(...events).conversation).toBe(conversation);
});

test("a resumed conversation is established from the start", () => {
  expect(initialState({ ...spec, resume: "acp" })).toMatchObject({ conversation: "established", acpSessionId: "acp" });
});

test("a running turn stays open past the end of a queued one, and past a new owner's claim", () => {
  const state = fold(started(), prompted(), ended(CANCELLED, "queued"), claimed());
  expect(state.openTurn).toEqual({ requestId: "a", prompted: true });
});

test("usage counts prompted turns by UTC day, and cost by what each report adds", () => {
  const answer = { ...completed(), usage: { inputTokens: 10 } };
  let state = apply(fold(started(), ended(CANCELLED)), [...turn(answer), spent(1), spent(3)], DAY_MS - 1);
  state = apply(state, [...turn(answer), spent(4)], DAY_MS);
  expect(state.usage).toEqual({
    "1970-01-01": { turns: 1, tokens: { inputTokens: 10 }, cost: { USD: 3 } },
    "1970-01-02": { turns: 1, tokens: { inputTokens: 10 }, cost: { USD: 1 } },
  });
  expect(totalUsage(state)).toEqual({ turns: 2, tokens: { inputTokens: 20 }, cost: { USD: 4 } });
});

test("a second close does not move the time of closing", () => {
  expect(apply(fold(closed), [closed], 99).closedAt).toBe(1);
});

test.each([
  ["dormant", "it has no owner", []],
  ["starting", "a turn waits for an agent", [claimed(), started()]],
  ["starting", "its agent has opened no conversation", [claimed(), launched]],
  ["ready", "its agent is idle", [claimed(), launched, opened]],
  ["working", "its agent has a turn", [claimed(), started(), launched, opened]],
  ["dormant", "its agent has exited", [claimed(), launched, opened, exited]],
  ["dormant", "an earlier supervisor left it working", [claimed("earlier"), started(), launched, opened]],
  ["failed", "its owner gave up", [claimed(), gaveUp]],
  ["dormant", "a new owner follows one that gave up", [gaveUp, claimed()]],
  ["closed", "it was closed", [claimed(), launched, closed]],
])("a session is %s when %s", (activity, _, events) =>
  expect(activityOf(fold(...events), (boot) => boot === "now")).toBe(activity),
);
