import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { test } from "../support/farm.ts";
import { jsonError, jsonLines, succeeded } from "../support/sandbox.ts";

const refusalOf = (result) => [result.code, jsonError(result).data.detailCode];
const JSON_FORMAT = ["--format", "json"];

test("a host runs only what it offers, and says so at once", async ({ farm }) => {
  const [{ hub }, worker] = [farm, await farm.worker("w1")];
  const [remote, step] = [hub.on("w1"), hub.mark("ran")];
  const outside = join(farm.shared, "work-other");
  mkdirSync(outside);
  symlinkSync(outside, hub.path("link"));
  expect(refusalOf(await hub.on("hub").exec(step, JSON_FORMAT))).toEqual([5, "NO_OFFER"]);
  expect(refusalOf(await hub.on("hub").run([...JSON_FORMAT, step]))).toEqual([5, "NO_OFFER"]);
  expect(refusalOf(await hub.on("nobody").exec(step, JSON_FORMAT))).toEqual([2, "HOST_UNKNOWN"]);
  expect(refusalOf(await hub.acpbus([...JSON_FORMAT, "--on", "ci", "demo", "exec", "echo"]))).toEqual([
    5,
    "AGENT_NOT_OFFERED",
  ]);
  expect(refusalOf(await hub.exec(step, [...JSON_FORMAT, "--on", "w1"]))).toEqual([2, "REMOTE_COMMAND"]);
  for (const cwd of [outside, hub.path("link"), `${farm.workspace}/../work-other`])
    expect(refusalOf(await remote.exec(step, [...JSON_FORMAT, "--cwd", cwd]))).toEqual([5, "CWD_NOT_OFFERED"]);
  expect(refusalOf(await remote.exec(step, [...JSON_FORMAT, "--add-dir", outside]))).toEqual([5, "CWD_NOT_OFFERED"]);
  expect(refusalOf(await remote.exec(step, [...JSON_FORMAT, "--allowed-tools", "Bash"]))).toEqual([
    5,
    "TOOLS_NOT_OFFERED",
  ]);

  // What is already queued meets the offer as it is when its turn comes.
  await remote.newSession();
  const [running, queued] = [await remote.occupy(), await remote.enqueue(step)];
  worker.configure();
  await expect.poll(async () => (await hub.hostNamed("w1")).offer).toBeUndefined();
  expect(refusalOf(await remote.run([...JSON_FORMAT, "--no-wait", step]))).toEqual([5, "NO_OFFER"]);
  hub.open();
  expect([(await hub.wait(running)).code, (await hub.wait(queued)).code]).toEqual([0, 5]);
  expect(hub.ledger()).toEqual(["busy"]);
});

test("the agent gets the worker's environment, secrets and MCP servers, and none of the caller's", async ({ farm }) => {
  const { hub } = farm;
  hub.configure({ auth: { token: "callers-secret" }, mcpServers: [{ name: "callers", command: "callers-tool" }] });
  const worker = farm.host("w1", { offer: {}, mcpServers: [{ name: "workers", command: "workers-tool" }] });
  Object.assign(worker.env, { WHOSE: "worker", ACPBUS_BUS_TOKEN: "bus-secret" });
  await farm.join("worker", worker);
  const [remote, env] = [hub.on("w1"), { WHOSE: "caller", MY_API_KEY: "callers-key" }];
  await remote.newSession([], { env });
  const said = await remote.say("env WHOSE ; env MY_API_KEY ; env ACPBUS_BUS_TOKEN ; env TOKEN ; params session", [], {
    env,
  });
  expect(said).toMatch(/^worker.*workers-tool/);
  expect(said).not.toMatch(/caller|bus-secret/);
  await remote.occupy();
  const nats = await worker.plainClient();
  const stored = await nats.request("$JS.API.STREAM.MSG.GET.INBOX", JSON.stringify({ last_by_subj: "acp.in.>" }));
  await nats.close();
  const entry = Buffer.from(stored.json().message.data, "base64").toString("latin1");
  expect(entry).toContain("busy");
  expect(entry).not.toMatch(/sealed|agent\.mjs|callers/);
  const session = (await hub.library()).ensureSession({ agent: "fx", on: "w1", cwd: farm.workspace, name: "x", env });
  await expect(session).rejects.toThrow("Remote work cannot have `env`");
});

