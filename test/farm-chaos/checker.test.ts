import { describe, expect, test } from "vitest";
import { check } from "./checker.ts";
import { takeoversOf } from "./takeovers.ts";

const COMPLETED = { status: "completed" };
const failure = (detailCode) => ({ status: "failed", error: { code: "RUNTIME", detailCode } });
const claimed = { type: "owner.claimed" };
const prompted = (n) => ({ type: "turn.prompted", requestId: `r${n}` });
const wire = (n) => ({ type: "wire", from: "client", requestId: `r${n}`, lines: [`mark /ledger p${n} ; pid`] });
const ended = (n, outcome = COMPLETED) => ({ type: "turn.ended", requestId: `r${n}`, outcome });

function append({ log, subscriptions }, writer, ...events) {
  const seq = log.length + 1;
  log.push({ seq, session: "s", stored: seq * 1000, writer, host: writer, events, published: [`s-${seq}`] });
  for (const { received } of subscriptions) received.push(`s-${seq}`);
}

/** Three prompts. The second is cut off on host a, and host b takes over. */
function soundHistory() {
  const history = {
    prompts: ["completed", "TURN_INTERRUPTED", "completed"].map((told, index) => {
      const n = index + 1;
      return { label: `p${n}`, session: "s", sent: n * 10, acknowledged: n * 10 + 5, requestId: `r${n}`, told };
    }),
    ledger: ["p1", "p2", "p3"],
    log: [],
    subscriptions: [false, true].map((durable) => ({ name: `durable=${durable}`, durable, received: [] })),
    faults: [{ kind: "kill-worker", host: "a", start: 2500, end: 9000 }],
    crashes: [],
  };
  append(history, "a", claimed, prompted(1), wire(1), ended(1));
  append(history, "a", prompted(2));
  append(history, "b", claimed, ended(2, failure("TURN_INTERRUPTED")));
  append(history, "b", prompted(3), wire(3));
  append(history, "b", ended(3));
  return history;
}

function rulesBrokenBy(change) {
  const history = soundHistory();
  change(history);
  return [...new Set(check(history).map(({ rule }) => rule))];
}

function endLastTurn(history, detailCode) {
  history.log[4].events = [ended(3, failure(detailCode))];
  history.prompts[2].told = detailCode;
}

const unacknowledge = (prompt) => Object.assign(prompt, { acknowledged: undefined, requestId: undefined });
const sendAfterTheLast = ({ prompts }) => Object.assign(prompts[0], { sent: 40, acknowledged: 45 });
const killAgent = ({ faults }, session) => faults.push({ kind: "kill-agent", host: "b", session });

describe("the checker accepts", () => {
  test.for([
    ["a takeover", () => {}],
    ["an interrupted turn that never ran", (h) => h.ledger.splice(1, 1)],
    ["an interrupted turn that ran late", (h) => (h.ledger = ["p1", "p3", "p2"])],
    ["unacknowledged prompts that ran", (h) => h.prompts.forEach(unacknowledge)],
    ["an unacknowledged prompt that never ran", (h) => h.prompts.push({ label: "p4", session: "s", sent: 1 })],
    [
      "either order of prompts that were sent at the same time",
      (h) => Object.assign(h.prompts[0], { sent: 22, acknowledged: 24 }),
    ],
    ["the failed turn of a killed agent", (h) => [killAgent(h, "s"), endLastTurn(h, "AGENT_DISCONNECTED")]],
    ["owner.failed from a fresh writer", (h) => append(h, "c", { type: "owner.failed" })],
    ["repeats on a durable subscription", (h) => h.subscriptions[1].received.push("s-1")],
  ])("%s", ([, change]) => expect(rulesBrokenBy(change)).toEqual([]));
});

describe("the checker reports", () => {
  test.for([
    [
      "lost",
      "an acknowledged prompt that is nowhere",
      (h) => h.prompts.push({ ...h.prompts[2], label: "p4", requestId: "r4" }),
    ],
    ["lost", "a turn that never ends", (h) => (h.log[4].events = [])],
    ["lost", "a completed turn that no agent ran", (h) => h.ledger.pop()],
    ["twice", "a second ledger line", (h) => h.ledger.push("p3")],
    ["twice", "an interrupted turn that was run again", (h) => h.ledger.push("p2")],
    ["twice", "an unacknowledged prompt that ran twice", (h) => [unacknowledge(h.prompts[2]), h.ledger.push("p3")]],
    ["twice", "a second turn.prompted", (h) => append(h, "b", prompted(3))],
    ["twice", "a second turn.ended", (h) => append(h, "b", ended(3))],
    ["unrecorded", "a ledger line that nobody sent", (h) => h.ledger.push("p9")],
    ["unrecorded", "a run with no turn.prompted", (h) => h.log[3].events.shift()],
    [
      "unrecorded",
      "an unacknowledged run that the log lacks",
      (h) => [h.prompts.push({ label: "p4", session: "s", sent: 1 }), h.ledger.push("p4")],
    ],
    ["failed", "any other failure", (h) => endLastTurn(h, "ENTRY_MISSING")],
    ["failed", "an agent that nobody killed", (h) => [killAgent(h, "other"), endLastTurn(h, "AGENT_DISCONNECTED")]],
    ["failed", "a turn given up before it was prompted", (h) => [h.log[1].events.pop(), h.ledger.splice(1, 1)]],
    ["misinformed", "a client that heard another ending", (h) => (h.prompts[1].told = "completed")],
    ["misinformed", "a client that heard nothing", (h) => (h.prompts[0].told = undefined)],
    ["order", "a ledger out of order", (h) => h.ledger.reverse()],
    ["order", "a log out of order", sendAfterTheLast],
    ["order", "an unacknowledged prompt that overtakes", (h) => [sendAfterTheLast(h), unacknowledge(h.prompts[0])]],
    ["stale-write", "a record from the old owner", (h) => append(h, "a", { type: "owner.confirmed" })],
    ["stale-write", "a second claim by the old owner", (h) => append(h, "a", claimed)],
    ["stale-write", "owner.failed from the old owner", (h) => append(h, "a", { type: "owner.failed" })],
    ["stale-write", "a writer that never claimed", (h) => append(h, "c", { type: "agent.started" })],
    ["subscriber", "a gap", (h) => h.subscriptions[0].received.splice(2, 1)],
    ["subscriber", "a missing end", (h) => h.subscriptions[0].received.pop()],
    ["subscriber", "a repeat", (h) => h.subscriptions[0].received.push("s-5")],
    ["subscriber", "events out of order", (h) => h.subscriptions[0].received.reverse()],
    ["subscriber", "an event that the log lacks", (h) => h.subscriptions[0].received.push("s-9")],
    ["subscriber", "a gap in a durable subscription", (h) => h.subscriptions[1].received.shift()],
    ["crash", "a supervisor that ended by itself", (h) => h.crashes.push("w1 ended by itself with 1")],
  ])("%s: %s", ([rule, , change]) => expect(rulesBrokenBy(change)).toEqual([rule]));
});

test("a takeover is timed from the fault, and a claim after a release is none", () => {
  const history = soundHistory();
  append(history, "b", { type: "owner.released" });
  append(history, "a2", claimed);
  expect(takeoversOf(history)).toEqual([{ seq: 3, after: "kill-worker", ms: 500, onHealthyBus: true }]);
  history.faults.push({ kind: "pause-server", host: "s1", start: 2600, end: 2700 });
  expect(takeoversOf(history)).toMatchObject([{ onHealthyBus: false }]);
});
