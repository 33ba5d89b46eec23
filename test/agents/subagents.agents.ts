import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { testedVersions } from "./adapters.ts";
import { callCue, cue } from "./model/script.ts";
import { openBareWorkspace, openWorkspace } from "./workspace.ts";

const codexTool = (name: string, input: Record<string, string>) =>
  callCue({ namespace: "multi_agent_v1", name, input });
const claudeAgent = (prompt: string) =>
  callCue({ name: "Agent", input: { description: "Do a task", subagent_type: "general-purpose", prompt } });

describe.for(testedVersions().filter(({ speaksV2 }) => speaksV2))("$name v$protocol", (adapter) => {
  const { name } = adapter;
  const delegate = (task: string) =>
    name === "codex" ? codexTool("spawn_agent", { message: task }) : claudeAgent(task);

  test("a subagent's edit is held to the rules, also once its turn has ended", async () => {
    const { acpbus, prompt, project } = await openWorkspace(adapter);
    const policy = ["--approve-all", "--policy", JSON.stringify({ rules: [{ deny: "edit", path: "**/*.key" }] })];
    await prompt(delegate(cue("create", join(project, "allowed.txt"))), policy);
    await expect.poll(() => existsSync(join(project, "allowed.txt"))).toBe(true);
    await prompt(delegate(cue("create", join(project, "private.key"))), policy);
    await expect.poll(() => acpbus(name, "approvals", "log")).toMatch(/reject_once +edit/);
    expect(existsSync(join(project, "private.key"))).toBe(false);
  });

  test.runIf(name === "codex")("a subagent from an unrestricted turn cannot write for a restricted one", async () => {
    const { prompt, project } = await openWorkspace(adapter);
    const { reply } = await prompt(delegate(cue("create", join(project, "allowed.txt"))));
    await expect.poll(() => existsSync(join(project, "allowed.txt"))).toBe(true);
    const id = /"agent_id":"(.*?)"/.exec(reply)![1]!;
    const file = join(project, "denied.txt");
    const denying = async (tool: string, input: Record<string, string>) =>
      (await prompt(codexTool(tool, input), ["--deny-all"])).reply;
    await denying("resume_agent", { id });
    expect(await denying("send_input", { target: id, message: cue("create", file) })).toContain("submission_id");
    // For a subagent that is open, this only gives its status.
    await expect.poll(() => denying("resume_agent", { id })).toMatch(/interrupted|completed.*denied\.txt/);
    expect(existsSync(file)).toBe(false);
  });

  test.runIf(name === "claude" && adapter.protocol === 1).for([
    { how: "by name", agent: [name] },
    { how: "through a wrapper", agent: ["--agent", "sh -c 'exec claude-agent-acp'"] },
  ])("exec waits for a background subagent, when the agent is started $how", async ({ agent }) => {
    const { acpbus, project } = await openBareWorkspace(adapter);
    await acpbus("--approve-all", ...agent, "exec", delegate(cue("shell", "sleep 3 && touch late")));
    expect(existsSync(join(project, "late"))).toBe(true);
  });
});
