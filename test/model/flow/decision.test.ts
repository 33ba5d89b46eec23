import fc from "fast-check";
import { expect, test } from "vitest";
import { askAgain, howToAnswer, readDecision } from "../../../model/flow/decision.ts";
import { awkwardText, SEED } from "./support.ts";

const labels = fc.uniqueArray(fc.stringMatching(/^x[a-z]{1,5}([_-][a-z]{1,4})?$/), { minLength: 2, maxLength: 5 });
const asking = (choices, isLabel = true) => ({ choices, field: "route", isLabel });

test("a label is read through the dress that models give it", () => {
  fc.assert(
    fc.property(labels, (choices) => {
      const [label, other] = choices;
      const replies = [
        ` ${label}\r\n`,
        `**${label.toUpperCase()}**.`,
        `"${label}"`,
        `\`\`\`text\n${label}\n\`\`\``,
        `${label}\n\nIt is not ${other}.`,
        `It is not ${other}.\n\n\`${label}\`\n`,
        `Here: ${JSON.stringify({ route: label, reason: other })}`,
        JSON.stringify({ answer: label }),
        JSON.stringify([label]),
      ];
      for (const reply of replies) expect(readDecision(reply, asking(choices)), reply).toBe(label);
    }),
    SEED,
  );
});

test("a label in a sentence, or beside another, is no answer", () => {
  fc.assert(
    fc.property(labels, (choices) => {
      const [label, other] = choices;
      const replies = [
        "",
        `not ${label}`,
        `${label}?`,
        `Neither fits. The options were:\n* ${other}\n* ${label}`,
        `${label}\n${other}`,
        JSON.stringify([label, other]),
        JSON.stringify({ route: "neither", reason: label }),
      ];
      for (const reply of replies) expect(() => readDecision(reply, asking(choices)), reply).toThrow("expected one of");
    }),
    SEED,
  );
});

test("labels that differ only in case must be spelt exactly", () => {
  const choices = asking(["go", "GO"]);
  expect([readDecision("go", choices), readDecision("GO", choices)]).toEqual(["go", "GO"]);
  expect(() => readDecision("Go", choices)).toThrow('expected one of "go", "GO"');
});

test("acpx's spelling gives the whole object, if its field holds a choice exactly", () => {
  fc.assert(
    fc.property(labels, awkwardText, (choices, reason) => {
      const read = (answer) => readDecision(JSON.stringify(answer), asking(choices, false));
      const [route] = choices;
      expect(read({ route, reason })).toEqual({ route, reason });
      for (const wrong of [route.toUpperCase(), [route], undefined])
        expect(() => read({ route: wrong, reason })).toThrow("invalid route=");
      for (const wrong of [route, [route], null]) expect(() => read(wrong)).toThrow("must be a JSON object");
    }),
    SEED,
  );
});

test("the question names every choice, and so does the second asking", () => {
  fc.assert(
    fc.property(labels, fc.boolean(), (choices, isLabel) => {
      const question = howToAnswer(asking(choices, isLabel));
      expect(question.match(/\bx[\w-]+/g)).toEqual(choices);
      expect(question.includes('"route"')).toBe(!isLabel);
      expect(askAgain(asking(choices, isLabel))).toContain(question);
    }),
    SEED,
  );
});
