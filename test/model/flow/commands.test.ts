import fc from "fast-check";
import { expect, test } from "vitest";
import { flowKey, isFlowKey, keyOfRun, runIdOf } from "../../../model/flow/commands.ts";
import { isSessionId } from "../../../model/ids.ts";
import { awkwardText, SEED } from "./support.ts";

const time = fc.integer({ min: 0, max: Date.UTC(9999, 0) });
const hex = fc.stringMatching(/^[0-9a-f]{8}$/);
const name = fc.oneof(
  awkwardText,
  fc.string({ minLength: 60, maxLength: 200 }),
  fc.constantFrom("../..", "a-deadbeef"),
);

test("whatever a flow is called, its run's id is a safe file name that leads back to its log", () => {
  fc.assert(
    fc.property(time, hex, name, (at, suffix, name) => {
      const key = flowKey(at, suffix);
      const runId = runIdOf(key, name);
      expect(runId).toMatch(/^\d[\w-]{1,100}$/);
      expect([keyOfRun(runId), isFlowKey(key), isSessionId(key)]).toEqual([key, true, false]);
    }),
    SEED,
  );
});

test("run ids sort by their start", () => {
  fc.assert(
    fc.property(fc.uniqueArray(time), hex, (times, suffix) => {
      const ids = times.sort((a, b) => a - b).map((at) => runIdOf(flowKey(at, suffix), String(at % 7)));
      expect(ids.toSorted()).toEqual(ids);
    }),
    SEED,
  );
});

const ID = "2026-03-04T050607008Z-pr-triage-0123abcd";

test("a run id shows the time and the flow's name", () => {
  expect(runIdOf(flowKey(Date.UTC(2026, 2, 4, 5, 6, 7, 8), "0123abcd"), " PR / Triage!")).toBe(ID);
});

test.each(["", "*", `${ID}.>`, `${ID}\n`, `../${ID}`, ID.replace("pr-", "../"), ID.slice(0, -1)])(
  "%j, which could widen a subject or leave a folder, is no run id",
  (text) => expect(keyOfRun(text)).toBeUndefined(),
);
