import fc from "fast-check";

export const SEED = { seed: 1 };

/** Text that is dense in what JSON, Markdown and Mermaid take for syntax. */
export const awkwardText = fc.string({
  unit: fc.constantFrom(...'ab é字😀"\\{}[]()<>|#;&%`\n\r', "-->", "end", "#34;", "%%{init}%%"),
});

export const COMPUTE = { kind: "compute", address: "", calls: [] };

export const decisionNode = (choices, isLabel = true) => ({
  ...COMPUTE,
  kind: "agent",
  decision: { choices, field: "route", reasks: 0, isLabel },
});

/** `nodes` may be only their names. The first one starts. */
export function graphOf(nodes, edges = []) {
  if (Array.isArray(nodes)) nodes = Object.fromEntries(nodes.map((name) => [name, COMPUTE]));
  return { startAt: Object.keys(nodes)[0], nodes, edges };
}

export const switchEdge = (from, on, cases) => ({ from, switch: { on, cases } });
