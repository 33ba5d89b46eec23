import { rmSync, symlinkSync } from "node:fs";
import { expect } from "vitest";
import { isAlive } from "../support/processes.ts";
import { lines, succeeded, test } from "../support/sandbox.ts";

const printed = (box, line) => succeeded(box.run(line.split(" ")));

test("sessions new prints the id, and closes the session that it replaces", async ({ box }) => {
  const { stdout, stderr } = await box.run(["sessions", "new"]);
  const first = stdout.trim();
  expect(stdout).toMatch(/^\w+\n$/);
  expect(stderr).toContain(`[acpbus] created session cwd (${first})\n`);
  const agentPid = Number(await box.say("remember old ; pid"));

  const second = await box.json(["sessions", "new"]);
  expect(second).toEqual({
    action: "session_ensured",
    created: true,
    acpxRecordId: expect.any(String),
    acpxSessionId: expect.stringMatching(/^fixture-/),
    replacedSessionId: first,
  });
  expect([isAlive(agentPid), await box.say("recall")]).toEqual([false, "(nothing)"]);
  expect(await printed(box, "sessions new")).toMatch(new RegExp(`^\\w+\\t\\(replaced ${second.acpxRecordId}\\)\\n$`));
});

test("sessions ensure makes a session only where there is no open one", async ({ box }) => {
  const [id, remark] = (await printed(box, "sessions ensure")).split("\t");
  expect(remark).toBe("(created)\n");
  expect(await printed(box, "sessions ensure")).toBe(`${id}\t(existing)\n`);
  expect(await printed(box, "--format quiet sessions ensure")).toBe(`${id}\n`);
  expect(await printed(box, "sessions close")).toBe(`${id}\n`);
  expect(await box.json(["sessions", "ensure"])).toMatchObject({ created: true });
});

test("named sessions are separate, and close ends only the one that is named", async ({ box }) => {
  await box.newSession();
  const named = await box.newSession(["--name", "review"]);
  expect(await box.say("remember mine ; recall", ["-s", "review"])).toBe("mine");
  expect(await box.json(["-s", "review", "sessions", "close"])).toMatchObject({
    action: "session_closed",
    acpxRecordId: named,
  });
  expect((await box.prompt("recall", ["-s", "review"])).code).toBe(4);
  expect((await box.run(["sessions", "close", "review"])).code).toBe(1);
  expect(await box.say("recall")).toBe("(nothing)");
});

test("closing a session ends its running turn and each queued prompt as cancelled", async ({ box }) => {
  await box.newSession();
  const earlier = [await box.occupy(), await box.enqueue(box.mark("queued"))];
  const caller = box.run([box.mark("waiting")]);
  await expect.poll(() => box.status()).toMatchObject({ queueDepth: 2 });
  await box.json(["sessions", "close"]);
  for (const result of [caller, ...earlier.map((id) => box.wait(id, "text"))])
    expect(await result).toMatchObject({ code: 0, stdout: expect.stringMatching(/\[done\] cancelled\n$/) });
  expect([box.ledger(), box.pids("agent")]).toEqual([["busy"], []]);
});

test("sessions list shows local records newest first, closed ones marked", async ({ box }) => {
  expect(await printed(box, "sessions list --local")).toBe("No sessions\n");
  const closed = await box.newSession(["--name", "old"]);
  await box.json(["sessions", "close", "old"]);
  const open = await box.newSession();
  expect(lines(await printed(box, "sessions list")).map((line) => line.split("\t").slice(0, 3))).toEqual([
    [open, "-", box.project],
    [`${closed} [closed]`, "old", box.project],
  ]);
  expect(await box.json(["sessions", "list", "--local"])).toMatchObject([
    { acpxRecordId: open, closed: false },
    { acpxRecordId: closed, closed: true, name: "old" },
  ]);
  expect(await box.json(["sessions", "show", "old"])).toMatchObject({ acpxRecordId: closed, cwd: box.project });
});

test("sessions list asks an agent that can list its own", async ({ box }) => {
  box.agentFlags = ["--list"];
  const { acpxSessionId } = await box.json(["sessions", "new"]);
  expect(await box.json(["sessions", "list"])).toMatchObject({
    source: "agent",
    sessions: [{ sessionId: acpxSessionId, title: "Fixture session" }],
  });
});

test("a prompt goes to the nearest session above it, but not past the git root", async ({ box }) => {
  for (const file of ["a/b/file", "c/file", "nested/.git"]) box.write(file);
  await box.newSession();
  await box.newSession([], { cwd: "a" });
  expect(await box.say("cwd", [], { cwd: "a/b" })).toBe(box.path("a"));
  expect(await box.say("cwd", ["--cwd", "c"])).toBe(box.project);
  expect((await box.run(["echo hi"], { cwd: "c" })).stderr).toContain("(routed from ./c)");
  expect(await box.json(["sessions", "ensure"], { cwd: "c" })).toMatchObject({ created: false });
  expect(await box.status(["--cwd", "c"])).toMatchObject({ status: "no-session" });
  expect((await box.prompt("cwd", [], { cwd: "nested" })).code).toBe(4);
});

test("outside a repository a session serves only its own directory, by any path to it", async ({ box }) => {
  rmSync(box.path(".git"), { recursive: true });
  box.write("sub/file");
  symlinkSync(box.project, box.path("../alias"));
  await box.newSession();
  expect((await box.prompt("cwd", [], { cwd: "sub" })).code).toBe(4);
  expect(await box.say("cwd", ["--cwd", "../alias"])).toBe(box.project);
  expect((await box.acpbus(["demo", "echo hello"])).code).toBe(4);
});

test("exec saves nothing and starts no supervisor", async ({ box }) => {
  expect(await box.exec("remember this ; recall")).toMatchObject({ code: 0, stdout: "this\n" });
  expect(await box.json(["ps", "--all"])).toEqual([]);
  expect(await box.supervisor()).toMatchObject({ running: false });
});
