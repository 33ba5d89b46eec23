// What goes beyond a plain turn, in each version of ACP. The conversation and permissions scenarios run in both too.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { testedVersions } from "./adapters.ts";
import { callCue, cue, NEW_FILE_CONTENT } from "./model/script.ts";
import { expectReply } from "./turn.ts";
import { openBareWorkspace, openWorkspace } from "./workspace.ts";

const occurrences = (word: string, request: unknown) => JSON.stringify(request).split(word).length - 1;

describe.for(testedVersions().filter(({ speaksV2 }) => speaksV2))("$name v$protocol", (adapter) => {
  const { name } = adapter;

  test("text output shows a command's output and an edit's diff", async () => {
    const { acpbus, project } = await openWorkspace(adapter);
    const shell = await acpbus("--approve-all", name, cue("shell", "expr 1234 + 4321"));
    expect(shell).toMatch(/\(completed\)\n( {2}.*\n)* {2}output:\n( {4}.*\n)*? {4}.*5555/);
    const file = join(project, "new.txt");
    const edit = await acpbus("--approve-all", name, cue("create", file));
    expect(edit).toContain(`  diff: ${file}\n`);
    expect(occurrences(`    +${NEW_FILE_CONTENT.trim()}`, edit), edit).toBe(1);
  });

  test.runIf(name === "codex" && adapter.protocol === 2)("distant changes to a file are shown apart", async () => {
    const { acpbus, project } = await openWorkspace(adapter);
    writeFileSync(join(project, "letters"), [..."abcdefghijklmnopqr", ""].join("\n"));
    const input = "*** Begin Patch\n*** Update File: letters\n@@\n-c\n+C\n@@\n-p\n+P\n*** End Patch";
    const shown = await acpbus("--approve-all", name, callCue({ name: "apply_patch", input }));
    expect(shown).toMatch(/@@\n.*-c\n +\+C\n.*@@\n.*-p\n +\+P\n/s);
  });

  test("a fork remembers, leaves its source alone, and is renamed, listed and deleted in the agent", async () => {
    const { acpbus, prompt, run } = await openWorkspace(adapter);
    const json = async (...args: string[]) => JSON.parse(await acpbus("--format", "json", name, "sessions", ...args));
    const titles = async () => (await json("list")).sessions.map(({ title }: { title: string }) => title);
    expectReply(await prompt(cue("note", "walnut")), "Noted walnut.");
    await json("fork", "side");
    expectReply(await prompt(cue("note", "hazel"), ["-s", "side"]), "Noted hazel.");
    expectReply(await prompt(cue("recall")), "I recall: walnut.");

    expect(await json("rename", "side", "branch")).toMatchObject({ name: "branch", title: "branch" });
    await acpbus("supervisor", "stop");
    expectReply(await prompt(cue("recall"), ["-s", "branch"]), "I recall: walnut, hazel.");
    const before = await titles();
    expect(before).toHaveLength(2);
    expect(before).toContain("branch");

    await json("delete", "branch");
    expect(await titles()).toEqual(before.filter((title: string) => title !== "branch"));
    expect((await run([name, "-s", "branch", cue("recall")])).exitCode).toBe(4);
    expectReply(await prompt(cue("recall")), "I recall: walnut.");
  });

  test("--steer reaches the model within the turn whose command is running", async () => {
    const { acpbus, prompt, project } = await openWorkspace(adapter);
    const running = prompt(cue("shell", "touch started; until test -e go; do sleep 0.1; done"));
    await expect.poll(() => existsSync(join(project, "started"))).toBe(true);
    const steering = prompt(cue("note", "pecan"), ["--approve-all", "--steer"]);
    await expect.poll(() => acpbus(name, "sessions", "history")).toContain("pecan");
    writeFileSync(join(project, "go"), "");
    expectReply(await running, "Noted pecan.");
    expectReply(await steering, "Noted pecan.");
    expectReply(await prompt(cue("recall")), "I recall: pecan.");
  });

  test("--add-dir gives the agent a further directory, also after a restart", async () => {
    const { acpbus, newSession, prompt, model, home } = await openBareWorkspace(adapter);
    const extra = join(home, "extra");
    mkdirSync(extra);
    await newSession("--add-dir", extra);
    expectReply(await prompt(cue("note", "walnut")), "Noted walnut.");
    expect(occurrences(extra, model.requests.at(-1))).toBeGreaterThan(0);
    await acpbus("supervisor", "stop");
    expectReply(await prompt(cue("shell", `touch ${extra}/made`)), "The tool answered");
    expect(existsSync(join(extra, "made"))).toBe(true);
  });

  test.for(["--append-system-prompt", "--system-prompt"])(
    "%s reaches the model once, also after a restart and in a fork",
    async (flag) => {
      const { acpbus, newSession, prompt, model } = await openBareWorkspace(adapter);
      async function expectOnce(flags: string[]) {
        expectReply(await prompt(cue("note", "walnut"), flags), "Noted walnut.");
        expect(occurrences("Speak like a zebra", model.requests.at(-1))).toBe(1);
      }
      const { stderr } = await newSession(flag, "Speak like a zebra");
      expect(stderr.includes("cannot replace its system prompt")).toBe(name === "codex" && flag === "--system-prompt");
      await expectOnce([]);
      await acpbus("supervisor", "stop");
      await expectOnce([]);
      await acpbus(name, "sessions", "fork", "side");
      await expectOnce(["-s", "side"]);
    },
  );
});

describe.for(testedVersions().filter(({ protocol }) => protocol === 1))("$name", (tested) => {
  const adapter = { ...tested, protocol: undefined };

  test.runIf(adapter.speaksV2)(
    "a session changes its version when told, and keeps its memory and its rules",
    async () => {
      const { prompt, project } = await openWorkspace(adapter);
      expect(await prompt(cue("note", "walnut"))).toMatchObject({ protocol: 1, reply: "Noted walnut." });
      const recalled = { reply: "I recall: walnut." };
      expect(await prompt(cue("recall"), ["--protocol", "2"])).toMatchObject({ protocol: 2, ...recalled });
      const file = join(project, "denied.txt");
      expect(await prompt(cue("create", file), ["--deny-all"])).toMatchObject({ protocol: 2, exitCode: 5 });
      expect(existsSync(file)).toBe(false);
      expect(await prompt(cue("recall"), ["--protocol", "1"])).toMatchObject({ protocol: 1, ...recalled });
    },
  );

  test.runIf(adapter.name === "claude")("an agent that speaks only v2 needs no flag", async () => {
    const env = (url: string) => ({ ...adapter.env(url), CLAUDE_AGENT_ACP_PROTOCOL: "v2" });
    const { acpbus, prompt } = await openWorkspace({ ...adapter, env });
    expect(await prompt(cue("note", "walnut"))).toMatchObject({ protocol: 2, reply: "Noted walnut." });
    await acpbus("supervisor", "stop");
    expect(await prompt(cue("recall"))).toMatchObject({ protocol: 2, reply: "I recall: walnut." });
  });

  test.runIf(adapter.name === "gemini")("--protocol 2 falls back to v1, and files still go through us", async () => {
    const { newSession, prompt, project } = await openBareWorkspace(adapter);
    expect((await newSession("--protocol", "2")).stderr).toContain("does not speak ACP v2");
    const file = join(project, "new.txt");
    const turn = await prompt(cue("create", file));
    expect(turn).toMatchObject({ protocol: 1, exitCode: 0, transcript: expect.stringContaining("fs/write_text_file") });
    expect(readFileSync(file, "utf8")).toBe(NEW_FILE_CONTENT);
  });
});
