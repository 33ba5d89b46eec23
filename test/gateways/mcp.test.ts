import { existsSync, readFileSync, symlinkSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { DELEGATE_TOOLS } from "../../model/delegation.ts";
import { jsonLines, numbers, Sandbox, succeeded } from "../support/sandbox.ts";
import { connectMcp } from "./mcp-client.ts";

const box = new Sandbox();
const [agent, session] = ["one", "main"];
let client, call;

const say = (text, more = {}, request = {}) => call("prompt", { agent, session, text, ...more }, request);
const cli = async (...args) => JSON.parse(await succeeded(box.acpbus(["--format", "json", ...args])));
const refusal = (detailCode) => ({ isError: true, error: { detailCode, hint: expect.any(String) } });
const misuse = (cause) => ({
  isError: true,
  error: { code: "USAGE", message: expect.stringContaining(cause), hint: expect.any(String) },
});
/** Steps that hold a turn until `box.open(name)`. */
const held = (name) => `${box.mark(name)} ; ${box.gate(name)} ; echo done`;

box.write(
  "steps.flow.ts",
  `import { existsSync, writeFileSync } from "node:fs";
  import { setTimeout as sleep } from "node:timers/promises";
  import { acp, action, defineFlow } from "acpbus/flows";
  export default defineFlow({
    id: "steps",
    steps: {
      hold: action({ run: async ({ input: { gate } }) => {
        if (gate) writeFileSync(gate + ".reached", "");
        while (gate && !existsSync(gate)) await sleep(10);
      } }),
      ask: acp({ prompt: ({ input }) => "echo " + input.word }),
    },
    edges: [["hold", "ask"]],
  });`,
);

beforeAll(async () => {
  const fixture = (name) => ({ argv: [...box.agentCommand, "--name", name] });
  box.writeConfig({ agents: { one: fixture("one"), two: fixture("two"), hidden: fixture("hidden") } });
  box.write("policy.json", JSON.stringify({ rules: [{ allow: "edit", path: "allowed/**" }] }));
  const flags = ["--agents", "one,two", "--agent", box.agent, "--policy", "policy.json"];
  ({ client, call } = await connectMcp(box, flags, { options: { versionNegotiation: { mode: "auto" } } }));
});

afterAll(async () => {
  await client.close();
  await box.dispose();
});

describe("the tools", () => {
  test("are listed, with closed schemas, to a client of the current protocol", async () => {
    const { tools } = await client.listTools();
    expect(client.getNegotiatedProtocolVersion()).toMatch(/^2026/);
    expect(tools.map(({ name }) => name).sort()).toEqual([...DELEGATE_TOOLS].sort());
    for (const { inputSchema } of tools) expect(inputSchema.additionalProperties).toBe(false);
    expect((await call("list_agents")).agents.map(({ name }) => name)).toEqual(["one", "two", "custom"]);
  });

  test("calls that overlap make one session, and run in order", async () => {
    const replies = await Promise.all(["remember a", "remember b", "recall"].map((text) => say(text)));
    expect(replies[2]).toMatchObject({ isError: false, status: "completed", text: "a,b", shown: "a,b" });
    expect((await call("list_sessions")).sessions).toMatchObject([{ agent, session, state: "ready" }]);
    expect(await call("status", { agent, session })).toMatchObject({ queueDepth: 0, usage: { turns: 3 } });
  });

  test("history is paged backwards", async () => {
    const last = await call("history", { agent, session, limit: 2 });
    expect(last).toMatchObject({ total: 4, nextBefore: 2, shown: expect.stringContaining("[3] assistant: a,b") });
    const earlier = await call("history", { agent, session, limit: 4, before: last.nextBefore });
    expect(earlier.entries.map(({ index }) => index)).toEqual([0, 1]);
    expect([earlier.entries[0].text, earlier.nextBefore]).toEqual(["remember a", undefined]);
  });

  test("a long answer comes in pages that join up, from wait and from history", async () => {
    const first = await say("stream 5000");
    const second = await call("wait", { requestId: first.requestId, offset: first.nextOffset, waitSeconds: 0 });
    expect(first.shown).toContain('"offset":16000');
    expect([first.text + second.text, second.nextOffset]).toEqual([numbers(5000), undefined]);
    const entry = async (offset) => (await call("history", { agent, session, limit: 1, offset })).entries[0];
    expect((await entry()).text + (await entry(16_000)).text).toBe(numbers(5000).trim());
  });

  test("a call reports progress, and cancelling it cancels the turn", async () => {
    const [abort, told] = [new AbortController(), []];
    const onprogress = ({ message }) => told.push(message);
    const pending = say(`echo halfway ; ${box.gate("never")}`, {}, { signal: abort.signal, onprogress });
    await expect.poll(() => told).toContain("halfway");
    const { requestId } = await call("status", { agent, session });
    abort.abort();
    await expect(pending).rejects.toThrow();
    expect(await call("wait", { requestId })).toMatchObject({ status: "cancelled", text: "halfway" });
  });

  test("a limit on waiting leaves the turn running, and cancel ends one by id or by session", async () => {
    const running = await say(held("limit"), { waitSeconds: 0 });
    expect(running).toMatchObject({ status: "running", next: expect.stringContaining(running.requestId) });
    const [dropped, last] = [await say("echo no", { wait: false }), await say(held("last"), { wait: false })];
    expect(await call("cancel", { requestId: dropped.requestId })).toMatchObject({ cancelled: true });
    expect(await call("wait", { requestId: running.requestId, waitSeconds: 0 })).toMatchObject({ status: "running" });
    box.open("limit");
    expect(await call("wait", { requestId: running.requestId })).toMatchObject({ status: "completed", text: "done" });
    await box.marked("last");
    expect(await call("cancel", { agent, session })).toMatchObject({ cancelled: true });
    for (const { requestId } of [dropped, last]) expect((await call("wait", { requestId })).status).toBe("cancelled");
    expect(await call("cancel", { requestId: last.requestId })).toMatchObject({ cancelled: false });
  });

  test("a one-shot need not be waited for, and leaves no session", async () => {
    const { requestId, status } = await call("prompt", { agent: "custom", text: held("shot"), wait: false });
    box.open("shot");
    expect([status, (await call("wait", { requestId })).text]).toEqual(["queued", "done"]);
    await expect.poll(async () => (await call("list_sessions")).total).toBe(1);
    expect((await call("wait", { requestId })).text).toBe("done");
  });

  test("a failed turn is an error that keeps what was said", async () => {
    expect(await say("echo so far ; fail")).toMatchObject({ isError: true, status: "failed", text: "so far" });
  });

  test("a session that was closed or deleted meanwhile is made afresh", async () => {
    await cli(agent, "sessions", "close", session);
    expect((await say("recall")).text).toBe("(nothing)");
    await cli(agent, "sessions", "delete", "--local", session);
    expect((await say("echo again")).text).toBe("again");
  });

  test("compare gives each agent's answer, also to a later wait", async () => {
    const { requestId, status } = await call("compare", { agents: ["one", "two"], text: "echo hi", waitSeconds: 0 });
    const { results, shown } = await call("wait", { requestId });
    expect([status, shown]).toEqual(["running", "## one\nhi\n\n## two\nhi"]);
    expect(results).toMatchObject(["one", "two"].map((name) => ({ agent: name, status: "completed", text: "hi" })));
  });

  test("run_flow gives a flow's outputs, and cancel ends a run", async () => {
    const run = (input, more) => call("run_flow", { file: "steps.flow.ts", input, agent: "two", ...more });
    expect(await run({ word: "flowed" })).toMatchObject({ status: "completed", outputs: { ask: "flowed" } });
    const { requestId, status } = await run({ gate: box.path("shut") }, { wait: false });
    expect([status, (await call("cancel", { requestId })).cancelled]).toEqual(["running", true]);
    expect((await call("wait", { requestId })).status).toBe("cancelled");
  });
});

describe("the flags are the ceiling", () => {
  test("only an agent on offer can be named", async () => {
    for (const name of ["hidden", "demo", "true", box.agentCommand[1]]) {
      expect(await say("echo hi", { agent: name })).toMatchObject(refusal("AGENT_NOT_OFFERED"));
      expect(await call("compare", { agents: [agent, name], text: "hi" })).toMatchObject(refusal("AGENT_NOT_OFFERED"));
    }
    const flow = { file: "steps.flow.ts", agent: "hidden" };
    expect(await call("run_flow", flow)).toMatchObject(refusal("AGENT_NOT_OFFERED"));
  });

  test("bad arguments are errors that name the cause", async () => {
    expect(await say("echo hi", { cwd: "/" })).toMatchObject(misuse("cwd"));
    expect(await say("echo hi", { permissionMode: "approve-all" })).toMatchObject(misuse("permissionMode"));
    expect(await say(" ")).toMatchObject(misuse("text"));
    expect(await call("wait", { requestId: "x" })).toMatchObject(misuse("not a request id"));
    expect(await call("cancel")).toMatchObject(misuse("what to cancel"));
    expect(await call("run_flow", { file: "missing.ts" })).toMatchObject(misuse("not a file"));
    expect(await call("exec")).toMatchObject(misuse("no tool"));
    expect(await call("status", { agent, session: "none" })).toMatchObject({ error: { code: "NO_SESSION" } });
  });

  test("permissions are those of the start, even after the policy file has changed", async () => {
    box.write("policy.json", JSON.stringify({ defaultAction: "approve" }));
    const denied = await say(`ask edit ${box.path("denied")}`);
    expect(denied).toMatchObject({ isError: true, error: { code: "PERMISSION_DENIED" } });
    expect(denied.shown).toContain("[refused: ");
    await say(`write ${box.path("allowed/file")} x`);
    expect(readFileSync(box.path("allowed/file"), "utf8")).toBe("x");
  });

  test("other directories are out of reach: flows, requests and sessions that work there", async () => {
    symlinkSync(box.write("../outside/out.flow.ts"), box.path("link.flow.ts"));
    for (const file of ["../outside/out.flow.ts", "link.flow.ts"])
      expect(await call("run_flow", { file })).toMatchObject(refusal("FLOW_NOT_GRANTED"));
    const there = ["--cwd", "../outside", agent];
    await cli(...there, "sessions", "new", "--name", "far");
    const { requestId } = await cli(...there, "-s", "far", "--no-wait", "echo secret");
    for (const name of ["wait", "cancel"])
      expect(await call(name, { requestId })).toMatchObject(refusal("REQUEST_NOT_FOUND"));
    expect((await call("list_sessions")).shown).not.toContain("far");
    await cli(agent, "sessions", "new", "--name", "wide", "--allowed-tools", "Bash");
    expect(await say("echo hi", { session: "wide" })).toMatchObject(refusal("SESSION_NOT_GRANTED"));
  });

  test("a bad flag fails the start, with nothing on stdout", async () => {
    expect(await box.acpbus(["--format", "json", "mcp", "--agents", "codxe"])).toMatchObject({
      code: 2,
      stdout: "",
      stderr: expect.stringContaining('no agent "codxe"'),
    });
  });
});

test("a client of an early protocol is served, and its turn outlives the end of stdin", async () => {
  const server = box.acpbus(["mcp"], { input: null });
  const send = (message) => server.child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  const clientInfo = { name: "old", version: "1" };
  send({ id: 1, method: "initialize", params: { protocolVersion: "2024-11-05", capabilities: {}, clientInfo } });
  send({ method: "notifications/initialized" });
  send({ id: 2, method: "tools/call", params: { name: "prompt", arguments: { agent, session, text: held("left") } } });
  await box.marked("left");
  const { requestId } = await call("status", { agent, session });
  server.child.stdin.end();
  expect(jsonLines(await succeeded(server))).toMatchObject([{ id: 1, result: { protocolVersion: "2024-11-05" } }]);
  box.open("left");
  expect(await call("wait", { requestId })).toMatchObject({ status: "completed", text: "done" });
});

test("under a parent turn, its environment and limits hold, and cancelling it cancels a flow", async () => {
  const parent = ["two", "-s", "parent"];
  const env = { PARENTS_OWN: "inherited" };
  await succeeded(box.acpbus([...parent, "sessions", "new"], { env }));
  const ask = (...args) => succeeded(box.acpbus(["--format", "quiet", ...parent, ...args], { env }));
  const link = (await ask("env ACPBUS_PARENT")).trim();
  const child = await connectMcp(box, ["--approve-all"], { env: { ACPBUS_PARENT: link } });
  const flow = { file: "steps.flow.ts", input: { gate: box.path("parents") }, wait: false };
  try {
    const text = `env PARENTS_OWN ; ask edit ${box.path("by-child")}`;
    expect(await child.call("prompt", { agent, text })).toMatchObject({
      text: expect.stringContaining("inherited"),
      error: { code: "PERMISSION_DENIED" },
    });
    expect(await child.call("run_flow", flow)).toMatchObject(refusal("DELEGATION_RESTRICTED"));

    const requestId = /\S+$/.exec(
      (await succeeded(box.acpbus([...parent, "--approve-all", "--no-wait", held("above")], { env }))).trim(),
    )[0];
    await box.marked("above");
    const cycle = await child.call("prompt", { agent: "two", session: "parent", text: "echo again" });
    expect(cycle).toMatchObject(refusal("DELEGATION_CYCLE"));
    const run = await child.call("run_flow", flow);
    await expect.poll(() => existsSync(box.path("parents.reached"))).toBe(true);
    await call("cancel", { requestId });
    expect((await call("wait", { requestId: run.requestId })).status).toBe("cancelled");
  } finally {
    await child.client.close();
  }
});
