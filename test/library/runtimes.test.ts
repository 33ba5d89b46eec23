// What the in-process and the shared runtime have in common.
import { describe, expect } from "vitest";
import { collect, runtimes, sessionIn, test } from "./support.ts";

describe.for([
  { kind: "in-process", backend: "acpx" },
  { kind: "shared", backend: "acpx-shared" },
])("the $kind runtime", ({ kind, backend }) => {
  test("ensures a session once, finds it, and reports a turn as events", async ({ box, open }) => {
    const runtime = open(kind);
    expect(await runtime.findSession({ sessionKey: "work", agent: "mine" })).toBeUndefined();
    const [{ handle, run }, twin] = await Promise.all([sessionIn(runtime), sessionIn(runtime)]);
    expect(handle).toMatchObject({
      sessionKey: "work",
      backend,
      cwd: box.project,
      backendSessionId: expect.any(String),
    });
    expect(twin.handle).toEqual(handle);
    expect(await runtime.findSession({ sessionKey: "work", agent: "mine" })).toEqual(handle);

    expect(await run("think hm ; ask read a.txt")).toMatchObject([
      { type: "text_delta", stream: "thought", text: "hm", tag: "agent_thought_chunk" },
      { type: "tool_call", tag: "tool_call", title: "read a.txt", kind: "read", rawInput: { path: "a.txt" } },
      { type: "tool_call", tag: "tool_call_update", status: "completed" },
      { type: "text_delta", stream: "output", text: "allow_once" },
      { type: "done", stopReason: "end_turn" },
    ]);
    expect(await run("fail")).toMatchObject([{ type: "error", code: "RUNTIME", message: "scripted failure" }]);
    expect(await run("crash")).toMatchObject([{ type: "error", detailCode: "AGENT_DISCONNECTED" }]);
    expect(await run(box.gate(), { timeoutMs: 200 })).toMatchObject([{ type: "error", code: "TIMEOUT" }]);
  });

  test("changes settings, and reports them with usage in the status", async ({ open }) => {
    const runtime = open(kind);
    const { handle, say } = await sessionIn(runtime, { sessionOptions: { model: "large", systemPrompt: "Be brief." } });
    expect(JSON.parse(await say("params session"))._meta.systemPrompt).toBe("Be brief.");
    await runtime.setMode({ handle, mode: "plan" });
    expect(await say("settings")).toBe("plan/large");
    expect(await runtime.setConfigOption({ handle, key: "model", value: "small" })).toMatchObject({
      configOptions: [{ currentValue: "small" }],
    });
    await runtime.setModel({ handle, model: "large" });
    await say("announce ; echo hi", { requestId: "the last" });
    await expect
      .poll(() => runtime.getStatus({ handle }))
      .toMatchObject({
        lastRequestId: "the last",
        models: { currentModelId: "large", availableModelIds: ["small", "large"] },
        usage: { cumulative: { totalTokens: 45 }, cost: { amount: 0.25, currency: "USD" } },
        availableCommands: [{ name: "review", hasInput: false }],
      });
    expect(await runtime.getCapabilities({ handle })).toMatchObject({
      controls: expect.arrayContaining(["session/set_mode"]),
      configOptionKeys: ["model"],
    });
  });

  test("throws the errors that acpx's callers test for", async ({ open }) => {
    const runtime = open(kind);
    const { handle, start } = await sessionIn(runtime);
    const model = await runtime.setModel({ handle, model: "huge" }).catch((error) => error);
    expect([runtimes.isRequestedModelUnsupportedError(model), model.reason]).toEqual([true, "unadvertised-model"]);
    const spawn = await sessionIn(runtime, { sessionKey: "other", agent: "./missing" }).catch((error) => error);
    expect([runtimes.isAcpRuntimeError(spawn), spawn.code]).toEqual([true, "ACP_SESSION_INIT_FAILED"]);
    expect(() => start("hi", { attachments: [{ mediaType: "text/csv", data: "" }] })).toThrow(runtimes.AcpRuntimeError);
    await expect(runtime.setConfigOption({ handle, key: "colour", value: "teal" })).rejects.toMatchObject({
      code: "ACP_BACKEND_UNSUPPORTED_CONTROL",
    });
    await runtime.shutdown();
    await expect(sessionIn(runtime)).rejects.toMatchObject({ code: "ACP_BACKEND_UNAVAILABLE" });
  });

  test("runs turns in the order of their calls, and cancels each in every way", async ({ box, open }) => {
    const runtime = open(kind);
    const { handle, start } = await sessionIn(runtime);
    const abort = new AbortController();
    const running = start(`${box.mark("busy")} ; ${box.gate()}`);
    const [cancelled, aborted] = [start(box.mark("never")), start(box.mark("never"), { signal: abort.signal })];
    const rest = ["a", "b", "c"].map((name) => start(`${box.mark(name)} ; echo ${name}`, { mode: "steer" }));
    await running.promptStarted;
    await box.marked("busy");
    await cancelled.cancel();
    abort.abort();
    for (const turn of [cancelled, aborted]) {
      expect(await turn.result).toMatchObject({ status: "cancelled" });
      await expect(turn.promptStarted).rejects.toThrow(/cancelled/);
    }
    await rest[0].closeStream();
    await runtime.cancel({ handle });
    expect(await running.result).toEqual({ status: "cancelled", stopReason: "cancelled" });
    for (const turn of rest) expect(await turn.result).toEqual({ status: "completed", stopReason: "end_turn" });
    expect(await collect(rest[0].events)).toEqual([]);
    expect(await collect(rest[1].events)).toMatchObject([{ text: "b" }]);
    expect(box.ledger()).toEqual(["busy", "a", "b", "c"]);
  });

  test("passes attachments and the policy on, and calls off what is no longer wanted", async ({ box, open }) => {
    const runtime = open(kind, { permissionPolicy: { autoApprove: ["edit"] } });
    const { handle, say, start } = await sessionIn(runtime);
    const attachments = [{ mediaType: "image/png", data: "AAAA" }];
    expect(JSON.parse(await say("params prompt", { attachments }))[1]).toEqual({
      type: "image",
      mimeType: "image/png",
      data: "AAAA",
    });
    expect(await say("ask edit ; ask execute")).toBe("allow_oncereject_once");

    const assertActive = () => expect.fail("withdrawn");
    expect(await start(box.mark("ran"), { assertActive }).result).toMatchObject({ status: "failed" });
    await expect(runtime.setMode({ handle, mode: "plan", assertActive })).rejects.toThrow("withdrawn");
    await expect(runtime.setModel({ handle, model: "large", signal: AbortSignal.abort() })).rejects.toThrow(/abort/);
    expect([await say("settings"), box.ledger()]).toEqual(["default/small", []]);
  });

  test("closes a session, and then says that it is closed", async ({ box, open }) => {
    const runtime = open(kind);
    const { handle } = await sessionIn(runtime);
    await runtime.close({ handle, reason: "done" });
    expect(box.pids("agent")).toEqual([]);
    expect(await runtime.getStatus({ handle })).toMatchObject({ details: { closed: true } });
  });
});
