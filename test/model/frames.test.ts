import fc from "fast-check";
import { expect, test } from "vitest";
import { readFrames } from "../../model/frames.ts";
import { linesOf, mergedMessagesOf, parseMessage, wireEvent } from "../../model/wire.ts";

const chunk = (text, { kind = "agent_message_chunk", sessionId = "s", ...rest } = {}) =>
  JSON.stringify({
    jsonrpc: "2.0",
    method: "session/update",
    params: { sessionId, update: { sessionUpdate: kind, content: { type: "text", text }, ...rest } },
  });

const asText = (lines) => lines.map((line) => `${line}\n`).join("");

test("a run of chunks is one frame, with all of their text and their original lines", () => {
  const lines = ["a", '"b"\n', "", "漢"].map((text) => chunk(text, { messageId: "m" }));
  const frames = readFrames(asText(lines));
  expect(frames.map(({ message }) => message)).toEqual([JSON.parse(chunk('a"b"\n漢', { messageId: "m" }))]);
  expect(linesOf(wireEvent("agent", frames))).toEqual(lines);
});

test("chunks that each report usage stay apart", () => {
  const line = chunk("a", { _meta: { usage: { totalTokens: 1 } } });
  expect(readFrames(asText([line, line]))).toHaveLength(2);
});

test("lines that differ in a field which happens to equal the text stay apart", () => {
  expect(readFrames(asText([chunk("x", { messageId: "x" }), chunk("x", { messageId: "y" })]))).toHaveLength(2);
});

test("whatever the lines, the frames hold the same messages as parsing each line would", () => {
  const text = fc.oneof(
    fc.constantFrom("", "a", "s", "text", '"', "\\", '"}}}}', "\ud83d", "\ude00", "x".repeat(3000)),
    fc.string({ unit: "binary" }),
  );
  const shape = fc.constantFrom({}, {}, {}, { kind: "agent_thought_chunk" }, { messageId: "a" }, { sessionId: "(.*)" });
  const valid = fc.tuple(text, shape).map(([words, fields]) => chunk(words, fields));
  const forged = fc
    .constantFrom("\\", '"', "\t", "\\u12", "\\x", 'a","text":"b', "\\u0041")
    .map((body) => chunk("@").replace("@", () => body));
  const other = fc.constantFrom("", "garbage", "null", '{"id":1,"result":{}}', `${chunk("a")}\r`, ` ${chunk("b")}`);
  let merged = 0;
  fc.assert(
    fc.property(
      fc.array(fc.oneof({ arbitrary: valid, weight: 6 }, forged, other), { maxLength: 30, size: "max" }),
      (lines) => {
        const frames = readFrames(asText(lines));
        expect(linesOf(wireEvent("agent", frames))).toEqual(lines.filter(parseMessage).map((line) => line.trim()));
        for (const { line, message } of frames) {
          const parts = linesOf({ lines: [line] }).map((part) => JSON.parse(part));
          expect(mergedMessagesOf({ lines: [line] })).toEqual([message]);
          if (parts.length === 1) expect(message).toEqual(parts[0]);
          else {
            merged++;
            const whole = parts.map(({ params }) => params.update.content.text).join("");
            for (const part of parts) part.params.update.content.text = whole;
            expect(parts).toEqual(parts.map(() => message));
          }
        }
      },
    ),
    { seed: 1, numRuns: 500 },
  );
  expect(merged).toBeGreaterThan(100);
});
