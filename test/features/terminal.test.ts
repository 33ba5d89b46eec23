import { describe, expect } from "vitest";
import { hasTerminal, shellWords, succeeded, test } from "../support/sandbox.ts";
import { usePuppet } from "./support.ts";

const ESC = "\x1b";
const ERASE = `\r${ESC}[K`;
const COLOUR = new RegExp(`${ESC}\\[\\d+m`);

const updates = [
  { sessionUpdate: "plan", entries: [{ content: "Fix it", status: "in_progress", priority: "high" }] },
  {
    sessionUpdate: "tool_call",
    toolCallId: "call",
    title: "Edit a.txt",
    kind: "edit",
    status: "completed",
    content: [{ type: "diff", path: "/a.txt", oldText: "same\nold\n", newText: "same\nnew\n" }],
  },
];

function onTerminal(box, args, env) {
  const line = `exec ${shellWords([...box.command, "--agent", box.agent, ...args])}`;
  return box.spawn(["script", "-qec", line, "/dev/null"], { input: null, env: { TERM: "xterm-256color", ...env } });
}

test("in a pipe, plans and diffs are shown with no escape sequence", async ({ box }) => {
  usePuppet(box);
  const { stdout, stderr } = await box.run(["exec", JSON.stringify({ updates })], { env: { TERM: "xterm-256color" } });
  expect(stdout).toContain("[plan]\n  - [in_progress] Fix it\n");
  expect(stdout).toContain("  diff: /a.txt\n    @@ -1 +1 @@\n     same\n    -old\n    +new\n");
  expect(stdout + stderr).not.toContain(ESC);
});

describe.skipIf(!hasTerminal)("on a terminal", () => {
  test("a diff is red and green, unless NO_COLOR is set or the terminal is dumb", async ({ box }) => {
    usePuppet(box);
    const screen = (env) => succeeded(onTerminal(box, ["exec", JSON.stringify({ updates })], env));
    const coloured = await screen();
    expect(coloured).toContain(`${ESC}[31m-old`);
    expect(coloured).toContain(`${ESC}[32m+new`);
    expect(await screen({ NO_COLOR: "1" })).not.toMatch(COLOUR);
    expect(await screen({ TERM: "dumb" })).not.toMatch(COLOUR);
  });

  test("a waiting line shows while a prompt is queued, and is erased before the reply", async ({ box }) => {
    await box.newSession();
    await box.occupy();
    const running = onTerminal(box, ["prompt", "echo the reply"], { NO_COLOR: "1" });
    await expect.poll(() => running.output.stdout).toMatch(/[⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏] .*queue.* \(\d+s\)/);
    box.open();
    const screen = await succeeded(running);
    const left = screen.split("\r\n").map((line) => line.split(ERASE).at(-1));
    expect(left).toContain("the reply");
    expect(left.join("\n")).not.toMatch(/\(\d+s\)/);
  });
});
