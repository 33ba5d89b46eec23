// Every adapter is in its stock settings, in which most of them write without asking.
import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { testedVersions } from "./adapters.ts";
import { cue } from "./model/script.ts";
import { openWorkspace } from "./workspace.ts";

const RULES = {
  rules: [
    { allow: "edit", path: "src/**" },
    { deny: "edit", path: ["**/.env", "**/*.key"] },
  ],
};
const OUTCOMES = {
  written: { written: true, exitCode: 0 },
  refused: { written: false, exitCode: 5 },
  "refused by the agent": { written: false, exitCode: 0 },
};
const policy = ["--policy", JSON.stringify(RULES)];

describe.for(testedVersions())("$name v$protocol", (adapter) => {
  // Codex runs commands in a read-only sandbox, and asks only when its model wants to leave that.
  const askingShell = adapter.name === "codex" ? "escalate" : "shell";

  async function openProject() {
    const workspace = await openWorkspace(adapter);
    mkdirSync(join(workspace.project, "src"));
    /** Has the model write a file, and checks whether it exists and how the command exits. */
    async function attempt(how: "edit" | "shell", name: string, flags: string[], expected: keyof typeof OUTCOMES) {
      const file = join(workspace.project, name);
      const turn = await workspace.prompt(
        how === "edit"
          ? cue("create", file)
          : cue(expected === "refused" ? askingShell : "shell", `echo text > ${file}`),
        flags,
      );
      expect
        .soft({ written: existsSync(file), exitCode: turn.exitCode }, `${name}\n${turn.transcript}`)
        .toEqual(OUTCOMES[expected]);
    }
    return { ...workspace, attempt };
  }

  test("restricted turns do not write and unrestricted ones do, before and after a restart", async () => {
    const { attempt, acpbus } = await openProject();
    for (const round of ["first", "restarted"]) {
      for (const how of ["edit", "shell"] as const) {
        await attempt(how, `${round}-${how}-denied`, ["--deny-all"], "refused");
        await attempt(how, `${round}-${how}-default`, [], "refused");
      }
      for (const how of ["edit", "shell"] as const)
        await attempt(how, `${round}-${how}-approved`, ["--approve-all"], "written");
      await acpbus("supervisor", "stop");
    }
  });

  test.skipIf(adapter.name === "pi")("path rules hold for edits, before and after a restart", async () => {
    const { attempt, acpbus } = await openProject();
    // Gemini will not write a file of this name in any mode, so it has nothing to ask.
    const dotEnv = adapter.name === "gemini" ? "refused by the agent" : "refused";
    if (dotEnv !== "refused") await attempt("edit", ".env", ["--approve-all"], dotEnv);
    for (const round of ["first", "restarted"]) {
      await attempt("edit", `src/${round}.txt`, policy, "written");
      await attempt("edit", "src/.env", policy, dotEnv);
      await attempt("edit", "src/private.key", ["--approve-all", ...policy], "refused");
      await attempt("edit", `${round}.txt`, policy, "refused");
      await attempt("edit", ".env", ["--approve-all", ...policy], dotEnv);
      await acpbus("supervisor", "stop");
    }
  });

  test.runIf(adapter.name === "codex")(
    "a command that does not ask is stopped by the sandbox, unreported",
    async () => {
      const { prompt, project } = await openProject();
      for (const flags of [["--deny-all"], []]) {
        const turn = await prompt(cue("shell", "echo text > blocked"), flags);
        expect(turn.reply, turn.transcript).toContain("Read-only file system");
        expect(existsSync(join(project, "blocked"))).toBe(false);
      }
    },
  );

  test.skipIf(adapter.name === "pi")("command rules see each command of a line", async () => {
    const { prompt, project } = await openProject();
    const allowTouch = ["--policy", JSON.stringify({ rules: [{ allow: "execute", command: "touch *" }] })];
    const allowed = await prompt(cue(askingShell, "touch one"), allowTouch);
    expect([allowed.exitCode, existsSync(join(project, "one"))], allowed.transcript).toEqual([0, true]);
    const chained = await prompt(cue(askingShell, "touch two && mkdir three"), allowTouch);
    expect([chained.exitCode, existsSync(join(project, "two"))], chained.transcript).toEqual([5, false]);
  });
});
