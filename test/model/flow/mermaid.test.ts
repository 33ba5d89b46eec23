import fc from "fast-check";
import { expect, test } from "vitest";
import { ONLY } from "../../../model/flow/graph.ts";
import { mermaidOf } from "../../../model/flow/mermaid.ts";
import { awkwardText, COMPUTE, decisionNode, graphOf, SEED, switchEdge } from "./support.ts";

/** A user's text in each place that takes some. */
const drawWith = (text) =>
  mermaidOf(
    graphOf(
      {
        [`1${text}x`]: decisionNode([text]),
        ask: { ...COMPUTE, kind: "agent", agent: text },
        [`2${text}x`]: { ...COMPUTE, kind: "parallel", branches: { [text]: graphOf([ONLY]) } },
        wait: { ...COMPUTE, kind: "checkpoint" },
      },
      [
        { from: `1${text}x`, to: "ask", when: "condition", chosen: [text] },
        switchEdge("ask", "$.x", { [text]: `2${text}x` }),
        { from: `2${text}x`, to: "wait", when: "condition" },
        { from: "wait", to: "ask" },
      ],
    ),
  ).join("\n");

test("each kind of step has its shape, and a fan-out is a box", () => {
  expect(drawWith("T").split(/\n */)).toEqual([
    "flowchart TD",
    'n0{"1Tx: agent"}',
    'n1("ask: T")',
    'subgraph n2["2Tx: parallel"]',
    'n4["T: compute"]',
    "end",
    'n3[/"wait: checkpoint"/]',
    'n0 -->|"T"| n1',
    'n1 -->|"T"| n2',
    'n2 -->|"if"| n3',
    "n3 --> n1",
    "start((start)) --> n0",
  ]);
});

test("a user's text stays text: it changes only the labels, holds no markup, and reads back the same", () => {
  const plain = drawWith("T").split('"');
  const text = fc.oneof(awkwardText, fc.string({ unit: "binary" })).filter(Boolean);
  fc.assert(
    fc.property(text, (text) => {
      const pieces = drawWith(text).split('"');
      const isLabel = (index) => index % 2 === 1;
      for (const label of pieces.filter((_, index) => isLabel(index)))
        expect(label.replaceAll(/#\d+;/g, "")).not.toMatch(/[#;&<>`%|\\$*()[\]{}\p{Cc}]/u);
      expect(pieces.map((piece) => piece.replaceAll(/#(\d+);/g, (_, code) => String.fromCodePoint(code)))).toEqual(
        plain.map((piece, index) => (isLabel(index) ? piece.replace("T", () => text) : piece)),
      );
    }),
    SEED,
  );
});
