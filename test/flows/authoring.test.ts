import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, inject, vi } from "vitest";
import { repoRoot } from "../support/tools.ts";
import { readJson, test } from "./support.ts";

const example = (name) => join(repoRoot, "examples", "flows", `${name}.flow.ts`);
const input = (value) => ["--input-json", JSON.stringify(value)];

test("the examples pass the check, and run", async ({ box, flows }) => {
  for (const name of ["triage", "fix-until-green", "review", "sign-off"])
    expect([name, (await flows.json("check", example(name))).problems]).toEqual([name, []]);
  const triaged = await flows.json("run", example("triage"), ...input({ ticket: " ; echo \ndefect\n ; think" }));
  expect(Object.keys(triaged.outputs)).toEqual(["sort", "diagnose"]);

  const fixing = (command) =>
    flows.cli("run", example("fix-until-green"), "--approve-all", ...input({ command, rounds: 2 }));
  expect(JSON.parse((await fixing("echo x \\; mark fixed yes; [ -e fixed ]")).stdout).outputs.test.exitCode).toBe(0);
  expect((await fixing("false")).stdout).toContain("still fails");

  box.writeConfig({
    agents: { claude: { argv: [...box.agentCommand, "--name", "claude"] }, gemini: { argv: ["false"] } },
  });
  const { outputs } = await flows.json("run", example("review"), ...input({ subject: "it" }));
  expect(Object.values(outputs.reviews).map(({ outcome }) => outcome)).toEqual(["ok", "ok", "failed"]);

  const { runId } = await flows.json("run", example("sign-off"), ...input({ file: "NOTES.md" }));
  await flows.json("resume", runId, ...input({ approved: false, comment: "Shorter" }));
  await flows.json("resume", runId, ...input({ approved: true }));
  expect(readFileSync(box.path("NOTES.md"), "utf8")).toContain("Shorter");
});

test("check finds what a run would meet only later, and neither it nor graph runs a step or a supervisor", async ({
  box,
  flows,
}) => {
  const file = flows.write(`{ id: "faulty", steps: {
    sort: decision({ prompt: "?", choices: ["a", "b"] }),
    'say "<b>"': action({ run: () => mark("ran") }),
    lost: map({ over: () => [], each: { steps: { one: checkpoint(), two: checkpoint() } } }),
  }, edges: [["sort", 'say "<b>"', (out) => out === "a"]] }`);
  const checked = await box.acpbus(["flow", "check", file]);
  expect([checked.code, checked.stdout]).toEqual([
    1,
    `Decision sort has no edge for "b"\nNo edge leads to node lost\nNo edge leads to node two (in lost[each])\n`,
  ]);
  expect((await box.acpbus(["flow", "graph", file])).stdout).toBe(`flowchart TD
  n0{"sort: agent"}
  n1["say #34;#60;b#62;#34;: function"]
  subgraph n2["lost: map"]
    n3[/"one: checkpoint"/]
    n4[/"two: checkpoint"/]
  end
  n0 -->|"a"| n1
  start((start)) --> n0
`);
  expect([box.ledger(), box.processes()]).toEqual([[], []]);
});

test("any kind of module may import either name, also beside an installed acpx, and a plain object is refused", async ({
  box,
  flows,
}) => {
  box.write(
    "node_modules/acpx/package.json",
    JSON.stringify({ name: "acpx", type: "module", exports: { "./flows": "./flows.js" } }),
  );
  box.write(
    "node_modules/acpx/flows.js",
    `export const defineFlow = (flow) => flow, compute = (node) => ({ nodeType: "compute", ...node });`,
  );
  const step = `compute({ run: () => 1 })`;
  box.write("a.cjs", `const { compute } = require("acpbus/flows"); exports.a = ${step};`);
  box.write("b.mjs", `import { compute } from "acpx/flows"; export const b = ${step};`);
  box.write(
    "c.ts",
    `import { compute, type FlowNode } from "acpbus/flows"; export const c: FlowNode = await Promise.resolve(${step});`,
  );
  const body = `{ id: "modules", steps: { a, b, c }, edges: [["a", "b"], ["b", "c"]] }`;
  const imports = `\ufeffimport { defineFlow } from "acpx/flows";\r\nimport { a } from "./a.cjs";\r\nimport { b } from "./b.mjs";\r\nimport { c } from "./c.js";\r\n`;
  expect(
    (await flows.json("run", box.write("flow.mjs", `${imports}export default defineFlow(${body});`))).outputs,
  ).toEqual({ a: 1, b: 1, c: 1 });
  expect((await flows.cli("run", box.write("plain.mjs", `${imports}export default ${body};`))).stdout).toContain(
    "must export default defineFlow",
  );
});

test("FlowRunner runs a flow in this process, with services, and starts no supervisor", async ({ box }) => {
  for (const [name, value] of Object.entries(box.env)) vi.stubEnv(name, value);
  const { FlowRunner, acp, action, compute, defineFlow } = await import(join(inject("dist"), "flows.js"));
  const runner = new FlowRunner({
    resolveAgent: (profile = "mine") => ({ agentName: profile, agentCommand: box.agent, cwd: box.project }),
    permissionMode: "approve-reads",
    services: { double: (text) => text + text },
    outputRoot: box.path("runs"),
  });
  const flowOf = (last) =>
    defineFlow({
      name: "embedded",
      startAt: "ask",
      nodes: { ask: acp({ prompt: ({ input }) => `echo ${input.word}` }), last },
      edges: [{ from: "ask", to: "last" }],
    });
  const doubling = action({
    run: async ({ services, outputs, runShell }) =>
      (await runShell({ command: "cat", stdin: services.double(outputs.ask) })).stdout,
  });
  const { runDir, state } = await runner.run(flowOf(doubling), { word: "hi" });
  expect([state.status, state.outputs]).toEqual(["completed", { ask: "hi", last: "hihi" }]);
  expect(readJson(runDir, readJson(runDir, "manifest.json").sessions[0].recordPath).messages).toHaveLength(2);
  await expect(
    runner.run(flowOf(compute({ timeoutMs: 20, run: () => new Promise(() => {}) })), { word: "hi" }),
  ).rejects.toThrow("Timed out after 20ms");
  vi.unstubAllEnvs();
  expect([box.pids("supervisor"), box.pids("agent")]).toEqual([[], []]);
});
