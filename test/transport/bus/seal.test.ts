import { expect, test } from "vitest";
import { seal, unseal } from "../../../transport/bus/seal.ts";
import { randomId } from "../../../transport/system/random.ts";

const key = randomId(32);
const caller = { env: { API_KEY: "sécret" } };
const sealed = seal(caller, key, "request");

test("a caller opens with the same key and request, and is never sealed the same way twice", () => {
  expect(unseal(sealed, key, "request")).toEqual(caller);
  expect(seal(caller, key, "request")).not.toEqual(sealed);
});

test("it does not open with another key, or for another request", () => {
  expect(() => unseal(sealed, randomId(32), "request")).toThrow("sealed to a key");
  expect(() => unseal(sealed, key, "another")).toThrow("sealed to a key");
});

test("it does not open when any byte is changed, or when it is cut short", () => {
  for (const index of sealed.keys()) {
    const changed = sealed.map((byte, at) => (at === index ? byte ^ 1 : byte));
    expect(() => unseal(changed, key, "request")).toThrow("sealed to a key");
    expect(() => unseal(sealed.subarray(0, index), key, "request")).toThrow("sealed to a key");
  }
});
