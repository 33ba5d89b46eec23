import fc from "fast-check";
import { expect, test } from "vitest";
import { extractJsonObject, parseJsonObject, parseStrictJsonObject } from "../../../model/flow/json.ts";
import { awkwardText, SEED } from "./support.ts";

const MODES = ["strict", "fenced", "compat"];
const prose = fc.stringMatching(/^[A-Z][a-z ,."'\n\]}]{0,30}$/);
// A fence inside a string would end the block, as it does in Markdown.
const answer = fc
  .dictionary(awkwardText, fc.oneof(awkwardText, fc.jsonValue({ maxDepth: 2 })), { maxKeys: 4 })
  .chain((object) => fc.constantFrom(JSON.stringify(object), JSON.stringify([object], null, 2)))
  .filter((json) => !json.includes("```"));

test("a reply that is all JSON is read in every mode, whatever its value", () => {
  fc.assert(
    fc.property(fc.oneof(fc.json(), fc.constantFrom("null", "false", "0", '""', '"```1```"')), (json) => {
      for (const mode of MODES) expect(parseJsonObject(`\n ${json}\n`, { mode })).toEqual(JSON.parse(json));
    }),
    SEED,
  );
});

test("a fenced block is preferred to brackets before it, and is not enough for strict", () => {
  fc.assert(
    fc.property(prose, answer, fc.constantFrom("", "json", "JSON"), (words, json, language) => {
      const reply = `${words} [1]\n\`\`\`sh\nls\n\`\`\`\n\`\`\`${language}\n${json}\n\`\`\`\n${words}`;
      for (const mode of ["fenced", "compat"]) expect(parseJsonObject(reply, { mode })).toEqual(JSON.parse(json));
      expect(() => parseStrictJsonObject(reply)).toThrow("Could not parse JSON");
    }),
    SEED,
  );
});

test("only compat finds the first value in prose, past brackets that hold no JSON", () => {
  fc.assert(
    fc.property(prose, fc.constantFrom("", "{so}", "[a link]", "{ oops"), answer, (words, decoy, json) => {
      const reply = `${words}${decoy} ${json} ${words} {"later":1}`;
      expect(extractJsonObject(reply)).toEqual(JSON.parse(json));
      expect(() => parseJsonObject(reply, { mode: "fenced" })).toThrow(reply);
    }),
    SEED,
  );
});

test.each(["", " \n", undefined])("%j is called empty", (reply) => {
  expect(() => extractJsonObject(reply)).toThrow("got empty text");
});

test("the search gives up in a long reply of open brackets", () => {
  expect(extractJsonObject(`${"{".repeat(100)}[1]`)).toEqual([1]);
  expect(() => extractJsonObject(`${"{".repeat(100_000)}[1]`)).toThrow("Could not parse JSON");
});
