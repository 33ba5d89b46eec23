import { expect } from "vitest";
import { test } from "./support.ts";

const POINTS = [
  "compute",
  "after compute",
  "shell",
  "shell parse",
  "after shell",
  "agent",
  "agent parse",
  "after agent",
  "action",
  "after action",
  "map",
];

const FLOW = `{
  id: "killed",
  steps: {
    compute: compute({ run: async () => (await point("compute"), new Date(86_400_000)) }),
    shell: shell({
      exec: () => sh("echo shell >> ledger; until [ -e go-shell ]; do sleep 0.01; done; echo done shell >> ledger; echo two"),
      parse: async ({ stdout }) => (await point("shell parse"), stdout.trim()),
    }),
    first: acp({ prompt: () => "remember three ; mark ledger done first" }),
    agent: acp({
      prompt: () => "mark ledger agent ; until go-agent ; mark ledger done agent ; recall",
      parse: async (text) => (await point("agent parse"), text),
    }),
    action: action({ run: async ({ outputs }) => (await point("action"), mark("done action"), outputs.compute.getUTCDate()) }),
    map: map({
      over: () => ["a", "b"],
      concurrency: 1,
      each: action({ run: async ({ item }) => (item === "b" && (await point("map")), mark("done " + item), item) }),
    }),
  },
  edges: [
    ["compute", "shell", () => point("after compute")],
    ["shell", "first", () => point("after shell")],
    ["first", "agent"],
    ["agent", "action", () => point("after agent")],
    ["action", "map", () => point("after action")],
  ],
}`;

test.for(["supervisor", "server", "flow", "CLI"])(
  "after kill -9 of the %s inside each step and between them, a resume gives the same outputs and repeats no finished step",
  async (victim, { box, flows }) => {
    const file = flows.write(FLOW, `const point = async (name) => (mark(name), await until("go-" + name), true);`);
    let cli = flows.cli("run", file);
    let runId;
    for (const point of POINTS) {
      // An interrupted run has ended its command, and only a resume takes it further.
      for (let isOver = false; !box.ledger().includes(point);) {
        void cli.then(() => (isOver = true));
        await expect.poll(() => isOver || box.ledger().includes(point)).toBe(true);
        if (isOver) [cli, isOver] = [flows.cli("resume", runId), false];
      }
      runId ??= (await flows.json("list"))[0].runId;
      // An action has finished only once its end is stored.
      if (point === "after action")
        await expect.poll(() => flows.steps(runId)).toContainEqual(expect.stringMatching(/^action#\d+ ok/));
      const doomed = flows
        .processes()
        .filter(({ command }) => victim === "supervisor" || (victim === "flow" && command.includes("flow-process")));
      if (victim === "CLI") cli.child.kill("SIGKILL");
      else if (victim === "flow")
        box.signal(
          doomed.map(({ pid }) => pid),
          "SIGKILL",
        );
      else box.kill(victim);
      await expect.poll(() => flows.processes().filter(({ pid }) => doomed.some((old) => old.pid === pid))).toEqual([]);
      if (victim === "server") await expect.poll(async () => (await flows.cli("list")).code).toBe(0);
      box.open(`go-${point}`);
    }
    await cli;
    const { status, outputs } = await flows.json("resume", runId);
    expect([status, outputs]).toEqual([
      "completed",
      { compute: "1970-01-02T00:00:00.000Z", shell: "two", first: "", agent: "three", action: 2, map: ["a", "b"] },
    ]);
    expect(box.ledger().filter((line) => line.startsWith("done"))).toEqual(
      ["shell", "first", "agent", "action", "a", "b"].map((step) => `done ${step}`),
    );
    const finished = (await flows.steps(runId))
      .filter((step) => step.endsWith(" ok"))
      .map((step) => step.split("#")[0]);
    expect(finished).toEqual(["compute", "shell", "first", "agent", "action", "map[0]", "map[1]", "map"]);
    expect(flows.processes()).toEqual([]);
  },
);
