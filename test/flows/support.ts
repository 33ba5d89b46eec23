import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test as sandboxTest } from "../support/sandbox.ts";

const IMPORTS = `import { acp, action, checkpoint, compute, decision, decisionEdge, defineFlow, map, parallel, shell } from "acpx/flows";
import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
const mark = (text) => appendFileSync("ledger", text + "\\n");
const until = async (file) => { while (!existsSync(file)) await sleep(5); };
const sh = (command, more) => ({ command, shell: true, ...more });
`;

export const flowSource = (definition, preamble = "") =>
  `${IMPORTS}${preamble}\nexport default defineFlow(${definition});\n`;

/** Steps that follow each other, in the short spelling. */
export const chain = (steps) =>
  `(() => { const steps = { ${steps} }, names = Object.keys(steps);
    return { id: "chain", steps, edges: names.slice(1).map((name, index) => [names[index], name]) }; })()`;

export const readJson = (...path) => JSON.parse(readFileSync(join(...path), "utf8"));

export const test = sandboxTest.extend({
  flows: async ({ box }, use) => {
    const flows = {
      write: (definition, preamble?) => box.write("test.flow.ts", flowSource(definition, preamble)),
      /** `flow <verb>` in JSON format, on the fixture agent. */
      cli: (...args) => box.run(["--format", "json", "flow", ...args]),
      json: (...args) => box.json(["flow", ...args]),
      run: (definition, ...flags) => flows.json("run", flows.write(definition), ...flags),
      start: async (definition, ...flags) => (await flows.run(definition, "--no-wait", ...flags)).runId,
      /** The error of a run that must fail, with its exit code. */
      async failure(definition, ...flags) {
        const { code, stdout } = await flows.cli("run", flows.write(definition), ...flags);
        const { message, data } = JSON.parse(stdout).error ?? {};
        return {
          exit: code,
          message,
          detailCode: data?.detailCode,
          runId: /flow resume (\d[\w-]+)/.exec(message)?.[1],
        };
      },
      steps: async (runId) =>
        (await flows.json("show", runId)).steps.map(({ attemptId, outcome }) => `${attemptId} ${outcome}`),
      processes: () =>
        box
          .processes()
          .filter(({ command }) => /flow-process\.cjs$|agent\.mjs|sleep/.test(command) && !/acpbus\.cjs/.test(command)),
    };
    await use(flows);
  },
});
