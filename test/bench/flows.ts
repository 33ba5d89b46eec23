// Flows: two rows beside acpx, and what a step costs in a long run and in a map.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { median } from "./measure.ts";
import { printedOnce, type Row } from "./rows.ts";
import type { Sandbox } from "./sandbox.ts";
import type { Study } from "./studies.ts";

const AGENT_STEPS = 20;

/** Repeats `step`, whose output counts the rounds, until it has run `input.steps` times. */
const loop = (step: string) => `{
  name: "loop", startAt: "step",
  nodes: { step: ${step}, end: compute({ run: ({ outputs }) => "ran " + outputs.step.round }) },
  edges: [{ from: "step", switch: { on: "$.more", cases: { true: "step", false: "end" } } }],
}`;
const counted = "(round) => ({ round, more: round < input.steps })";

const FLOWS = {
  trivial: `{ name: "one", startAt: "a", nodes: { a: compute({ run: () => "ran " + 1 }) }, edges: [] }`,
  agent: loop(`acp({
    prompt: ({ outputs }) => "echo " + ((outputs.step?.round ?? 0) + 1),
    parse: (text, { input }) => (${counted})(Number(text)),
  })`),
  compute: loop(`compute({ run: ({ input, outputs }) => (${counted})((outputs.step?.round ?? 0) + 1) })`),
  shellMap: mapOf(`shell({ exec: () => ({ command: "sleep", args: ["1"] }) })`),
  actionMap: mapOf(`action({ run: () => new Promise((resolve) => setTimeout(resolve, 1000, true)) })`),
  agentMap: mapOf(`acp({ prompt: () => "sleep 1000 ; echo done" })`),
};

function mapOf(step: string): string {
  return `{
    id: "map",
    steps: {
      all: flows.map({ over: ({ input }) => Array.from({ length: input.steps }, (_, n) => n), concurrency: 20, each: ${step} }),
      end: compute({ run: ({ outputs }) => "ran " + outputs.all.filter(Boolean).length }),
    },
    edges: [["all", "end"]],
  }`;
}

async function runFlow(sandbox: Sandbox, name: keyof typeof FLOWS, steps: number): Promise<number> {
  const file = join(sandbox.folder, `${name}.flow.ts`);
  const head = `import * as flows from "acpx/flows";\nconst { acp, action, compute, shell } = flows;`;
  writeFileSync(file, `${head}\nexport default flows.defineFlow(${FLOWS[name]});`);
  return printedOnce(
    await sandbox.run("text", "flow", "run", file, "--input-json", JSON.stringify({ steps })),
    `"ran ${steps}"`,
  );
}

const row = (work: string, name: keyof typeof FLOWS, steps: number, more: Partial<Row>): Row => ({
  work,
  samples: 11,
  prepare: (sandbox) => runFlow(sandbox, name, steps),
  sample: (sandbox) => runFlow(sandbox, name, steps),
  ...more,
});

export const flowRows = [
  row(`A flow of ${AGENT_STEPS} agent steps`, "agent", AGENT_STEPS, { target: 20, samples: 7, acpxSamples: 2 }),
  row("A flow of one trivial step", "trivial", 1, { target: 2, acpxSamples: 5 }),
];

export const flowStudies: Study[] = [
  {
    work: "flow steps",
    async run(sandbox) {
      const short = [];
      for (let round = 0; round < 5; round++) short.push(await runFlow(sandbox, "compute", 1));
      const findings = [];
      for (const steps of [1000, 10_000]) {
        const value = ((await runFlow(sandbox, "compute", steps)) - median(short)) / steps;
        findings.push({ work: `A step in a flow of ${steps.toLocaleString("en")}`, value, unit: " ms", limit: 5 });
      }
      for (const kind of ["shell", "action", "agent"] as const) {
        const work = `A map of 100 one-second ${kind} steps, 20 at a time`;
        findings.push({ work, value: await runFlow(sandbox, `${kind}Map`, 100), unit: " ms", limit: 6000 });
      }
      return findings;
    },
  },
];