test("the host's mode and rules bind a caller who allows everything, and the caller's rules bind too", async ({
  farm,
}) => {
  const { hub } = farm;
  await farm.worker("strict");
  await farm.worker(
    "open",
    { maxPermissions: "approve-all" },
    { permissionPolicy: { rules: [{ deny: "edit", path: "hosts.txt" }] } },
  );
  const write = async (host, file, flags) => [
    (await hub.on(host).exec(`write ${hub.path(file)} x`, flags)).code !== 0,
    existsSync(hub.path(file)),
  ];
  const [REFUSED, WRITTEN] = [
    [true, false],
    [false, true],
  ];
  const allowing = ["--approve-all", "--policy", '{"rules":[{"allow":"*"}]}'];
  expect(await write("strict", "a.txt", allowing)).toEqual(REFUSED);
  expect(await write("strict", "a.txt", ["--non-interactive-permissions", "wait"])).toEqual(REFUSED);
  expect(await write("open", "hosts.txt", allowing)).toEqual(REFUSED);
  expect(await write("open", "b.txt", ["--approve-all", "--policy", '{"rules":[{"deny":"edit"}]}'])).toEqual(REFUSED);
  expect(await write("open", "c.txt", [])).toEqual(REFUSED);
  expect(await write("open", "d.txt", ["--approve-all"])).toEqual(WRITTEN);

  const client = await hub.library();
  const session = await client.ensureSession({ agent: "fx", on: "strict", cwd: farm.workspace });
  const turn = await session.prompt("ask edit", { onPermissionRequest: () => "allow_always" });
  expect((await turn.result).permissions).toMatchObject({ approved: 0, denied: 1 });

  const asking = hub.on("open").exec(`write ${hub.path("e.txt")} x`, ["--non-interactive-permissions", "wait"]);
  const operator = await farm.member("operator");
  await expect.poll(() => operator.ask("approvals", "list")).toMatchObject([{ on: "open" }]);
  await operator.ask("approvals", "allow", (await operator.ask("approvals", "list"))[0].id);
  expect([(await asking).code, existsSync(hub.path("e.txt"))]).toEqual([0, true]);
});

test("the session commands work on another host", async ({ farm }) => {
  const worker = farm.host("w1");
  worker.agentFlags = ["--list"];
  worker.configure({ offer: {} });
  await farm.join("worker", worker);
  const operator = await farm.member("operator");
  const remote = operator.on("w1");
  const id = await remote.newSession(["--name", "job"]);
  const named = ["-s", "job"];
  expect((await remote.json(["sessions", "ensure", ...named])).acpxRecordId).toBe(id);
  await remote.json(["set-mode", "plan", ...named]);
  await remote.json(["set", "model", "large", ...named]);
  expect(await remote.say("remember teal ; settings", named)).toBe("plan/large");
  const large = remote.run(["--format", "quiet", "prompt", ...named, "-f", "-"], {
    input: `size ; think ${"x".repeat(2_000_000)}`,
  });
  expect(await succeeded(large)).toBe("2000013\n");
  const [running, dropped] = [await remote.occupy(named), await remote.enqueue("echo never", named)];
  expect(await remote.status(named)).toMatchObject({ state: "working", host: "w1", queueDepth: 1 });
  expect(await operator.ask("ps")).toMatchObject([{ id, on: "w1", state: "working", queueDepth: 1 }]);
  expect(await remote.json(["queue", "list", ...named])).toMatchObject([{ requestId: dropped }]);
  await operator.ask("queue", "drop", dropped);
  expect((await remote.json(["cancel", ...named])).cancelled).toBe(true);
  expect(jsonLines((await operator.wait(running, "json")).stdout).at(-1).result.stopReason).toBe("cancelled");
  expect((await operator.ask("usage")).total.turns).toBe(3);
  expect(await remote.json(["sessions", "list"])).toMatchObject([{ acpxRecordId: id }]);
  expect((await remote.json(["sessions", "list", "--filter-cwd", farm.workspace])).sessions).toHaveLength(1);
  const archive = join(operator.root, "job.json");
  await remote.json(["sessions", "export", "job", "--output", archive]);
  await remote.json(["sessions", "close", "job"]);
  expect((await remote.json(["sessions", "show", "job"])).closed).toBe(true);
  expect(await succeeded(remote.run([...JSON_FORMAT, "sessions", "watch", "job"]))).toContain("plan/large");
  expect((await remote.json(["sessions", "prune"])).pruned).toEqual([id]);
  await remote.json(["sessions", "import", archive, "--cwd", farm.workspace]);
  expect(await remote.say("recall", named)).toBe("teal");
  expect(operator.pids("supervisor")).toEqual([]);
});

