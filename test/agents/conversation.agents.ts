import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { execaSync } from "execa";
import { describe, expect, test } from "vitest";
import { testedVersions } from "./adapters.ts";
import { cue, NEW_FILE_CONTENT, REFUSAL_MESSAGE, TOKENS } from "./model/script.ts";
import { expectReply, type Turn } from "./turn.ts";
import { openWorkspace } from "./workspace.ts";

describe.for(testedVersions())("$name v$protocol", (adapter) => {
  test("a second turn remembers the first", async () => {
    const { prompt } = await openWorkspace(adapter);
    expectReply(await prompt(cue("note", "walnut")), "Noted walnut.");
    expectReply(await prompt(cue("recall")), "I recall: walnut.");
  });

  test("an approved shell command runs in the project, and its output reaches the model", async () => {
    const { prompt, project } = await openWorkspace(adapter);
    const turn = await prompt(cue("shell", "expr 1234 + 4321 | tee sum.txt"));
    expectReply(turn, "5555");
    expect(turn.toolKinds).toContain("execute");
    expect(readFileSync(join(project, "sum.txt"), "utf8")).toBe("5555\n");
  });

  test("an approved edit creates a new file", async () => {
    const { prompt, project } = await openWorkspace(adapter);
    const file = join(project, "new.txt");
    const turn = await prompt(cue("create", file));
    expectReply(turn, "The tool answered");
    expect(existsSync(file), turn.transcript).toBe(true);
    expect(readFileSync(file, "utf8")).toBe(NEW_FILE_CONTENT);
  });

  test("a turn is cancelled while the model answers, and the next prompt works", async () => {
    const { acpbus, prompt, model } = await openWorkspace(adapter);
    const running = prompt(cue("stall"));
    await expect.poll(() => model.moves).toContain("stall");
    await acpbus(adapter.name, "cancel");
    expectCancelled(await running);
    expectReply(await prompt(cue("note", "hazel")), "Noted hazel.");
  });

  test("a turn is cancelled while a command runs, and the next prompt works", async () => {
    const { acpbus, prompt, project } = await openWorkspace(adapter);
    // The command never ends by itself, so only the cancel can end the turn.
    // Codex reports a command only after a moment, and until then a cancel makes it kill its own sandbox.
    const running = prompt(cue("shell", "sleep 1 && touch started && tail -f started"));
    await expect.poll(() => existsSync(join(project, "started"))).toBe(true);
    await acpbus(adapter.name, "cancel");
    expectCancelled(await running);
    await expect.poll(() => commandLines()).not.toContain("tail -f started");
    expectReply(await prompt(cue("note", "hazel")), "Noted hazel.");
    expect(readdirSync(project)).toEqual(["started"]);
  });

  test("usage is summed over turns and restarts, and what the adapter leaves out is marked", async () => {
    const { acpbus, prompt } = await openWorkspace(adapter);
    const total = async () => JSON.parse(await acpbus("--format", "json", "usage")).total;
    expectReply(await prompt(cue("shell", "expr 1234 + 4321")), "5555");
    const first = await total();
    await acpbus("supervisor", "stop");
    expectReply(await prompt(cue("note", "pecan")), "Noted pecan.");
    // The first turn calls the model twice, and the second once.
    const calls = { whole: 3, "last-call": 2, none: 0 }[adapter.reports.tokens];
    expect(await total()).toMatchObject({
      turns: 2,
      inputTokens: calls * TOKENS.input || null,
      outputTokens: calls * TOKENS.output || null,
      partial: adapter.reports.tokens === "last-call",
    });
    const { cost } = await total();
    if (!adapter.reports.cost) return expect(cost).toBeNull();
    expect(cost.USD).toBeGreaterThan(first.cost.USD);
    expect(cost.USD, "the first turn is not counted again after the restart").toBeLessThan(first.cost.USD * 2);
  });

  test("the conversation is reloaded after the supervisor is stopped", async () => {
    const { acpbus, prompt } = await openWorkspace(adapter);
    expectReply(await prompt(cue("note", "pecan")), "Noted pecan.");
    await acpbus("supervisor", "stop");
    expectReloaded(await prompt(cue("recall")), "pecan");
  });

  test("the conversation is reloaded after the supervisor is killed", async () => {
    const { acpbus, prompt } = await openWorkspace(adapter);
    expectReply(await prompt(cue("note", "almond")), "Noted almond.");
    const { pid } = JSON.parse(await acpbus("--format", "json", "supervisor", "status")) as { pid: number };
    process.kill(pid, "SIGKILL");
    await expect.poll(() => existsSync(`/proc/${pid}`)).toBe(false);
    expectReloaded(await prompt(cue("recall")), "almond");
  });

  test("HTTP 400 from the model fails the turn", async () => {
    const { prompt, run, model } = await openWorkspace(adapter);
    const turn = await prompt(cue("refuse"));
    expect(model.moves, turn.transcript).toContain("refuse");
    expect(turn.exitCode, turn.transcript).toBe(1);
    if (!adapter.speaksV2) return;
    const quiet = await run(["--approve-all", "--format", "quiet", adapter.name, cue("refuse")]);
    expect(quiet).toMatchObject({ exitCode: 1, stderr: expect.stringContaining(REFUSAL_MESSAGE) });
  });
});

const commandLines = () => execaSync("ps", ["-A", "-o", "args="], { lines: true }).stdout;

function expectCancelled(turn: Turn): void {
  expect(turn, turn.transcript).toMatchObject({ exitCode: 0, stopReason: "cancelled" });
}

function expectReloaded(turn: Turn, note: string): void {
  expectReply(turn, `I recall: ${note}.`);
  expect(turn.reply, "replayed history is not part of the answer").not.toContain("Noted");
}
