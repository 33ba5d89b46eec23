import { expect } from "vitest";
import { collect, sessionIn, test } from "./support.ts";

test("its sessions are the CLI's, and a turn goes on after shutdown", async ({ box, open }) => {
  const id = await box.newSession(["--name", "work"]);
  const runtime = open("shared");
  const { handle, start } = await sessionIn(runtime);
  expect(handle.acpxRecordId).toBe(id);
  await start(`${box.gate()} ; remember teal`).promptStarted;
  await runtime.shutdown();
  box.open();
  expect(await box.say("recall", ["-s", "work"])).toBe("teal");

  const events = await collect(open("shared").runTurn({ handle, text: "recall", mode: "prompt", requestId: "1" }));
  expect(events).toMatchObject([{ text: "teal" }, { type: "done" }]);
});

test("watchSession replays under the caller's request ids, from a cursor, until aborted or closed", async ({
  open,
}) => {
  const runtime = open("shared");
  const { handle, say } = await sessionIn(runtime);
  await say("echo hi", { requestId: "mine/1" });
  const abort = new AbortController();
  const events = [];
  for await (const event of runtime.watchSession({ handle, signal: abort.signal })) {
    events.push(event);
    if (event.type === "turn_result") abort.abort();
  }
  expect(events.at(-1)).toMatchObject({ requestId: "mine/1", result: { status: "completed" } });
  const rest = collect(runtime.watchSession({ handle, cursor: events[0].cursor }));
  await runtime.close({ handle });
  expect(await rest).toEqual(events.slice(1));
});

test("it logs in with authCredentials, retires its agent after ttlMs, and has no oneshot sessions", async ({
  box,
  open,
}) => {
  box.agentFlags = ["--auth"];
  await expect(sessionIn(open("shared", { authPolicy: "fail" }))).rejects.toMatchObject({
    detailCode: "AUTH_REQUIRED",
  });
  const runtime = open("shared", { authCredentials: { "fixture-key": "sesame" }, ttlMs: 50 });
  expect(await (await sessionIn(runtime)).say("env FIXTURE_KEY")).toBe("sesame");
  await expect.poll(() => box.pids("agent")).toEqual([]);
  await expect(sessionIn(runtime, { mode: "oneshot" })).rejects.toMatchObject({ code: "ACP_INVALID_RUNTIME_OPTION" });
});
