import { existsSync } from "node:fs";
import { expect, vi } from "vitest";
import { runtimes, sessionIn, test } from "./support.ts";

const loggingHooks = (log) =>
  Object.fromEntries(
    ["onBeforeSpawn", "onSpawned", "onSpawnFailed", "onExit"].map((hook) => [
      hook,
      (facts) => void log.push({ hook, ...facts }),
    ]),
  );

test("a conversation goes on in the next runtime through any store, with no supervisor", async ({ box, open }) => {
  const records = new Map();
  const sessionStore = {
    load: async (id) => structuredClone(records.get(id)),
    save: async (record) => void records.set(record.acpxRecordId, structuredClone(record)),
  };
  const first = open("in-process", { sessionStore });
  const { handle, say } = await sessionIn(first);
  await first.setMode({ handle, mode: "plan" });
  await say("remember teal ; echo noted");
  await first.shutdown();
  expect([box.pids("agent"), existsSync(box.state)]).toEqual([[], false]);

  const second = await sessionIn(open("in-process", { sessionStore }));
  expect(second.handle).toEqual(handle);
  expect(await second.say("recall ; settings")).toBe("tealplan/small");
  expect(records.get("work").messages).toHaveLength(4);
});

test("close keeps a conversation, and discarding or prepareFreshSession starts a new one", async ({ open }) => {
  const runtime = open("in-process");
  const recallAfter = async (end) => {
    const { handle, say } = await sessionIn(runtime);
    await say("remember teal ; echo noted");
    await end(handle);
    return (await sessionIn(runtime)).say("recall");
  };
  expect(await recallAfter((handle) => runtime.close({ handle }))).toBe("teal");
  expect(await recallAfter((handle) => runtime.close({ handle, discardPersistentState: true }))).toBe("(nothing)");
  expect(await recallAfter((handle) => runtime.prepareFreshSession({ handle }))).toBe("(nothing)");
});

test("a oneshot session is new each time, its agent ends with the turn, and it can be resumed", async ({
  box,
  open,
}) => {
  const runtime = open("in-process");
  const first = await sessionIn(runtime, { mode: "oneshot" });
  await first.say("remember teal ; echo noted");
  await expect.poll(() => box.pids("agent")).toEqual([]);
  expect(await (await sessionIn(runtime, { mode: "oneshot" })).say("recall")).toBe("(nothing)");
  const resumed = await sessionIn(runtime, { resumeSessionId: first.handle.backendSessionId });
  expect(await resumed.say("recall")).toBe("teal");
});

test("a turn's permission handler beats the runtime's, which beats the mode", async ({ open }) => {
  const onPermissionRequest = vi.fn(({ inferredKind }) =>
    inferredKind === "edit" ? { outcome: "allow_always" } : undefined,
  );
  const { handle, say } = await sessionIn(open("in-process", { onPermissionRequest }));
  expect(await say("ask edit ; ask execute")).toBe("allow_alwaysreject_once");
  expect(onPermissionRequest.mock.calls[0]).toMatchObject([
    { sessionId: handle.backendSessionId, raw: { toolCall: { title: "edit something" } } },
    { signal: expect.any(AbortSignal) },
  ]);
  expect(await say("ask read", { onPermissionRequest: () => ({ outcome: "cancel" }) })).toBe("cancelled");
});

test("sessionPermissions and mcpServers are asked about the session each time its agent starts", async ({
  box,
  open,
}) => {
  const sessionPermissions = vi.fn(() => ({ permissionMode: "approve-all" }));
  let tokens = 0;
  const mcpServers = vi.fn(() => [{ name: `token-${++tokens}`, command: "server", args: [], env: [] }]);
  const { say } = await sessionIn(open("in-process", { sessionPermissions, mcpServers }));
  const server = async () => JSON.parse(await say("params session")).mcpServers[0].name;
  expect(await say("ask edit")).toBe("allow_once");
  expect(await server()).toBe("token-1");
  await say("crash");
  expect(await server()).toBe("token-2");
  const context = {
    sessionKey: "work",
    cwd: box.project,
    agentCommand: expect.any(String),
    agentArgv: box.agentCommand,
  };
  for (const callback of [sessionPermissions, mcpServers]) expect(callback.mock.calls).toEqual([[context], [context]]);
});

