import fc from "fast-check";
import { expect, test } from "vitest";
import { checkInput, FIELD_TYPES } from "../../../model/flow/input.ts";
import { SEED } from "./support.ts";

/** Each value, with the types besides `unknown` that admit it. */
const VALUES = [
  ["", "string"],
  ["1", "string"],
  [0, "number"],
  [false, "boolean"],
  [{}, "object"],
  [null],
  [[], "array", "string[]", "number[]"],
  [["a"], "array", "string[]"],
  [[1], "array", "number[]"],
  [["a", 1], "array"],
];

function refusal(spec, input) {
  try {
    return checkInput(spec, input);
  } catch (error) {
    expect(error.failure).toMatchObject({ code: "USAGE", detailCode: "FLOW_INPUT_INVALID" });
    expect(error.failure.hint).toContain(JSON.stringify(spec));
    return error.message;
  }
}

test.each(Object.keys(FIELD_TYPES))("a field of type %s takes only such values, optional or not", (type) => {
  for (const [value, ...types] of VALUES)
    for (const mark of ["", "?"])
      expect(refusal({ field: type + mark }, { field: value }), JSON.stringify(value)).toBe(
        [...types, "unknown"].includes(type) ? undefined : `The flow's input field "field" must be of type ${type}.`,
      );
});

test("the first required field that is absent is named, even if every object inherits that name", () => {
  const name = fc.oneof(fc.stringMatching(/^[a-z]{1,6}$/), fc.constantFrom("constructor", "toString", "__proto__"));
  const field = fc.record({ name, isOptional: fc.boolean(), isGiven: fc.boolean() });
  fc.assert(
    fc.property(fc.uniqueArray(field, { selector: ({ name }) => name, maxLength: 4 }), (fields) => {
      const spec = Object.fromEntries(fields.map(({ name, isOptional }) => [name, isOptional ? "number?" : "unknown"]));
      const input = Object.fromEntries(fields.filter(({ isGiven }) => isGiven).map(({ name }) => [name, 0]));
      const missing = fields.find(({ isOptional, isGiven }) => !isOptional && !isGiven);
      expect(refusal(spec, input)).toBe(missing && `The flow's input lacks the field "${missing.name}".`);
    }),
    SEED,
  );
});

test("a misspelt field is reported with the nearest, and not as the one that it leaves absent", () => {
  expect(refusal({ files: "array?", ticket: "string" }, { tiket: "" })).toContain('"tiket"; the nearest is "ticket"');
  expect(refusal({}, { tiket: "" })).toBe(`The flow's input has an unknown field "tiket".`);
});

test.for([[null], [[]], ["text"], [1]])("%j is no input", ([input]) => {
  expect(refusal({}, input)).toContain("must be an object");
});
