import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { lines, succeeded, test } from "../support/sandbox.ts";
import { makeRepository } from "./support.ts";

test("the agent works in a copy with the uncommitted changes, which is removed if it stays so", async ({ box }) => {
  const git = await makeRepository(box);
  box.write("sub/inner.txt", "edited\n");
  box.write("sub/untracked.txt");
  box.write("sub/ignored.log");
  rmSync(box.path("tracked.txt"));
  const before = await git(["status", "--porcelain"]);
  const here = { cwd: "sub" };
  const { worktree } = await box.json(["sessions", "new", "--worktree"], here);

  expect(await box.say("cwd", [], here)).toBe(join(worktree, "sub"));
  expect(await git(["status", "--porcelain"], worktree)).toBe(before);
  expect(await box.say(`read ${worktree}/sub/inner.txt ; echo .`, [], here)).toBe("edited\n.");
  expect((await box.prompt(`write ${box.path("sub/inner.txt")} x`, ["--approve-all"], here)).code).not.toBe(0);

  expect(await box.json(["sessions", "close"], here)).not.toHaveProperty("worktree");
  expect(existsSync(worktree)).toBe(false);
  expect(lines(await git(["worktree", "list"]))).toHaveLength(1);
  expect(await git(["status", "--porcelain"])).toBe(before);
});

test("a worktree that holds anything of its own survives close and prune", async ({ box }) => {
  await makeRepository(box);
  const changes = {
    edit: "echo more >> tracked.txt",
    untracked: "touch new.txt",
    ignored: "touch build.log",
    staged: "echo more >> tracked.txt && git add . && git show HEAD:tracked.txt > tracked.txt",
    commit: "git commit -qm mine --allow-empty",
    "left-commit": "git commit -qm mine --allow-empty && git checkout -q HEAD~",
  };
  const worktrees = [];
  for (const [name, change] of Object.entries(changes)) {
    const { worktree } = await box.json(["sessions", "new", "--worktree", "--name", name]);
    await succeeded(box.spawn(["sh", "-c", change], { cwd: worktree }));
    expect((await box.run(["sessions", "close", name])).stderr, name).toContain(worktree);
    worktrees.push(worktree);
  }
  expect(await box.json(["sessions", "prune"])).toMatchObject({ count: worktrees.length });
  expect(worktrees.filter((worktree) => !existsSync(join(worktree, "tracked.txt")))).toEqual([]);
});

test("a worktree with the only copy of uncommitted work is kept when its session is replaced", async ({ box }) => {
  const git = await makeRepository(box);
  box.write("tracked.txt", "only copy\n");
  const { worktree } = await box.json(["sessions", "new", "--worktree"]);
  await git(["checkout", "tracked.txt"]);
  expect((await box.run(["sessions", "new"])).stderr).toContain(worktree);
  expect(readFileSync(join(worktree, "tracked.txt"), "utf8")).toBe("only copy\n");
});

test("no worktree is left by an agent that cannot start, and none is made outside a repository", async ({ box }) => {
  expect((await box.run(["sessions", "new", "--worktree"])).code).toBe(2);
  const git = await makeRepository(box);
  expect((await box.acpbus(["--agent", "false", "sessions", "new", "--worktree"])).code).toBe(1);
  expect(lines(await git(["worktree", "list"]))).toHaveLength(1);
});
