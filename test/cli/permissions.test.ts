import { existsSync } from "node:fs";
import { describe, expect } from "vitest";
import { tryWrite } from "../permissions/support.ts";
import { hasTerminal, test } from "../support/sandbox.ts";

test.for([
  { flags: ["--approve-all"], reads: true, rest: true },
  { flags: ["--approve-reads"], reads: true, rest: false },
  { flags: [], reads: true, rest: false },
  { flags: ["--deny-all"], reads: false, rest: false },
])("with $flags, reads are allowed: $reads, and the rest: $rest", async ({ flags, reads, rest }, { box }) => {
  const choice = (allowed) => (allowed ? "allow_once" : "reject_once");
  expect(await box.exec("ask read ; ask search ; ask edit ; ask execute", flags)).toMatchObject({
    code: reads ? 0 : 5,
    stdout: `${[reads, reads, rest, rest].map(choice).join("")}\n`,
  });
  expect((await box.exec(`read ${box.write("notes", "content")}`, flags)).stdout).toBe(reads ? "content\n" : "");
  const { stdout } = await box.exec(`${tryWrite(box.path("written"))} ; run touch touched`, flags);
  expect(stdout).toContain(rest ? "answered" : "refused");
  expect([existsSync(box.path("written")), existsSync(box.path("touched"))]).toEqual([rest, rest]);
});

test("each turn of a session has its own mode and its own exit code", async ({ box }) => {
  await box.newSession();
  const denial = { code: 5, stdout: "reject_once\n", stderr: expect.stringContaining("PERMISSION_DENIED") };
  expect(await box.prompt("ask edit")).toMatchObject(denial);
  expect(await box.say("echo harmless")).toBe("harmless");
  expect(await box.say("ask edit", ["--approve-all"])).toBe("allow_once");
  expect(await box.prompt("ask edit")).toMatchObject(denial);
});

test("when nobody can be asked, the fail policy cancels the request and exits 5", async ({ box }) => {
  expect(await box.exec("ask read ; ask edit", ["--non-interactive-permissions", "fail"])).toMatchObject({
    code: 5,
    stdout: "allow_oncecancelled\n",
    stderr: expect.stringContaining("PERMISSION_PROMPT_UNAVAILABLE"),
  });
});

test("--no-fs and --no-terminal hold for their own turn on a live session", async ({ box }) => {
  const [read, run] = [`read ${box.write("notes", "content")}`, "run echo hi"];
  await box.newSession();
  for (const [steps, flag, reply] of [
    [read, "--no-fs", "content"],
    [run, "--no-terminal", "hi\nexit=0"],
  ]) {
    expect(await box.prompt(steps, ["--approve-all", flag])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("Method not found"),
    });
    expect(await box.say(steps, ["--approve-all"])).toBe(reply);
  }
});

test("--no-fs holds even for an agent that cannot be restarted", async ({ box }) => {
  box.agentFlags = ["--no-load"];
  const read = `read ${box.write("notes", "content")}`;
  await box.newSession();
  expect(await box.say(read)).toBe("content");
  expect(await box.prompt(read, ["--no-fs"])).toMatchObject({ code: 1, stdout: "" });
  expect(await box.say(read)).toBe("content");
});

describe.skipIf(!hasTerminal)("on a terminal", () => {
  test.for([
    { verb: "prompt", typed: "y\n", code: 0, choice: "allow_once" },
    { verb: "prompt", typed: "\n", code: 5, choice: "reject_once" },
    { verb: "prompt", typed: "\x03", code: 130, choice: "cancelled" },
    { verb: "exec", typed: "y\n", code: 0, choice: "allow_once" },
  ])("$verb asks, and the agent can be told $choice", async ({ verb, typed, code, choice }, { box }) => {
    if (verb === "prompt") await box.newSession();
    const terminal = box.onTerminal(["--format", "quiet", verb, "ask edit notes"]);
    await expect.poll(() => terminal.output.stdout).toContain("[permission] Allow edit notes [edit]? (y/N)");
    terminal.child.stdin.write(typed);
    expect(await terminal).toMatchObject({ code, stdout: expect.stringContaining(choice) });
  });

  test("a question whose caller was killed does not block the queue", async ({ box }) => {
    await box.newSession();
    const terminal = box.onTerminal(["ask edit notes"]);
    await expect.poll(() => terminal.output.stdout).toContain("(y/N)");
    const caller = box.processes().find(({ parent }) => parent === terminal.child.pid);
    box.signal([caller.pid], "SIGKILL");
    expect(await box.say("echo next", ["--timeout", "30"])).toBe("next");
  });
});
