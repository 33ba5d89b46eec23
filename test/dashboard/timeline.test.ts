import fc from "fast-check";
import { expect, test } from "vitest";
import { cut, LONGEST_PIECE_CHARS } from "../../model/dashboard/pieces.ts";
import { Timeline } from "../../model/dashboard/timeline.ts";

const RUNS = { seed: 9, numRuns: 80 };

const wire = (update) => ({
  type: "wire",
  from: "agent",
  requestId: "r",
  lines: [JSON.stringify({ method: "session/update", params: { update } })],
});
const chunk = (text, rest = {}) => ({ sessionUpdate: "agent_message_chunk", content: { type: "text", text }, ...rest });

function folded(updates, afterEach?) {
  const timeline = new Timeline();
  for (const update of updates) {
    timeline.addRecord({ at: 0, events: [wire(update)] });
    afterEach?.(timeline);
  }
  return timeline.items;
}

const texts = (parts) =>
  fc
    .array(fc.tuple(fc.constantFrom(...parts), fc.constantFrom(1, 1, 1, 2, 150, 700, 5000)), { maxLength: 14 })
    .map((runs) => runs.map(([part, times]) => part.repeat(/[`~]/.test(part) ? 1 : times)).join(""));
const PROSE = ["word ", "a line\n", "\n\n", "\n", "😀", "x"];
const markdown = texts([...PROSE, "\n```ts\n", "\n```\n", "\n````\n", "\n~~~\n", "`"]);

/** Some shares are of one character's width, to land inside fences and breaks. */
function sliced(text, shares) {
  const marks = [...text.matchAll(/```|\n\n/g)].slice(0, 6).map(({ index }) => index + 1);
  const ends = [...shares.map((share) => Math.floor((text.length * share) / 1000)), ...marks, text.length].sort(
    (a, b) => a - b,
  );
  return ends.map((end, index) => text.slice(ends[index - 1] ?? 0, end));
}

const shares = fc.array(fc.nat(1000), { maxLength: 20 });
const tool = fc.record({
  sessionUpdate: fc.constantFrom("tool_call", "tool_call_update"),
  toolCallId: fc.constantFrom("a", "b"),
  status: fc.constantFrom("pending", "completed"),
});
const said = fc.record({
  text: markdown,
  shares,
  sessionUpdate: fc.constantFrom("agent_message_chunk", "agent_thought_chunk"),
  messageId: fc.constantFrom(undefined, "m1", "m2"),
});
const turn = fc.array(fc.oneof(said, said, tool), { maxLength: 4 });
const updatesOf = (steps, slice) =>
  steps.flatMap(({ text, shares, ...rest }) =>
    text === undefined ? rest : slice(text, shares).map((part) => chunk(part, rest)),
  );

test("the items are the same however the text was cut into chunks", () => {
  fc.assert(
    fc.property(turn, (steps) => {
      expect(folded(updatesOf(steps, sliced))).toEqual(folded(updatesOf(steps, (text) => [text])));
    }),
    RUNS,
  );
});

test("a page that takes the changes at any moments ends with the same items", () => {
  fc.assert(
    fc.property(turn, fc.infiniteStream(fc.boolean()), (steps, looks) => {
      const page = [];
      let last = new Timeline();
      const look = () => last.takeChanges().forEach((index) => (page[index] = structuredClone(last.items[index])));
      const items = folded(updatesOf(steps, sliced), (timeline) => ((last = timeline), looks.next().value && look()));
      look();
      expect(page).toEqual(items);
    }),
    RUNS,
  );
});

test("the pieces of a long message are whole characters, of bounded size, and add up to it", () => {
  fc.assert(
    fc.property(texts(PROSE), shares, (text, shares) => {
      const pieces = folded(sliced(text, shares).map((part) => chunk(part))).map((item) => item.text);
      expect(pieces.join("")).toBe(text);
      expect(pieces.filter((piece) => piece.length > LONGEST_PIECE_CHARS || !piece.isWellFormed())).toEqual([]);
    }),
    RUNS,
  );
});

test("a code block is not cut at a blank line, and one that is too long is closed and opened again", () => {
  const block = (lines) => `\`\`\`\`md\n${`\`\`\`\n\n${"code ".repeat(20)}\n`.repeat(lines)}\`\`\`\`\n\n`;
  expect(cut(`${block(50)}after`)).toEqual([block(50), "after"]);
  const [head, rest] = cut(block(3000));
  expect([head.slice(-5), rest.slice(0, 7)]).toEqual(["\n````", "````md\n"]);
});

test("a message that is replaced keeps its place", () => {
  const items = folded([chunk("old", { messageId: "m" }), chunk("new", { messageId: "m", replaces: true })]);
  expect(items.map(({ text }) => text)).toEqual(["new"]);
});

test("no update can break the fold, whatever its fields hold", () => {
  const kinds = [
    "agent_message_chunk",
    "tool_call",
    "tool_call_update",
    "plan",
    "plan_update",
    "notice",
    "compaction_update",
    "subagent_update",
  ];
  const junk = fc.oneof(
    fc.jsonValue({ maxDepth: 2 }),
    fc.constantFrom({ toString: 1 }, [{ type: "diff", path: { toString: 1 } }], [null]),
  );
  const fields = [
    "content",
    "toolCallId",
    "title",
    "kind",
    "status",
    "rawInput",
    "rawOutput",
    "locations",
    "entries",
    "plan",
    "messageId",
    "replaces",
  ];
  const update = fc.record(
    { sessionUpdate: fc.constantFrom(...kinds), ...Object.fromEntries(fields.map((name) => [name, junk])) },
    { requiredKeys: ["sessionUpdate"] },
  );
  fc.assert(
    fc.property(fc.array(update, { maxLength: 5 }), (updates) => {
      expect(folded([...updates, chunk("end", { messageId: "last" })]).at(-1).text).toBe("end");
    }),
    RUNS,
  );
});
