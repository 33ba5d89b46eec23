import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { test as farmTest } from "../support/farm.ts";
import { hasTerminal } from "../support/sandbox.ts";
import { chain, flowSource, test } from "./support.ts";

test("a step that spins, exits, throws or leaks harms no other, and leaves no process", async ({ flows }) => {
  const { outputs } = await flows.run(
    chain(`all: parallel({ onFailure: "collect", branches: {
      spins: compute({ timeoutMs: 1500, run() { for (;;); } }),
      exits: action({ run: () => process.exit(7) }),
      throws: compute({ run() { throw new Error("boom"); } }),
      circular: compute({ run() { const a = {}; a.a = a; return a; } }),
      steady: action({ run: () => sleep(1700, "fine") }),
    } }),
    leaks: action({ run: async () => (await import("node:child_process")).execSync("setsid sleep 60 >/dev/null 2>&1 & echo $!").toString().trim() }),
    gone: compute({ run: ({ outputs }) => !existsSync("/proc/" + outputs.leaks) || readFileSync("/proc/" + outputs.leaks + "/stat", "utf8").includes(") Z ") })`),
  );
  expect(outputs.all).toEqual({
    spins: { outcome: "timed_out", error: "Timed out after 1500ms" },
    exits: { outcome: "failed", error: "The flow's process exited with code 7." },
    throws: { outcome: "failed", error: "boom" },
    circular: { outcome: "failed", error: expect.stringContaining("cannot be stored") },
    steady: { outcome: "ok", output: "fine" },
  });
  expect([outputs.gone, flows.processes()]).toEqual([true, []]);
});

test("a map keeps its limit and its order, and a branch has its own outputs and conversation", async ({
  box,
  flows,
}) => {
  const { outputs } = await flows.run(
    chain(`base: compute({ run: () => "x" }), all: map({ over: () => ["a", "b", "c", "d"], concurrency: 2, each: {
      steps: {
        enter: action({ run: async ({ item }) => { mark("+"); while (readFileSync("ledger", "utf8").length < 4) await sleep(5); return item; } }),
        ask: acp({ prompt: ({ outputs, index }) => "remember " + outputs.base + outputs.enter + index + " ; recall ; mark ledger -" }),
      },
      edges: [["enter", "ask"]],
    } }), none: map({ over: () => [], each: compute({ run() {} }) })`),
  );
  expect([outputs.all, outputs.none]).toEqual([["xa0", "xb1", "xc2", "xd3"], []]);
  const atOnce = box
    .ledger()
    .map((_, index, all) => all.slice(0, index + 1).reduce((sum, mark) => sum + Number(`${mark}1`), 0));
  expect(Math.max(...atOnce)).toBe(2);
});

test("the first failure cancels the other branches, and a retry or a resume runs only those that have not finished", async ({
  box,
  flows,
}) => {
  const { runId, ...failure } = await flows.failure(
    chain(`all: parallel({ retry: { attempts: 2, backoffMs: 0 }, branches: {
      quick: action({ run: () => mark("quick") }),
      slow: shell({ exec: () => sh("until [ -e fixed ]; do sleep 0.01; done") }),
      broken: { steps: { after: compute({ run: async ({ state }) => { await until("ledger"); await sleep(200); } }), check: shell({ exec: () => sh("[ -e fixed ]") }) }, edges: [["after", "check"]] },
    } })`),
  );
  expect(failure).toMatchObject({ exit: 1, message: expect.stringMatching(/^all\[broken\]: Shell action failed/) });
  box.write("fixed");
  await flows.json("resume", runId);
  const steps = await flows.steps(runId);
  const outcomes = (node) => steps.filter((step) => step.startsWith(`${node}#`)).map((step) => step.split(" ")[1]);
  expect(["all[quick]", "all[slow]", "all[broken].after", "all[broken].check", "all"].map(outcomes)).toEqual([
    ["ok"],
    ["cancelled", "cancelled", "ok"],
    ["ok"],
    ["failed", "failed", "ok"],
    ["failed", "failed", "ok"],
  ]);
});

test("checkpoints in branches are answered one at a time", async ({ flows }) => {
  const { runId, waitingOn } = await flows.run(chain(`all: map({ over: () => [1, 2], each: checkpoint() })`));
  const second = await flows.json("resume", runId, "--input-json", '"first"');
  const { outputs } = await flows.json("resume", runId, "--input-json", '"second"');
  expect([waitingOn, second.waitingOn, outputs]).toEqual(["all[0]", "all[1]", { all: ["first", "second"] }]);
});

