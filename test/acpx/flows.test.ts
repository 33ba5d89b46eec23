// The same flow files under the real acpx and under acpbus: what they print, how they exit and what they leave.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { readJson } from "../flows/support.ts";
import { test } from "./acpx.ts";
import { recorded } from "./recorded.ts";

const flow = (definition) =>
  `import { acp, action, checkpoint, compute, decision, decisionEdge, defineFlow, extractJsonObject, shell } from "acpx/flows";
  export default defineFlow({ name: "My Flow!", startAt: "a", ${definition} });`;

const EVERY_NODE = flow(`
  run: { title: ({ input, flowName }) => flowName + " for " + input.who },
  nodes: {
    a: compute({ run: ({ input, outputs }) => ({ round: (outputs.a?.round ?? 0) + 1, again: !outputs.a, who: input.who }) }),
    tell: acp({ prompt: ({ outputs }) => "remember " + outputs.a.who + " ; echo  noted " }),
    same: acp({ prompt: () => [{ type: "text", text: "recall" }] }),
    apart: acp({ session: { isolated: true }, prompt: () => "recall" }),
    parsed: acp({ session: { handle: "other" }, prompt: () => 'echo so {"n": [1]} it is', parse: (text) => extractJsonObject(text) }),
    pick: decision({ question: 'echo {"route":"left","reason":"why"} ; think ', choices: ["left", "right"] }),
    run: shell({
      exec: () => ({ command: "sh", args: ["-c", "cat; echo $X >&2; exit 3"], stdin: "in", env: { X: "y" }, allowNonZeroExit: true }),
      parse: ({ durationMs, ...result }) => result,
    }),
    act: action({ run: async ({ runShell }) => { const { durationMs, ...result } = await runShell({ command: "false" }); return result; } }),
    broken: compute({ run: () => { throw new Error("no good"); } }),
    slow: action({ timeoutMs: 50, run: () => new Promise((resolve) => setTimeout(resolve, 500)) }),
    look: compute({ run: ({ results, state }) => ({
      results: Object.values(results).map(({ attemptId, nodeType, outcome }) => [attemptId, nodeType, outcome]),
      error: results.broken.error,
      state: [state.flowName, state.status, state.currentNode, state.steps.length],
    }) }),
    end: checkpoint({ summary: "Look it over" }),
  },
  edges: [
    { from: "a", switch: { on: "$.again", cases: { true: "a", false: "tell" } } },
    ...[["tell", "same"], ["same", "apart"], ["apart", "parsed"], ["parsed", "pick"], ["run", "act"], ["act", "broken"], ["look", "end"]]
      .map(([from, to]) => ({ from, to })),
    decisionEdge({ from: "pick", choices: ["left", "right"], cases: { left: "run", right: "end" } }),
    { from: "broken", switch: { on: "$result.outcome", cases: { failed: "slow" } } },
    { from: "slow", switch: { on: "$result.outcome", cases: { timed_out: "look" } } },
  ]`);

/** Without what differs from run to run. */
const settled = (text) => text.replaceAll(/\S*\d{4}-\d\d-\d\dT\d{9}Z-my-flow-[\da-f]{8}/g, "RUN");

/** Without the keys that acpbus has more often, or alone. */
const keysOf = (object) =>
  Object.keys(object)
    .filter((key) => !["usage", "agentArgv", "trace"].includes(key))
    .toSorted();

function leftIn(runDir) {
  const state = readJson(runDir, "projections/run.json");
  const files = readdirSync(runDir, { recursive: true }).map((path) => path.replace(/-[\da-f]{8,}/, ""));
  const trace = readFileSync(join(runDir, "trace.ndjson"), "utf8").trim().split("\n").map(JSON.parse);
  return {
    files: [...new Set(files)].toSorted(),
    manifest: keysOf(readJson(runDir, "manifest.json")),
    flow: readJson(runDir, "flow.json"),
    state: keysOf(state),
    steps: state.steps.map((step) => [step.attemptId, step.outcome, step.rawText, keysOf(step)]),
    trace: trace
      .filter(({ type }) => !["node_heartbeat", "action_prepared"].includes(type))
      .map(({ type, attemptId }) => `${type} ${attemptId}`),
  };
}

test("a flow of every kind of node gives the same outputs, and a run directory of the same shape", async ({
  box,
  acpx,
}) => {
  const args = [
    "--format",
    "json",
    "flow",
    "run",
    box.write("all.flow.ts", EVERY_NODE),
    "--input-json",
    '{"who":"teal"}',
  ];
  const read = ({ stdout }) => {
    const { runId, runDir, sessionBindings, ...result } = JSON.parse(stdout);
    const bindings = Object.values(sessionBindings).map((binding) => [binding.handle, keysOf(binding)]);
    return JSON.parse(
      JSON.stringify({ ...result, runId: settled(runId), bindings, ...leftIn(runDir) }).replaceAll(box.root, "ROOT"),
    );
  };
  const [theirs, ours] = [
    await recorded("flow of every node", async () => read(await acpx(args))),
    read(await box.run(args)),
  ];
  expect(theirs).toMatchObject({ status: "waiting", outputs: { same: "teal", apart: "(nothing)" } });
  expect(ours).toEqual(theirs);
});

const only = (node, more = "") => flow(`nodes: { a: ${node} }, edges: [], ${more}`);

test("text, quiet output and exit codes are the same", async ({ box, acpx }) => {
  const cases = [
    [0, "text", only("compute({ run: () => ({ é: [1, null] }) })", 'run: { title: "T" }')],
    [0, "text", only("checkpoint({ summary: 'Look' })")],
    [0, "quiet", only("acp({ prompt: () => 'ask edit' })")],
    [1, "quiet", only("shell({ exec: () => ({ command: 'false' }) })")],
    [3, "quiet", only("acp({ timeoutMs: 300, prompt: () => 'sleep 60000' })")],
    [2, "quiet", only("compute({ run: () => 1 })", "permissions: { requiredMode: 'approve-all' }")],
    [
      1,
      "quiet",
      flow(
        "nodes: { a: compute({ run: () => ({ x: 1 }) }) }, edges: [{ from: 'a', switch: { on: '$.x', cases: { 2: 'a' } } }]",
      ),
    ],
  ];
  for (const [index, [exit, format, source]] of cases.entries()) {
    const args = ["--deny-all", "--format", format, "flow", "run", box.write("one.flow.ts", source)];
    const read = ({ code, stdout }) => [code, settled(stdout).replaceAll(box.root, "ROOT")];
    const [theirs, ours] = [
      await recorded(`flow ${index}`, async () => read(await acpx(args))),
      read(await box.run(args)),
    ];
    expect.soft(theirs[0], source).toBe(exit);
    expect.soft(ours, source).toEqual(theirs);
  }
});
