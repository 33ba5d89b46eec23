import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { jsonError, jsonLines } from "../support/sandbox.ts";
import { chain, readJson, test } from "./support.ts";

test("a checkpoint is continued once with its answer, in the run's own directory and mode", async ({ box, flows }) => {
  const steps = `before: acp({ prompt: () => "remember teal" }), ask: checkpoint({ summary: "Sure?" }),
    after: acp({ prompt: ({ outputs }) => "recall ; write " + process.cwd() + "/made " + outputs.ask.word }), again: checkpoint()`;
  const { runId, runDir, ...waiting } = await flows.run(chain(steps), "--approve-all");
  expect([waiting, flows.processes()]).toMatchObject([
    { status: "waiting", waitingOn: "ask", statusDetail: "Sure?" },
    [],
  ]);
  await box.stopSupervisor();
  const resume = () =>
    box.acpbus(
      ["--format", "json", "flow", "resume", runId, "--input-json", '{"word": "yes", /* as people write it */}'],
      { cwd: box.root },
    );
  const resumed = JSON.parse((await resume()).stdout);
  expect(resumed).toMatchObject({
    status: "waiting",
    waitingOn: "again",
    outputs: { ask: { word: "yes" }, after: "tealwritten" },
  });
  expect(readFileSync(box.path("made"), "utf8")).toBe("yes");
  expect((await flows.json("resume", runId)).status).toBe("completed");
  expect(jsonError(await resume()).message).toContain("takes no input");
  expect(await flows.steps(runId)).toEqual(["before#1 ok", "ask#1 ok", "after#1 ok", "again#1 ok"]);
  expect(readJson(runDir, "projections/run.json")).toMatchObject({
    status: "completed",
    usage: { turns: 2, tokens: { totalTokens: 30 } },
  });
  expect(
    jsonLines(readFileSync(join(runDir, "trace.ndjson"), "utf8"))
      .map(({ seq }) => seq)
      .every((seq, index) => seq === index + 1),
  ).toBe(true);
  expect((await flows.json("prune")).pruned).toEqual([runId]);
  expect([existsSync(runDir), (await flows.cli("show", runId)).code]).toEqual([false, 4]);
});

test("a failed run goes on from its failed step, unless a file of the flow has changed", async ({ box, flows }) => {
  const helper = box.write(
    "lib/check.mjs",
    `import { shell } from "acpbus/flows"; export const check = shell({ exec: () => ({ command: "ls", args: ["ready"] }) });`,
  );
  flows.write(chain(`once: action({ run: () => mark("once") }), check`), `import { check } from "./lib/check.mjs";`);
  const runId = /resume (\S+)/.exec(jsonError(await flows.cli("run", "test.flow.ts")).message)[1];
  appendFileSync(helper, "\n// changed");
  box.write("ready");
  expect(jsonError(await flows.cli("resume", runId))).toMatchObject({
    data: { detailCode: "FLOW_CHANGED" },
    message: expect.stringContaining(`${runId} --force`),
  });
  expect((await flows.json("list"))[0].status).toBe("failed");
  expect((await flows.json("resume", runId, "--force")).status).toBe("completed");
  expect([await flows.steps(runId), box.ledger()]).toEqual([["once#1 ok", "check#1 failed", "check#2 ok"], ["once"]]);
});

test("a step that was cut off is repeated by its retry policy, and otherwise only on a resume", async ({
  box,
  flows,
}) => {
  const cutOff = (name, more = "") =>
    `${name}: shell({ exec: () => sh("echo ${name} >> ledger; [ -e ${name} ] || { touch ${name}; sleep 60; }"), ${more} })`;
  const runId = await flows.start(
    chain(`${cutOff("willing", "retry: { attempts: 2, backoffMs: 0 }")}, ${cutOff("careful")}`),
  );
  for (const step of ["willing", "careful"]) {
    await expect.poll(() => existsSync(box.path(step))).toBe(true);
    box.kill("supervisor");
    await box.acpbus(["supervisor", "start"]);
  }
  const watched = await flows.cli("watch", runId);
  expect([watched.code, jsonError(watched).data.detailCode, box.ledger()]).toEqual([
    1,
    "FLOW_INTERRUPTED",
    ["willing", "willing", "careful"],
  ]);
  expect(jsonLines(watched.stdout).flatMap(({ outcome }) => outcome ?? [])).toEqual([
    "interrupted",
    "ok",
    "interrupted",
  ]);
  expect((await flows.json("resume", runId)).status).toBe("completed");
});