test("a decision takes a label or JSON, and asks again a bounded number of times", async ({ flows }) => {
  const decide = (reply, more = "") => `decision({ prompt: "echo ${reply} ; think", choices: ["yes", "no"], ${more} })`;
  const { outputs } = await flows.run(
    chain(`plain: ${decide("**Yes.**")}, json: ${decide(String.raw`{\"verdict\": \"no\"}`)}`),
  );
  expect(outputs).toEqual({ plain: "yes", json: "no" });
  const { runId, message } = await flows.failure(chain(`vague: ${decide("perhaps", "reasks: 1")}`));
  expect([message, (await flows.json("show", runId)).usage.turns]).toEqual([
    expect.stringContaining('expected one of "yes", "no"'),
    2,
  ]);
});

test("bad input, a missing grant and a broken flow are refused before any step, and leave no run", async ({
  box,
  flows,
}) => {
  const definition = (more) =>
    `{ id: "strict", input: { ticket: "string", count: "number?" }, steps: { a: action({ run: () => mark("ran") }) }, ${more} }`;
  const refusal = async (more, ...flags) => {
    const { exit, message } = await flows.failure(definition(more), ...flags);
    return [exit, message.split("\n")[0]];
  };
  const good = ["--input-json", '{"ticket":"t"}'];
  expect(await refusal("")).toEqual([2, `The flow's input lacks the field "ticket".`]);
  expect(await refusal("", "--input-json", '{"tikcet":"t"}', "--no-wait")).toEqual([
    2,
    expect.stringContaining('the nearest is "ticket"'),
  ]);
  expect(await refusal("", "--input-json", "{")).toEqual([2, expect.stringContaining("not valid JSON")]);
  expect(await refusal(`edges: [["a", "b"]]`, ...good)).toEqual([1, expect.stringContaining("unknown to-node: b")]);
  expect(await refusal("oops(", ...good)).toEqual([1, expect.stringContaining("cannot be loaded")]);
  box.writeConfig({ defaultPermissions: "approve-all" });
  expect(await refusal(`permissions: { requiredMode: "approve-all", requireExplicitGrant: true }`, ...good)).toEqual([
    2,
    expect.stringContaining("an explicit approve-all grant"),
  ]);
  expect([box.ledger(), await flows.json("list")]).toEqual([[], []]);
});

test("a step's worktree is its own, and is kept with its diff only if it was changed", async ({ box, flows }) => {
  rmSync(box.path(".git"), { recursive: true });
  const git = (...args) =>
    execFileSync("git", ["-c", "user.name=test", "-c", "user.email=test@example.invalid", ...args], {
      cwd: box.project,
    });
  git("init", "--quiet");
  git("commit", "--quiet", "--allow-empty", "--message", "first");
  const { outputs } = await flows.run(
    chain(`agent: acp({ worktree: true, prompt: () => "mark made.txt here" }), shell: shell({ worktree: true, exec: () => sh("pwd") }),
      seen: compute({ run: ({ results }) => [results.agent.worktree, results.shell.worktree] })`),
  );
  expect(outputs.seen).toMatchObject([{ files: ["made.txt"], patch: expect.stringContaining("+here") }, { files: [] }]);
  expect(
    [box.path("made.txt"), join(outputs.seen[0].path, "made.txt"), outputs.shell.stdout.trim()].map(existsSync),
  ).toEqual([false, true, false]);
});

test.skipIf(!hasTerminal)(
  "a terminal shows the steps as they run, and is asked the agent's questions",
  async ({ box, flows }) => {
    const running = box.onTerminal([
      "flow",
      "run",
      flows.write(chain(`first: compute({ run: () => until("gate") }), edit: acp({ prompt: () => "ask edit" })`)),
    ]);
    await expect.poll(() => running.output.stdout).toMatch(/first \(\ds\)/);
    box.open();
    await expect.poll(() => running.output.stdout).toMatch(/y\/N/i);
    running.child.stdin.write("y\n");
    expect((await running).stdout).toMatch(/✓ first.*✓ edit[^\n]*15 tokens.*"edit": "allow/s);
  },
);

farmTest("a step runs on a pool, under its offer", async ({ farm }) => {
  const [{ hub }, worker] = [farm, farm.host("w1", { offer: { pools: ["ci"] } })];
  worker.env.WHOSE = "worker's";
  await farm.join("worker", worker);
  const steps = `here: acp({ agent: "fx", prompt: () => "env WHOSE" }), there: acp({ agent: "fx", on: "ci", prompt: () => "env WHOSE" })`;
  hub.env.WHOSE = "caller's";
  const { outputs, runDir } = await hub.ask("flow", "run", hub.write("far.flow.ts", flowSource(chain(steps))));
  expect(outputs).toEqual({ here: "caller's", there: "worker's" });
  const { sessions } = JSON.parse(readFileSync(join(runDir, "manifest.json"), "utf8"));
  expect(readFileSync(join(runDir, sessions[1].eventsPath), "utf8")).toContain("worker's");
  await expect.poll(() => worker.pids("agent")).toEqual([]);
});
