import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { LineFramer } from "../../../transport/acp/framing.ts";

const line = fc.string({ unit: fc.constantFrom("a", " ", "\r", "é", "€", "😀"), maxLength: 12 });

test("however a stream is cut, its lines come out whole, and each that is too long is reported once", () => {
  const sizes = fc.array(fc.integer({ min: 1, max: 60 }), { minLength: 1 });
  fc.assert(
    fc.property(fc.array(line), sizes, fc.integer({ min: 1, max: 50 }), (lines, chunkSizes, limit) => {
      let reports = 0;
      const framer = new LineFramer(limit, () => reports++);
      const bytes = Buffer.from(lines.map((text) => `${text}\n`).join(""));
      const runs = [];
      for (let at = 0; at < bytes.length;) {
        const end = at + chunkSizes[runs.length % chunkSizes.length];
        runs.push(framer.push(bytes.subarray(at, (at = end))));
      }
      const fitting = lines.filter((text) => Buffer.byteLength(text) <= limit);
      expect(runs.join("")).toBe(fitting.map((text) => `${text}\n`).join(""));
      expect(runs.filter((run) => run !== "" && !run.endsWith("\n"))).toEqual([]);
      expect(reports).toBe(lines.length - fitting.length);
    }),
    { seed: 1, numRuns: 1000 },
  );
});

test("a line that is too long is reported before it ends", () => {
  const onOversize = vi.fn();
  const framer = new LineFramer(4, onOversize);
  framer.push(Buffer.from("1234"));
  expect(onOversize).not.toHaveBeenCalled();
  framer.push(Buffer.from("5"));
  expect(onOversize).toHaveBeenCalledOnce();
});