test("a stopped or drained supervisor leaves the run to the next, whose agent step finds its own turn", async ({
  box,
  flows,
}) => {
  const runId = await flows.start(
    chain(
      `ask: acp({ prompt: () => "mark ledger asked ; until gate ; echo answer" }), after: action({ run: () => mark("after") })`,
    ),
  );
  await box.marked("asked");
  const draining = box.acpbus(["supervisor", "drain"]);
  await expect.poll(() => flows.processes().length).toBe(1);
  box.open();
  await draining;
  expect(box.ledger()).toEqual(["asked"]);
  expect((await flows.json("resume", runId)).outputs).toEqual({ ask: "answer" });
  expect([box.ledger(), await flows.steps(runId)]).toEqual([
    ["asked", "after"],
    ["ask#1 ok", "after#1 ok"],
  ]);
});

test("cancel and Ctrl-C end every running step, and what it started, before they return", async ({ box, flows }) => {
  const definition = chain(`all: parallel({ branches: {
    agent: acp({ prompt: () => "mark ledger agent ; sleep 60000" }),
    shell: shell({ exec: () => sh("trap '' TERM; setsid sleep 60 & echo shell >> ledger; sleep 60") }),
    spin: compute({ run() { mark("spin"); for (;;); } }),
  } })`);
  const runId = await flows.start(definition);
  await expect.poll(() => box.ledger().length).toBe(3);
  expect((await flows.json("show", runId)).running).toHaveLength(4);
  expect([await flows.json("cancel", runId), flows.processes()]).toMatchObject([{ cancelled: true }, []]);
  expect((await flows.json("cancel", runId)).cancelled).toBe(false);
  const resumed = flows.cli("resume", runId);
  await expect.poll(() => box.ledger().length).toBe(6);
  resumed.child.kill("SIGINT");
  expect([(await resumed).code, (await flows.json("list"))[0].status, flows.processes()]).toEqual([
    130,
    "cancelled",
    [],
  ]);
});

test("subscribers hear of a run, and what its code prints is stored without the caller's secrets", async ({
  box,
  flows,
}) => {
  box.env.MY_API_KEY = "hunter2hunter2";
  const { stdout } = await box.run([
    "flow",
    "run",
    flows.write(chain(`say: compute({ run: () => (console.log("key " + process.env.MY_API_KEY), 1) })`)),
  ]);
  expect(stdout).toMatch(/^key \[redacted\]\nrunId: /);
  const events = box.acpbus(["events", "--cursor", "start"]);
  await expect.poll(() => events.output.stdout).toContain("flow_result");
  expect(jsonLines(events.output.stdout)).toMatchObject([
    { type: "flow_started", flowName: "chain" },
    { type: "step_started", nodeId: "say" },
    { type: "step_result", outcome: "ok", output: 1 },
    { type: "flow_result", status: "completed", runId: /runId: (\S+)/.exec(stdout)[1] },
  ]);
});

test("a pruned run and its session stay gone after a crash, and empty input answers nothing", async ({
  box,
  flows,
}) => {
  const { runId } = await flows.run(chain(`say: acp({ prompt: () => "echo hi" }), ask: checkpoint()`));
  expect((await flows.cli("resume", runId, "--input-json", " ")).code).toBe(2);
  expect((await flows.json("resume", runId)).status).toBe("completed");
  expect((await flows.json("prune")).pruned).toEqual([runId]);
  expect((await box.json(["sessions", "prune"])).count).toBe(1);
  box.kill("supervisor", "server");
  expect([await flows.json("list"), await box.json(["sessions", "list", "--local"])]).toEqual([[], []]);
});
