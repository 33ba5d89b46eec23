import fc from "fast-check";
import { expect, test } from "vitest";
import { isSessionId, requestIdOf, sessionIdOf } from "../../model/ids.ts";

test("a request id has a UUID's shape and names its session", () => {
  const hex = fc.stringMatching(/^[0-9a-f]{16}$/);
  fc.assert(
    fc.property(hex, hex, (sessionId, rest) => {
      const requestId = requestIdOf(sessionId, rest);
      expect(requestId.split("-").map(({ length }) => length)).toEqual([8, 4, 4, 4, 12]);
      expect(sessionIdOf(requestId)).toBe(sessionId);
      expect(isSessionId(sessionId)).toBe(true);
    }),
    { seed: 1 },
  );
});

test.each(["", "*", ">", "0123456789abcde.", "0123456789abcdef\n", "01234567-89ab-cdef-0123-456789abcdef.>"])(
  "%j, which could widen a subject, is no id",
  (text) => expect([isSessionId(text), sessionIdOf(text)]).toEqual([false, undefined]),
);
