import fc from "fast-check";
import { expect, test } from "vitest";
import { checkedContent } from "../../../model/elicitation.ts";
import { SEED } from "./support.ts";

const form = (field, required = ["field"]) => ({ message: "", requestedSchema: { properties: { field }, required } });
const checked = (field, value) => checkedContent(form(field), { field: value }).field;
const COLOURS = ["red", "green", "blue"];

test("an answer is the same whether it is typed or given as JSON", () => {
  const pair = (field, value) => fc.tuple(fc.constant(field), value);
  const answers = fc.oneof(
    pair({ type: "string" }, fc.string()),
    pair({ type: "integer" }, fc.maxSafeInteger()),
    pair(
      { type: "number" },
      fc.double({ noNaN: true, noDefaultInfinity: true }).filter((value) => value !== 0),
    ),
    pair({ type: "boolean" }, fc.boolean()),
    pair({ type: "string", oneOf: COLOURS.map((name) => ({ const: name, title: "?" })) }, fc.constantFrom(...COLOURS)),
    pair({ type: "array", items: { enum: COLOURS } }, fc.subarray(COLOURS)),
  );
  fc.assert(
    fc.property(answers, ([field, value]) => {
      expect([checked(field, value), checked(field, String(value))]).toEqual([value, value]);
    }),
    SEED,
  );
});

test("a value is taken exactly when it is within its bounds", () => {
  fc.assert(
    fc.property(fc.nat(4), fc.nat(4), fc.nat(4), (low, high, size) => {
      for (const [field, value] of [
        [{ type: "integer", minimum: low, maximum: high }, size],
        [{ type: "string", minLength: low, maxLength: high }, "😀".repeat(size)],
        [{ type: "array", minItems: low, maxItems: high }, Array(size).fill("x")],
      ]) {
        if (size >= low && size <= high) expect(checked(field, value)).toEqual(value);
        else expect(() => checked(field, value)).toThrow(/at (least|most)/);
      }
    }),
    SEED,
  );
});

test("any answer to any type is either refused by name or has that type", () => {
  const fits = {
    integer: Number.isInteger,
    number: Number.isFinite,
    array: Array.isArray,
    boolean: (value) => value === !!value,
  };
  const type = fc.constantFrom("string", "_custom", "constructor", ...Object.keys(fits));
  fc.assert(
    fc.property(type, fc.jsonValue({ maxDepth: 1 }), (name, given) => {
      let value;
      try {
        value = checked({ type: name }, given);
      } catch (error) {
        return void expect([error.code, error.message]).toEqual([
          "USAGE",
          expect.stringMatching(/^"field" must be [a-z ]+\.$/),
        ]);
      }
      expect(Object.hasOwn(fits, name) ? fits[name](value) : typeof value === "string").toBe(true);
    }),
    SEED,
  );
});

test.each([
  [{ format: "email" }, "a@b.example", "a b"],
  [{ format: "uri" }, "https://b.example/", "b.example"],
  [{ format: "date" }, "2028-02-29", "2027-02-29"],
  [{ format: "date-time" }, "2027-01-31T09:30:00+01:00", "2027-01-31 9:30"],
  [{ pattern: String.raw`^\p{Lu}+$` }, "ÉA", "éa"],
  [{ enum: COLOURS }, "red", "pink"],
])("text with %j takes %s and refuses %s", (limits, good, bad) => {
  expect(checked({ type: "string", ...limits }, good)).toBe(good);
  expect(() => checked({ type: "string", ...limits }, bad)).toThrow('"field" must');
});

test("a pattern that JavaScript cannot read is left to the agent", () => {
  expect(checked({ type: "string", pattern: "(?P<word>x)" }, "y")).toBe("y");
});

test("a missing answer takes the default, or is refused if it is required; an unknown field is refused", () => {
  expect(checkedContent(form({ type: "boolean", default: false }))).toEqual({ field: false });
  expect(checkedContent(form({ type: "string", default: null }, []))).toEqual({});
  expect(() => checkedContent(form({ type: "string" }))).toThrow("needs an answer");
  expect(() => checkedContent(form({ type: "string" }), { feild: "x" })).toThrow('no field "feild"');
});
