import fc from "fast-check";
import { expect, test } from "vitest";
import { OutputTail } from "../../../actors/services/output-tail.ts";

test("the tail is the longest run of whole characters that fits, however the output is cut and read", () => {
  const characters = fc.array(fc.constantFrom(..."ab\né€😀"), { maxLength: 40, size: "max" });
  const cuts = fc.record({ size: fc.integer({ min: 1, max: 30 }), peeks: fc.boolean() });
  fc.assert(
    fc.property(characters, fc.nat(50), cuts, (all, limit, { size, peeks }) => {
      const tail = new OutputTail(limit);
      const bytes = Buffer.from(all.join(""));
      for (let at = 0; at < bytes.length; at += size) {
        tail.push(bytes.subarray(at, at + size));
        if (peeks) tail.read();
      }
      const kept = [...all];
      while (Buffer.byteLength(kept.join("")) > limit) kept.shift();
      expect(tail.read()).toEqual({ output: kept.join(""), truncated: bytes.length > limit });
    }),
    { seed: 1, numRuns: 500 },
  );
});
