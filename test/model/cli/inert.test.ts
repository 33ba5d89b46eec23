import fc from "fast-check";
import { expect, test } from "vitest";
import { clipped, inert, inertLine } from "../../../model/inert.ts";

const controls = [...Array(0xa0).keys(), 0x202a, 0x202e, 0x2066, 0x2069].map((code) => String.fromCharCode(code));
const hostile = fc.string({ unit: fc.constantFrom(...controls), size: "medium" });

test("no control character but a newline or a tab reaches the terminal, and a line has not even those", () => {
  fc.assert(
    fc.property(hostile, (text) => {
      expect(inert(text).replaceAll(/[\n\t]/g, "")).not.toMatch(/[\p{Cc}\p{Bidi_Control}]/u);
      expect(inertLine(text)).not.toMatch(/[\p{Cc}\p{Bidi_Control}]/u);
      expect(inert(inert(text))).toBe(inert(text));
    }),
    { seed: 1 },
  );
});

test.each([
  ["\x1b[2Jgone", "␛[2Jgone"],
  ["safe\rforged", "safe␍forged"],
  ["one\r\ntwo\r", "one\ntwo"],
  ["\x9b1m \u202etxt", "\\u009b1m \\u202etxt"],
  ["é 漢字 👩‍💻\tשלום\n", "é 漢字 👩‍💻\tשלום\n"],
])("%j is shown as %j", (text, shown) => expect(inert(text)).toBe(shown));

test("clipped text fits, and holds no half of a character", () => {
  fc.assert(
    fc.property(fc.string({ unit: fc.constantFrom("a", "😀") }), fc.integer({ min: 1, max: 20 }), (text, length) => {
      const result = clipped(text, length);
      expect(result.length).toBeLessThanOrEqual(length);
      expect(result.isWellFormed()).toBe(true);
      expect(result === text).toBe(text.length <= length);
    }),
    { seed: 1 },
  );
});
