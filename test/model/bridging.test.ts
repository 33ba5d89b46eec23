import fc from "fast-check";
import { expect, test } from "vitest";
import { framed, lastAnswer, quoteAnswer, quoteTranscript, withContext } from "../../model/bridging.ts";
import { sessionsMeant } from "../../model/session-reference.ts";
import { initialState } from "../../model/session.ts";

const user = (text, requestId = "r") => ({ role: "user", at: 0, requestId, prompt: [{ type: "text", text }] });
const agent = (requestId, ...items) => ({ role: "assistant", at: 0, requestId, items });
const said = (text) => ({ type: "text", text });
const hostile = fc
  .array(
    fc.constantFrom("<", "/", " ", "\n", ">", "quoted", "QUOTED-user>", "</quoted-transcript>", "😀", "x".repeat(90)),
  )
  .map((pieces) => `.${pieces.join("")}.`);

test("whatever a transcript says, it stays in its frame and its limit, and what is left out is stated", () => {
  fc.assert(
    fc.property(fc.array(hostile, { minLength: 1, maxLength: 30, size: "max" }), (texts) => {
      const entries = texts.map((text, index) => (index % 2 ? agent("r", said(text)) : user(text)));
      const quote = quoteTranscript(entries, 1000);
      const { text } = framed(quote, texts[0]);
      expect(quote.text.length).toBeLessThanOrEqual(1000);
      expect(quote.entries + quote.omitted.entries).toBe(texts.length);
      expect(text.match(/<[\s/]*quoted/gi)).toHaveLength(2 * quote.entries + 2);
      expect(text.trimEnd().endsWith("</quoted-transcript>")).toBe(true);
      expect(text.isWellFormed()).toBe(true);
      expect(quote.text.includes("left out here")).toBe(quote.omitted.characters > 0);
      expect(text.includes("It was too long")).toBe(quote.omitted.characters > 0);
    }),
    { seed: 8, numRuns: 200 },
  );
});

test("a long transcript keeps its first entry and its latest, and a long answer both its ends", () => {
  const { text, omitted } = quoteTranscript(
    Array.from({ length: 100 }, (_, index) => user(`step ${index}`)),
    220,
  );
  expect(text.match(/step \d+|\[.*\]/g)).toEqual([
    "step 0",
    "[96 entries are left out here]",
    "step 97",
    "step 98",
    "step 99",
  ]);
  expect(omitted.entries).toBe(96);
  expect(quoteAnswer(`start${"x".repeat(1000)}end`, 74).text).toBe("start\n[998 characters are left out here]\nxxend");
});

test("a transcript names tool calls, and leaves out thoughts and their output", () => {
  const call = { title: "cat\n.env", status: "failed", rawOutput: "KEY=1" };
  expect(quoteTranscript([agent("r", { type: "thought", text: "hm" }, { type: "tool", call }, said("no"))]).text).toBe(
    "<quoted-assistant>\n[tool call, failed: cat .env]\nno\n</quoted-assistant>",
  );
});

test("the last answer is a whole turn's, and neither a running turn's nor out-of-turn talk", () => {
  const entries = [agent("a", said("old")), agent("b", said("one")), user("steer", "b"), agent("b", said("two"))];
  entries.push(agent(undefined, said("late")), agent("c", said("half")));
  expect(lastAnswer(entries, "c")).toEqual({ requestId: "b", text: "one\n\ntwo" });
  expect(lastAnswer([user("hi"), agent("r", { type: "thought", text: "hm" })])).toBeUndefined();
});

test("context comes first, except before a slash command", () => {
  expect(withContext([said("fix it")], "context")).toEqual(["context", said("fix it")]);
  expect(withContext([said("/review")], "context")).toEqual([said("/review"), "context"]);
});

const SESSIONS = [
  ["aaaa01", "codex", "/p/sub", "near"],
  ["aaaa02", "claude", "/p", "near"],
  ["bbbb01", "codex", "/p", "both"],
  ["bbbb02", "claude", "/p", "both"],
  ["bbbb03", "claude", "/p", "both", "worker"],
  ["cccc01", "codex", "/p", undefined],
  ["cccc02", "claude", "/other", undefined],
  ["cccc03", "claude", "/srv", undefined, "worker"],
  ["dddd01", "codex", "/other", "a:b@c"],
  ["eeee01", "codex", "/p", "over", "here", 1],
  ["eeee02", "codex", "/p", "over", "here", 1],
  ["ffff01", "codex", "/p", "near", "here", 1],
  ["ffff02", "codex", "/p", "cccc"],
].map(([id, key, cwd, name, home = "here", closedAt], createdAt) => ({
  ...initialState({ id, agent: key, cwd, name, home, createdAt }),
  closedAt,
}));

test.each([
  ["near", ["aaaa01"]],
  ["claude:near", ["aaaa02"]],
  ["both", ["bbbb01", "bbbb02", "bbbb03"]],
  ["both@worker", ["bbbb03"]],
  ["claude:both@here", ["bbbb02"]],
  ["codex:", ["cccc01"]],
  ["claude:", []],
  ["claude:@worker", ["cccc03"]],
  ["a:b@c", ["dddd01"]],
  ["over", ["eeee02"]],
  ["dddd", ["dddd01"]],
  ["aaaa", ["aaaa01", "aaaa02"]],
  ["cccc", ["ffff02"]],
  ["ddd", []],
])("the reference %s means %j", (text, ids) => {
  const around = {
    directories: ["/p/sub", "/p"],
    isAgent: (spec, name) => spec.agent === name,
    isOn: (spec, host) => spec.home === host,
  };
  expect(sessionsMeant(text, SESSIONS, around).map(({ spec }) => spec.id)).toEqual(ids);
});