test("agentProcessEnv beats a session's env, which beats this process's", async ({ open }) => {
  for (const name of ["A", "B", "C"]) vi.stubEnv(name, "process,");
  const runtime = open("in-process", { agentProcessEnv: { A: "runtime," }, fs: false, terminal: false });
  const { say } = await sessionIn(runtime, { sessionOptions: { env: { A: "session,", B: "session," } } });
  expect(await say("env A ; env B ; env C")).toBe("runtime,session,process,");
  expect(JSON.parse(await say("params initialize")).clientCapabilities).toMatchObject({
    fs: { readTextFile: false, writeTextFile: false },
    terminal: false,
  });
});

test("processLifecycle hears of each start, failure and exit", async ({ box, open }) => {
  const log = [];
  const runtime = open("in-process", { processLifecycle: loggingHooks(log) });
  const { say } = await sessionIn(runtime);
  const pid = Number(await say("pid"));
  await say("crash");
  await expect.poll(() => log).toHaveLength(3);
  await expect(sessionIn(runtime, { sessionKey: "other", agent: "./missing" })).rejects.toThrow(/missing/);
  const launch = {
    scope: { kind: "runtime-session", sessionKey: "work" },
    command: process.execPath,
    cwd: box.project,
  };
  expect(log).toMatchObject([
    { hook: "onBeforeSpawn", ...launch },
    { hook: "onSpawned", ...launch, pid },
    { hook: "onExit", ...launch, pid, exitCode: 9, signal: null, launchId: log[0].launchId },
    { hook: "onBeforeSpawn", command: "./missing" },
    { hook: "onSpawnFailed", error: expect.any(Error) },
  ]);
});

test.for(["onBeforeSpawn", "onSpawned"])("%s can refuse a start, and no agent is left", async (hook, { box, open }) => {
  const runtime = open("in-process", { processLifecycle: { [hook]: () => Promise.reject(new Error("not now")) } });
  await expect(sessionIn(runtime)).rejects.toThrow("not now");
  await expect.poll(() => box.pids("agent")).toEqual([]);
});

test("doctor starts the probe agent under processLifecycle, and isHealthy remembers the result", async ({ open }) => {
  const broken = open("in-process", { probeAgent: "./missing" });
  expect(await broken.doctor()).toMatchObject({ ok: false, code: "ACP_BACKEND_UNAVAILABLE" });
  const log = [];
  const runtime = open("in-process", { probeAgent: "mine", processLifecycle: loggingHooks(log) });
  expect(runtime.isHealthy()).toBe(false);
  await runtime.probeAvailability();
  expect([runtime.isHealthy(), broken.isHealthy()]).toEqual([true, false]);
  expect(log[0]).toMatchObject({ hook: "onBeforeSpawn", scope: { kind: "runtime-probe", agent: "mine" } });
});

test("inspectAgentModels lists an agent's models, with its environment and until it is aborted", async ({ box }) => {
  const input = { agentCommand: box.agent, cwd: box.project };
  const agentProcessEnv = { FIXTURE_STATE: box.path("elsewhere") };
  expect(await runtimes.inspectAgentModels({ ...input, agentProcessEnv })).toMatchObject({
    currentModelId: "small",
    availableModelIds: ["small", "large"],
  });
  expect(existsSync(box.path("elsewhere"))).toBe(true);

  const abort = new AbortController();
  const mute = runtimes.inspectAgentModels({
    ...input,
    agentCommand: [...box.agentCommand, "--mute"],
    signal: abort.signal,
  });
  await expect.poll(() => box.pids("agent")).toHaveLength(1);
  abort.abort();
  await expect(mute).rejects.toMatchObject({ name: "AbortError" });
  await expect.poll(() => box.pids("agent")).toEqual([]);
});

test("a handle's state can be decoded and encoded again", async ({ box, open }) => {
  const { runtimeSessionName } = (await sessionIn(open("in-process"))).handle;
  const state = runtimes.decodeAcpxRuntimeHandleState(runtimeSessionName);
  expect(state).toMatchObject({ name: "work", agent: "mine", cwd: box.project, mode: "persistent" });
  expect(runtimes.encodeAcpxRuntimeHandleState(state)).toBe(runtimeSessionName);
  expect(runtimes.decodeAcpxRuntimeHandleState("acpx:v2:nonsense")).toBeNull();
});
