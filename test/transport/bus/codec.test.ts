import fc from "fast-check";
import { pack, unpack } from "msgpackr";
import { expect, test } from "vitest";
import { MIB } from "../../../model/limits.ts";
import { decode, encode, FORMAT_VERSION } from "../../../transport/bus/codec.ts";

test("any JSON comes back as it was, however much is encoded after it", () => {
  const json = fc.jsonValue({ stringUnit: "grapheme" }).map((value) => JSON.stringify({ value }));
  const safe = json.filter((text) => !text.includes('"__proto__"'));
  fc.assert(
    fc.property(fc.array(safe), (texts) => {
      const encoded = texts.map((text) => encode(JSON.parse(text)));
      expect(encoded.map((bytes) => JSON.stringify(decode(bytes)))).toEqual(texts);
    }),
    { seed: 1 },
  );
});

test.each([{ constructor: "x" }, { toJSON: "x" }, { constructor: 1, toJSON: 1 }, { hasOwnProperty: 1 }])(
  "an agent's object with the keys %j is data like any other",
  (value) => expect(Object.entries(decode(encode({ value })).value)).toEqual(Object.entries(value)),
);

test("a large value stays intact when another is encoded", () => {
  const text = "x".repeat(5 * MIB);
  const bytes = encode({ text });
  encode({ text: "y".repeat(5 * MIB) });
  expect(decode(bytes).text === text).toBe(true);
});

test("a value is a plain map with its format version, and without absent fields", () => {
  expect(unpack(encode({ here: 1, absent: undefined }))).toStrictEqual({ v: FORMAT_VERSION, here: 1 });
});

test.each([FORMAT_VERSION + 1, undefined])("data in format %s is refused with advice", (v) => {
  expect(() => decode(pack({ v }))).toThrow(
    expect.objectContaining({ failure: expect.objectContaining({ detailCode: "FORMAT_UNSUPPORTED" }) }),
  );
});
