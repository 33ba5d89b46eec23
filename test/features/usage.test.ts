import { expect } from "vitest";
import { succeeded, test } from "../support/sandbox.ts";
import { chunk, parsed, usePuppet } from "./support.ts";

const tokens = (totalTokens) => ({ inputTokens: totalTokens - 1, outputTokens: 1, totalTokens });
const costSoFar = (amount) => ({ sessionUpdate: "usage_update", used: 1, size: 2, cost: { amount, currency: "USD" } });
const turn = (usage, ...updates) => JSON.stringify({ updates: [...updates, chunk("hi")], result: { usage } });
const usage = (box, ...args) => parsed(box.acpbus(["--format", "json", ...args]));

test("turns add up by agent, session and day, and cost is not counted twice", async ({ box }) => {
  expect(await succeeded(box.acpbus(["usage"]))).toBe("No usage yet\n");
  await box.newSession();
  await box.say("hi");
  const fixture = box.agent;
  usePuppet(box);
  const session = await box.newSession(["--name", "paid"]);
  await box.say(turn(tokens(100), costSoFar(0.25)), ["-s", "paid"]);
  expect((await box.prompt(turn(tokens(200), costSoFar(0.75)), ["-s", "paid"])).stderr).toMatch(
    /total=200\n.*cost: 0\.5 USD/,
  );

  const paid = { turns: 2, totalTokens: 300, cachedReadTokens: null, partial: false, cost: { USD: 0.75 } };
  const report = await usage(box, "usage");
  expect(report.total).toMatchObject({ turns: 3, totalTokens: 315, cost: { USD: 0.75 } });
  expect(report.agents).toHaveLength(2);
  expect(report.sessions.find(({ name }) => name === "paid")).toMatchObject({ session, ...paid });
  expect(report.days.reduce((sum, { totalTokens }) => sum + totalTokens, 0)).toBe(315);
  expect(await usage(box, "--agent", fixture, "usage", "--by", "agent")).toEqual({
    action: "usage",
    agents: [expect.objectContaining({ totalTokens: 15, cost: null })],
    total: expect.objectContaining({ turns: 1 }),
  });
  expect(await succeeded(box.run(["status", "-s", "paid"]))).toMatch(/^tokens: .*total=300\ncost: 0\.75 USD$/m);
});

test("what an agent does not report is unknown, never 0, and makes a sum a lower bound", async ({ box }) => {
  usePuppet(box);
  await box.newSession();
  expect((await box.prompt(turn())).stderr).toBe("");
  await box.say(turn({ inputTokens: 0, outputTokens: 0, totalTokens: 0 }));
  expect((await usage(box, "usage")).total).toMatchObject({
    turns: 2,
    inputTokens: null,
    totalTokens: null,
    cost: null,
  });
  expect(await succeeded(box.acpbus(["usage", "--by", "agent"]))).toMatch(/ 2( +unknown){5}\n$/);
  await box.say(turn(tokens(100)));
  expect(await succeeded(box.acpbus(["--format", "quiet", "usage"]))).toBe("100+\n");
});

test.for([
  { name: "claude-agent-acp", version: "0.76.0", total: 0.75 },
  { name: "claude-agent-acp", version: "0.117.1", total: 0.5 },
])("after a reload, $name $version has cost $total in all", async ({ total, ...agentInfo }, { box }) => {
  usePuppet(box, { initialize: { agentInfo } });
  await box.newSession();
  await box.say(turn(tokens(1), costSoFar(0.25)));
  await box.stopSupervisor();
  await box.say(turn(tokens(1), costSoFar(0.5)));
  expect((await box.status()).usage.cost).toEqual({ USD: total });
});

const tool = { sessionUpdate: "tool_call", toolCallId: "call", title: "a tool", status: "completed" };
const modelCall = (total) => chunk("", { _meta: { usage: tokens(total) } });

test.for([
  { name: "opencode", version: "1.0.0", prompt: turn(tokens(9), tool), says: "total=9 (at least)\n" },
  { name: "codex-acp", version: "1.1.5", prompt: turn(tokens(9), tool), says: "total=9 (at least)\n" },
  { name: "codex-acp", version: "2.14.1", prompt: turn(tokens(9), tool), says: "total=9\n" },
  { name: "qwen-code", version: "1.0.0", prompt: turn(undefined, modelCall(4), modelCall(5)), says: "total=9\n" },
])(
  "a turn of several model calls in $name $version is counted as $says",
  async ({ name, version, prompt, says }, { box }) => {
    usePuppet(box, { initialize: { agentInfo: { name, version } } });
    expect((await box.exec(prompt, ["--approve-all"])).stderr).toContain(says);
  },
);
