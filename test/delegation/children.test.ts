import { join } from "node:path";
import { expect, inject } from "vitest";
import { MAX_DEPTH } from "../../model/delegation.ts";
import { existing, nextApproval, policy, WAIT } from "../permissions/support.ts";
import { test } from "../support/sandbox.ts";
import { delegating } from "./support.ts";

test("a child gets no more permission than any turn above it, also under an exec with no bus", async ({ box }) => {
  const { say, child } = delegating(box);
  const writes = "write open.txt x ; write secret/a.txt x";
  const reply = await say(
    "--approve-all",
    ...policy({ deny: "edit", path: "secret/**" }),
    "exec",
    child(child(writes)),
  );
  expect(reply).toContain("wrote open.txt");
  expect(existing(box, "open.txt", "secret/a.txt")).toEqual(["open.txt"]);

  const mayRun = policy({ allow: "execute" });
  await say(...mayRun, "exec", child("write asked.txt x"));
  await say("--approve-all", "--no-fs", "exec", child("write no-fs.txt x"));
  expect(existing(box, "asked.txt", "no-fs.txt")).toEqual([]);
  box.write("a.flow.ts", "export default {}");
  expect(await say(...mayRun, "exec", "run acpbus flow run a.flow.ts")).toContain("parent turn is restricted");
});

test("what the parent would ask about is asked of the parent's caller, and no agent can approve it", async ({
  box,
}) => {
  const { demo, say, child, json } = delegating(box);
  await say("sessions", "new");
  const turn = demo(...WAIT, ...policy({ allow: "execute" }), child("write asked.txt x"));
  const { id, paths, session } = await nextApproval(box);
  expect([paths, session]).toEqual([[box.path("asked.txt")], (await json("demo", "status")).acpxRecordId]);
  expect(await say("--approve-all", "exec", `run acpbus approvals allow ${id}`)).toContain("cannot approve");
  await json("approvals", "allow", id);
  expect((await turn).stdout).toContain("wrote asked.txt");

  const client = await (await import(join(inject("dist"), "index.js"))).connect({ home: box.state });
  const own = await client.ensureSession({
    agent: "demo",
    cwd: box.project,
    env: box.env,
    permissionMode: "approve-all",
  });
  const asked = [];
  const onPermissionRequest = ({ kind }) => (asked.push(kind), "reject_once");
  const { text } = await (await own.prompt(child("ask delete old.txt"), { onPermissionRequest })).result;
  await client.close();
  expect([asked, text]).toEqual([["delete"], expect.stringContaining("reject_once")]);
});

test("with one slot a tree still runs, shows in ps and usage, and is cancelled from its root", async ({ box }) => {
  box.writeConfig({ maxAgents: 1 });
  const { say, child, json, untilWorking } = delegating(box);
  const leaf = await say("sessions", "new", "--name", "leaf");
  const root = await say("sessions", "new");
  await json("--approve-all", "demo", "--no-wait", child(child("sleep 600000", "-s leaf")));
  const [top, middle, bottom] = await untilWorking(3);
  expect([top, middle, bottom]).toMatchObject([
    { id: root, depth: 0 },
    { parent: root, parentRequestId: top.requestId, depth: 1 },
    { id: leaf, parent: middle.id, depth: 2 },
  ]);
  await say("cancel");
  await untilWorking(0);
  expect((await box.wait(bottom.requestId, "json")).stdout).toContain('"stopReason":"cancelled"');
  expect((await json("usage")).tree).toMatchObject([
    { session: root, children: [{ session: middle.id, children: [{ session: leaf, turns: 1, inputTokens: 2 }] }] },
  ]);
});

test("a child that was not waited for is cancelled when its parent's supervisor is killed", async ({ box }) => {
  const { say, child, json, untilWorking } = delegating(box);
  await Promise.all([say("sessions", "new"), say("sessions", "new", "--name", "leaf")]);
  // The second is there so that the child is still queued after the restart.
  for (const _ of [1, 2]) await json("demo", "-s", "leaf", "--no-wait", "sleep 600000");
  const queued = child("write late.txt x", "--approve-all -s leaf --no-wait");
  await json("--approve-all", "demo", "--no-wait", `${queued} ; sleep 600000`);
  await untilWorking(2);
  await expect.poll(async () => (await json("demo", "status", "-s", "leaf")).queueDepth).toBe(2);
  const [, { requestId }] = await json("demo", "queue", "list", "-s", "leaf");
  box.kill("supervisor");
  expect((await box.wait(requestId, "json")).code).toBe(0);
  expect(existing(box, "late.txt")).toEqual([]);
});

test("children spend the parent's budget", async ({ box }) => {
  const { demo, say, child } = delegating(box);
  await say("--max-tokens", "100", "sessions", "new");
  const quietly = (words) =>
    child(`echo ${"word ".repeat(words)}`).replace("run acpbus", "run sh -c 'exec \"$@\" >/dev/null 2>&1' sh acpbus");
  expect((await demo("--approve-all", quietly(20))).code).toBe(0);
  const passed = await demo("--approve-all", `${quietly(40)} ; sleep 600000`);
  expect([passed.code, passed.stderr]).toEqual([6, expect.stringContaining("budget is spent")]);
  expect((await demo("echo more")).code).toBe(6);
});

test("a cycle fails at once, and depth is limited", async ({ box }) => {
  const { demo, say, child, json, untilWorking } = delegating(box);
  await Promise.all([say("sessions", "new"), say("sessions", "new", "--name", "b")]);
  expect(await say("--approve-all", child(child("echo back", ""), "--approve-all -s b"))).toContain("DELEGATION_CYCLE");

  // Two turns that nobody delegated, each waiting for the other's session.
  const first = demo(
    "--approve-all",
    `run sh -c 'until [ -e go ]; do sleep 0.05; done' ; ${child("echo from a", "-s b")}`,
  );
  await untilWorking(1);
  const second = demo("--approve-all", "-s", "b", child("echo from b", ""));
  await expect.poll(async () => (await json("demo", "status")).queueDepth).toBe(1);
  box.write("go");
  expect([(await first).stdout, (await second).stdout]).toEqual([
    expect.stringContaining("DELEGATION_CYCLE"),
    expect.stringContaining("from b\n"),
  ]);

  // A session that keeps queueing a prompt for itself waits for nothing, and is stopped by its depth.
  const again = box.path("../again");
  box.write(again, `remember once more ; run acpbus --approve-all demo --no-wait -f ${again}`);
  await say("--approve-all", "-f", again);
  await expect
    .poll(() => say("sessions", "history", "--limit", "1"), { interval: 300 })
    .toContain("Delegation is limited");
  expect((await say("recall")).split("\n")).toHaveLength(MAX_DEPTH + 1);
});

test("a command whose parent has gone does not run unrestricted", async ({ box }) => {
  const ran = await box.acpbus(["--approve-all", "demo", "exec", "write a x"], {
    env: { ACPBUS_PARENT: "0@acpbus-gone" },
  });
  expect([ran.code, ran.stderr, existing(box, "a")]).toEqual([1, expect.stringContaining("cannot be reached"), []]);
});
