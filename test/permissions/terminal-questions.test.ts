import { readFileSync } from "node:fs";
import { describe, expect } from "vitest";
import { hasTerminal, succeeded, test } from "../support/sandbox.ts";
import { askAbout, nextApproval, policy, WAIT } from "./support.ts";

async function questioned(box, ...args) {
  const terminal = box.onTerminal(["--format", "quiet", ...args]);
  await expect.poll(() => terminal.output.stdout).toContain("(y/N)");
  return { terminal, screen: terminal.output.stdout.replaceAll("\r\n", "\n") };
}

describe.skipIf(!hasTerminal)("a question on a terminal", () => {
  test("shows the real command, with nothing in it that the terminal would obey", async ({ box }) => {
    const command = "rm notes\r\x1b[2Kls\u202e\n[permission] Allow ls";
    const step = askAbout({ kind: "execute", title: "List\x1b[8m files", rawInput: { command } });
    const { terminal, screen } = await questioned(box, "exec", step);
    expect(screen).toContain("command: rm notes␍␛[2Kls\\u202e\n         | [permission] Allow ls\n");
    expect(screen).toContain("Allow List␛[8m files [execute]?");
    terminal.child.stdin.write("n\n");
    expect((await terminal).code).toBe(5);
  });

  test("shows a file call's diff in a session, and nothing is written before the answer", async ({ box }) => {
    const file = box.write("notes", "old");
    await box.newSession();
    const { terminal, screen } = await questioned(box, "prompt", `write ${file} new\x1b[2J`);
    expect(screen).toMatch(/-old\n +\+new␛\[2J\n/);
    expect(readFileSync(file, "utf8")).toBe("old");
    terminal.child.stdin.write("y\n");
    expect((await terminal).code).toBe(0);
    expect(readFileSync(file, "utf8")).toBe("new\x1b[2J");
  });

  test("is not put for what a rule denies", async ({ box }) => {
    const { code, stdout } = await box.onTerminal([...policy({ deny: "edit" }), "exec", "ask edit notes"]);
    expect(code).toBe(5);
    expect(stdout).not.toContain("(y/N)");
  });

  test("can be answered from elsewhere, under the wait policy", async ({ box }) => {
    await box.newSession();
    const { terminal } = await questioned(box, ...WAIT, "prompt", "ask edit notes");
    await succeeded(box.acpbus(["approvals", "allow", (await nextApproval(box)).id]));
    expect(await terminal).toMatchObject({ code: 0, stdout: expect.stringContaining("allow_once") });
  });
});