test("compare gives each agent a worktree on the host, and brings back its diff", async ({ farm }) => {
  const { hub } = farm;
  const worker = await farm.worker("w1", { agents: ["fx", "demo"], maxPermissions: "approve-all" });
  const git = (...args) =>
    execFileSync("git", ["-c", "user.name=test", "-c", "user.email=test@example.invalid", ...args], {
      cwd: farm.workspace,
    });
  git("init", "--quiet");
  git("commit", "--quiet", "--allow-empty", "--message", "first");
  const [fx, demo] = await hub.ask("--on", "w1", "compare", "--parallel", "fx", "demo", "mark made.txt here");
  expect([fx.diff.files, demo.diff.files, demo.worktree]).toEqual([["made.txt"], [], null]);
  expect(fx.worktree).toContain(worker.state);
  expect([readFileSync(join(fx.worktree, "made.txt"), "utf8"), existsSync(hub.path("made.txt"))]).toEqual([
    "here\n",
    false,
  ]);
});

test("a queue waits for a host that is down, but not past its time limit, and a one-shot does not wait", async ({
  farm,
}) => {
  const [{ hub }, worker] = [farm, await farm.worker("w1")];
  const remote = hub.on("w1");
  await remote.newSession();
  await worker.stopSupervisor();
  expect(refusalOf(await remote.exec("echo no", JSON_FORMAT))).toEqual([1, "HOST_UNAVAILABLE"]);
  const late = await remote.run(["--timeout", "0.2", hub.mark("late")]);
  expect(late).toMatchObject({ code: 3, stderr: expect.stringContaining("w1 is not up") });
  const queued = await remote.enqueue(hub.mark("queued"));
  await worker.ask("supervisor", "start");
  expect((await hub.wait(queued)).code).toBe(0);
  expect(hub.ledger()).toEqual(["queued"]);
});

test("a one-shot takes an agent that was started ahead, in its own directory only", async ({ farm }) => {
  const [{ hub }, worker] = [farm, await farm.worker("w1", { warm: 1, slots: 2 })];
  const spare = async (not) => {
    await expect.poll(() => worker.pids("agent").map((pid) => pid !== not)).toEqual([true]);
    return worker.pids("agent")[0];
  };
  const first = await spare();
  expect((await hub.on("w1").exec("pid")).stdout).toBe(`${first}\n`);
  await spare(first);
  const sub = hub.path("sub");
  mkdirSync(sub);
  const [, pid, cwd] = /^(\d+)(.*)\n/.exec((await hub.on("w1").exec("pid ; cwd", ["--cwd", sub])).stdout);
  expect(cwd).toBe(sub);
  const there = await spare(Number(pid));
  expect((await hub.on("w1").exec("pid ; cwd", ["--cwd", sub])).stdout).toBe(`${there}${sub}\n`);

  // Sessions come first: the spare gives up its slot.
  for (const name of ["a", "b"]) await worker.newSession(["--name", name]);
  const owners = await Promise.all(["a", "b"].map(async (name) => (await worker.status(["-s", name])).agentPid));
  expect(worker.pids("agent").sort()).toEqual(owners.sort());
});
