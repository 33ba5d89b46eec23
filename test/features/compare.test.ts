import { existsSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { expect } from "vitest";
import { lines, shellWords, succeeded, test } from "../support/sandbox.ts";
import { chunk, makeRepository, parsed, puppetCommand } from "./support.ts";

/** Names the fixture agent "one" and "two", each with its name in $WHO. */
function compare(box, ...args) {
  const named = (name) => ({ argv: ["env", `WHO=${name}`, ...box.agentCommand] });
  box.writeConfig({ agents: { one: named("one"), two: named("two"), puppet: { command: shellWords(puppetCommand) } } });
  return box.acpbus(["compare", ...args]);
}

test("agents run one after another in this directory, and nothing is stored", async ({ box }) => {
  const steps = `${box.mark("start")} ; sleep 100 ; ${box.mark("end")} ; env WHO ; cwd`;
  const row = { status: "ok", stop_reason: "end_turn", input_tokens: 10, total_tokens: 15, cost: null, error: null };
  expect(await parsed(compare(box, "--json", "one", "two", steps))).toMatchObject([
    { ...row, agent: "one", final_message: `one${box.project}` },
    { ...row, agent: "two", final_message: `two${box.project}` },
  ]);
  expect(box.ledger()).toEqual(["start", "end", "start", "end"]);
  expect(await box.supervisor()).toMatchObject({ running: false });
});

test("the table shows cost where it is reported, and no 0 for unknown tokens", async ({ box }) => {
  const cost = { sessionUpdate: "usage_update", used: 1, size: 2, cost: { amount: 0.25, currency: "USD" } };
  const prompt = box.write("prompt.txt", JSON.stringify({ updates: [cost, chunk("hi")] }));
  const [header, row] = lines(await succeeded(compare(box, "puppet", "-f", prompt))).filter((line) => /\w/.test(line));
  expect(header).toMatch(/^agent +status +wall_ms +input +output +total +cost/);
  expect(row).toMatch(/^puppet +ok +\d+ +- +- +- +0\.25 USD/);
});

test.for([
  { args: ["one", "./missing", "ask edit"], code: 1, statuses: ["permission_denied", "error"] },
  { args: ["one", "--", "ask", "read", ";", "ask", "edit"], code: 5, statuses: ["permission_denied"] },
  { args: ["--timeout", "0.3", "one", "sleep 60000"], code: 3, statuses: ["cancelled"] },
])("$statuses exits $code", async ({ args, code, statuses }, { box }) => {
  const result = await compare(box, "--format", "quiet", ...args);
  expect([result.code, lines(result.stdout).map((line) => line.split("\t")[1])]).toEqual([code, statuses]);
});

test("Ctrl-C exits 130, and the next agent does not run", async ({ box }) => {
  const running = compare(box, "one", "two", `${box.mark("began")} ; ${box.gate()}`);
  await box.marked("began");
  running.child.kill("SIGINT");
  expect((await running).code).toBe(130);
  expect(box.ledger()).toEqual(["began"]);
});

test("--parallel runs agents at once on copies of the uncommitted work, and reports each diff", async ({ box }) => {
  const git = await makeRepository(box);
  box.write("tracked.txt", "edited\n");
  box.write("untracked.txt", "new\n");
  await git(["add", "tracked.txt"]);
  const before = await git(["status", "--porcelain"]);
  const [ledger, gate] = [join(box.root, "began"), join(box.root, "gate")];
  const steps = `mark ${ledger} now ; until ${gate} ; shell cat tracked.txt untracked.txt; basename $PWD >> tracked.txt`;
  const running = compare(box, "--parallel", "--approve-all", "--json", "one", "two", steps);
  await expect.poll(() => existsSync(ledger) && lines(readFileSync(ledger, "utf8"))).toEqual(["now", "now"]);
  box.write(gate);

  const rows = await parsed(running);
  for (const { final_message, diff, worktree } of rows) {
    expect(final_message).toBe("edited new exit=0");
    expect(diff).toMatchObject({ files: ["tracked.txt"], insertions: 1, deletions: 0 });
    expect(readFileSync(join(worktree, "tracked.txt"), "utf8")).toMatch(/^edited\n/);
    expect(diff.patch).toContain(`+${basename(worktree)}`);
  }
  expect(await git(["status", "--porcelain"])).toBe(before);
  expect((await box.spawn(["git", "apply"], { input: rows[1].diff.patch })).code).toBe(0);
});

test("--parallel removes a worktree that its agent left alone", async ({ box }) => {
  const git = await makeRepository(box);
  box.write("tracked.txt", "edited\n");
  expect(await succeeded(compare(box, "--parallel", "one", "one", "hi"))).toMatch(
    /one: no changes\n\none: no changes\n$/,
  );
  expect(lines(await git(["worktree", "list"]))).toHaveLength(1);
});

test("--parallel outside a repository, and a comparison without agents, exit 2", async ({ box }) => {
  expect(await compare(box, "--parallel", "one", "hi")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("git"),
  });
  expect((await compare(box, "hi")).code).toBe(2);
});
