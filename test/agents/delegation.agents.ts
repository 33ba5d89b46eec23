// One real adapter gives work to another, through the MCP server that `--delegate` hands it.
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { selectAdapters } from "./adapters.ts";
import { callCue, cue } from "./model/script.ts";
import { openWorkspace } from "./workspace.ts";

const tested = process.env.TESTED_ADAPTERS?.split(",") ?? [];
const PAIRS = [
  { parent: "claude", child: "codex" },
  { parent: "codex", child: "claude" },
].filter(({ parent, child }) => tested.includes(parent) && tested.includes(child));

const NO_KEYS = JSON.stringify({ rules: [{ deny: "edit", path: "**/*.key" }] });

const SLOW_FLOW = `import { defineFlow, shell } from "acpbus/flows";
export default defineFlow({
  id: "slow",
  steps: { nap: shell({ exec: () => ({ command: "sh", args: ["-c", "touch napping; sleep 600"] }) }) },
});`;

describe.for(PAIRS)("$parent delegates to $child", ({ parent, child }) => {
  const tool = (name: string, input: object) =>
    callCue(parent === "claude" ? { name: `mcp__acpbus__${name}`, input } : { namespace: "mcp__acpbus", name, input });
  const delegate = (text: string, more = {}) => tool("prompt", { agent: child, text, ...more });

  async function openPair() {
    const workspace = await openWorkspace(...selectAdapters([parent, child]));
    const json = async (...args: string[]) => JSON.parse(await workspace.acpbus("--format", "json", ...args));
    await workspace.acpbus("--delegate", child, parent, "sessions", "ensure");
    return { ...workspace, json };
  }

  test("it gets the child's answer in the default mode, and an unrestricted parent's child writes", async () => {
    const { prompt, project, json, acpbus } = await openPair();
    // Its turn begins the moment that the agent is up, when the server may not be.
    expect(await acpbus("--delegate", child, parent, "exec", delegate(cue("note", "egret")))).toContain("Noted egret.");
    const noted = await prompt(delegate(cue("note", "heron"), { session: "helper" }), []);
    expect([noted.exitCode, noted.reply], noted.transcript).toEqual([0, expect.stringContaining("Noted heron.")]);
    expect(await json("ps", "--tree")).toMatchObject([
      { agent: parent, depth: 0 },
      { agent: child, name: "helper", depth: 1 },
    ]);
    const wrote = await prompt(delegate(cue("create", join(project, "made.txt"))));
    expect(existsSync(join(project, "made.txt")), wrote.transcript).toBe(true);
  });

  test("a restricted parent cannot get a file written, though its child runs", async () => {
    const { prompt, project } = await openPair();
    for (const [name, flags, isWritten] of [
      ["default.txt", [], false],
      ["private.key", ["--approve-all", "--policy", NO_KEYS], false],
      ["allowed.txt", ["--approve-all", "--policy", NO_KEYS], true],
    ]) {
      const { reply, transcript } = await prompt(delegate(cue("create", join(project, name))), flags);
      expect.soft(existsSync(join(project, name)), `${name}\n${transcript}`).toBe(isWritten);
      // Only a child that ran and asked has a refusal to report.
      if (!isWritten) expect.soft(reply, transcript).toMatch(/refused.*the parent turn/s);
    }
    const flow = await prompt(tool("run_flow", { file: "any.flow.ts" }), []);
    expect(flow.reply, flow.transcript).toContain("The parent turn is restricted");
  });

  test("cancelling the parent cancels its child, and its flow", async () => {
    const { prompt, acpbus, json, model, project } = await openPair();
    const stalled = prompt(delegate(cue("stall")));
    await expect.poll(() => model.moves).toContain("stall");
    const { requestId } = (await json("ps")).find(({ agent }) => agent === child);
    await acpbus(parent, "cancel");
    expect((await stalled).stopReason).toBe("cancelled");
    expect(await acpbus("wait", requestId)).toContain("cancelled");

    writeFileSync(join(project, "slow.flow.ts"), SLOW_FLOW);
    const flowing = prompt(tool("run_flow", { file: "slow.flow.ts" }));
    await expect.poll(() => existsSync(join(project, "napping"))).toBe(true);
    await acpbus(parent, "cancel");
    await flowing;
    await expect.poll(() => json("flow", "list")).toMatchObject([{ status: "cancelled" }]);
  });

  test("a child that outlasts the wait goes on", async () => {
    const { prompt, json, model } = await openPair();
    const { exitCode, reply, transcript } = await prompt(delegate(cue("stall"), { waitSeconds: 0 }), []);
    expect([exitCode, reply], transcript).toEqual([0, expect.stringContaining("running")]);
    await expect.poll(() => model.moves).toContain("stall");
    expect(await json("ps")).toContainEqual(expect.objectContaining({ agent: child, state: "working" }));
  });
});
