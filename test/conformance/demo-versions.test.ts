import { existsSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { applyPatch } from "diff";
import { describe, expect, test } from "vitest";
import { KEPT_MESSAGES } from "../../conformance/demo/session.ts";
import { Sessions } from "../../conformance/demo/sessions.ts";
import { KEPT_HISTORIES, Store, SWEEP_SLACK } from "../../conformance/demo/store.ts";
import { choose, connect, inProcess, kindOf, scratch, text } from "./demo-client.ts";

const EVERYTHING = { session: { notices: {}, compaction: {} }, subagents: {}, elicitation: { form: {}, url: {} } };
const NOT_FOUND = { code: -32002 };
const INVALID = { code: -32602 };

describe.for([1, 2])("v%i", (version) => {
  test("it needs no sign-in, refuses unknown methods and takes slash commands", async () => {
    const { info, request, turn, frames } = await connect(version);
    expect(info.protocolVersion).toBe(version);
    expect(await request("auth/status")).toEqual({ state: "not_required" });
    await expect(request("no/such")).rejects.toMatchObject({ code: -32601 });
    expect(JSON.stringify(frames)).toMatch(/availableCommands.*"name":"echo"/);
    const { text, kinds } = await turn("/echo hi");
    expect([text, kinds.includes("available_commands_update")]).toEqual(["hi", false]);
  });

  test("only a session of the same folder can be taken up, until it is deleted", async () => {
    const first = await connect(version);
    const { sessionId, where } = first;
    await first.turn("remember one");
    const [same, other] = [await connect(version, { place: first.place }), await connect(version)];
    const unused = same.sessionId.replace(/^demo-./, (start) => (start === "demo-0" ? "demo-1" : "demo-0"));
    for (const method of ["session/resume", "session/fork"]) {
      await expect(other.request(method, { sessionId, ...where })).rejects.toMatchObject(NOT_FOUND);
      await expect(same.request(method, { sessionId: unused, ...where })).rejects.toMatchObject(NOT_FOUND);
    }
    const fork = (await same.request("session/fork", { sessionId, ...where })).sessionId;
    expect((await same.turn("remember two ; recall", fork)).text).toBe("remembered\none\ntwo");
    await same.request("session/resume", { sessionId, ...where });
    expect((await same.turn("recall", sessionId)).text).toBe("one");
    await same.request("session/delete", { sessionId });
    await expect(same.turn("echo", sessionId)).rejects.toMatchObject(NOT_FOUND);
    await expect(same.request("session/resume", { sessionId, ...where })).rejects.toMatchObject(NOT_FOUND);
    expect(JSON.stringify(await same.request("session/list"))).not.toContain(sessionId);
  });

  test("the list is paged, filtered and titled, also for another process", async () => {
    const { request, place, sessionId, turn } = await connect(version);
    await turn("echo  first");
    for (let count = 0; count < 21; count++) await request("session/new", { cwd: "/elsewhere", mcpServers: [] });
    const other = await connect(version, { place });
    const page = await other.request("session/list", { cwd: "/elsewhere" });
    const rest = await other.request("session/list", { cwd: "/elsewhere", cursor: page.nextCursor });
    expect([page.sessions.length, rest.sessions.length, rest.nextCursor]).toEqual([20, 1, undefined]);
    expect(new Set([...page.sessions, ...rest.sessions].map((session) => session.sessionId)).size).toBe(21);
    const title = async () =>
      (await request("session/list", { cwd: place.cwd })).sessions.find((row) => row.sessionId === sessionId).title;
    expect(await title()).toBe("echo first");
    expect(await other.request("session/set_title", { sessionId, title: " Named " })).toEqual({ title: "Named" });
    expect(await title()).toBe("Named");
    await expect(request("session/set_title", { sessionId, title: " " })).rejects.toMatchObject(INVALID);
    await expect(request("session/list", { cursor: "nonsense" })).rejects.toMatchObject(INVALID);
  });

  test("attachments and dirs say what came", async () => {
    const { turn } = await connect(version, { session: { additionalDirectories: ["/a", "/b"] } });
    const blocks = [
      { type: "image", mimeType: "image/png", data: "AAAAAA==" },
      { type: "resource", resource: { uri: "file:///a", text: "é" } },
      { type: "resource_link", uri: "file:///b", name: "b" },
    ];
    expect((await turn([...text("attachments ; dirs"), ...blocks])).text).toBe(
      "image image/png 4 bytes\nresource file:///a 2 bytes\nresource_link file:///b\n/a\n/b",
    );
  });

  test("notices, compaction, subagents and elicitations reach a client that takes them", async () => {
    const answer = ({ mode }) => ({ action: "accept", content: mode === "form" ? { name: "x" } : undefined });
    const { turn, frames, asked } = await connect(version, { capabilities: EVERYTHING, answer });
    const { text, kinds, updates } = await turn(
      "notice hi ; compact ; subagent yo ; elicit ; elicit https://example.com",
    );
    expect(text).toBe('accept {"name":"x"}\naccept');
    expect(kinds).toEqual(expect.arrayContaining(["notice", "compaction_summary_chunk", "session_message"]));
    const [announced, ended] = updates.filter((update) => update.sessionUpdate === "subagent_update");
    expect(ended.state.state).toBe("idle");
    const ofChild = frames.filter((frame) => frame.params?.sessionId === announced.sessionId);
    expect(JSON.stringify(ofChild)).toMatch(/"text":"yo".*toolCallId/);
    const opened = frames.find((frame) => frame.params?.mode === "url");
    expect((await asked("elicitation/complete")).params.elicitationId).toBe(opened.params.elicitationId);
  });

  test("a question is withdrawn by its step, and by closing the session", async () => {
    const { turn, until, request, frames, sessionId } = await connect(version);
    expect((await turn("withdraw 1")).text).toBe("error -32800");
    const question = until((frame) => frame.method === "session/request_permission", frames.length);
    const running = turn("ask edit");
    const { id } = await question;
    await request("session/close", { sessionId });
    expect(frames).toContainEqual({ jsonrpc: "2.0", method: "$/cancel_request", params: { requestId: id } });
    expect((await running).stopReason).toBe("cancelled");
  });

  test("a prompt during a turn cuts its sleep short and runs next", async () => {
    const { turn, request, sessionId } = await connect(version);
    const running = turn("sleep 600000 ; echo last");
    const inserted = await request(version === 1 ? "_session/steering" : "session/prompt", {
      sessionId,
      prompt: text("echo a ; echo b"),
    });
    expect(inserted).toEqual(version === 1 ? { outcome: "injected" } : { messageId: expect.any(String) });
    const { text: said, kinds } = await running;
    expect(said).toBe("a\nb\nlast");
    if (version === 2) expect(kinds.filter((kind) => /running|idle/.test(kind))).toEqual(["running", "idle"]);
  });
});

test("v1 says in text what the client did not advertise", async () => {
  const { text, kinds } = await (await connect(1)).turn("notice a ; compact ; subagent b ; elicit ; revise old new");
  expect(text).toMatch(/^(the client does not offer .*\n){4}new$/);
  expect(new Set(kinds)).toEqual(new Set(["agent_message_chunk"]));
});

test("v1 steering needs a turn and a valid prompt, and $/cancel_request ends a turn", async () => {
  const { request, sessionId, turn, send, methods } = await connect(1);
  expect(await request("_session/steering", { sessionId, prompt: text("echo") })).toEqual({
    outcome: "promptRequired",
  });
  await expect(request("_session/steering", { sessionId, prompt: [{}] })).rejects.toMatchObject(INVALID);
  const running = turn("sleep 600000");
  await send({ method: "$/cancel_request", params: { requestId: methods.length - 1 } });
  expect((await running).stopReason).toBe("cancelled");
});

test("v1 load replays the start of each prompt and answer", async () => {
  const { turn, place, sessionId, where } = await connect(1);
  await turn("echo a");
  await turn(`echo ${"x".repeat(100_000)}`);
  const { request, frames, updates } = await connect(1, { place });
  const from = frames.length;
  await request("session/load", { sessionId, ...where });
  const replayed = updates(from).flatMap((update) => update.content?.text ?? []);
  expect(replayed).toEqual(["echo a", "a", `echo ${"x".repeat(995)}...`, `${"x".repeat(1000)}...`]);
});

test("a request ahead of initialize is refused, and a later version is answered with 2", async () => {
  const { readable, writable } = inProcess(scratch().home);
  const [reader, writer] = [readable.getReader(), writable.getWriter()];
  const answerTo = async (method, params) => (
    void writer.write({ jsonrpc: "2.0", id: 1, method, params }),
    (await reader.read()).value
  );
  expect(await answerTo("session/list", {})).toMatchObject({ error: { code: -32600 } });
  expect(await answerTo("initialize", {})).toMatchObject({ error: INVALID });
  expect(await answerTo("initialize", { protocolVersion: 99 })).toMatchObject({ result: { protocolVersion: 2 } });
});

test("a v2 turn is echoed and reports its states, usage and failure", async () => {
  const { turn } = await connect(2, { answer: choose("allow_once") });
  const { kinds, updates, messageId, usage } = await turn("think ; plan ; ask read");
  expect(kinds.join(" ")).toBe(
    "user_message running agent_thought_chunk plan_update tool_call_update requires_action running tool_call_update agent_message_chunk idle",
  );
  expect([updates[0].messageId, usage.outputTokens]).toEqual([messageId, 1]);
  expect(await turn("fail -32000")).toMatchObject({ stopReason: "error", error: { code: -32000 } });
});

test("v2 has patches, revisions and the mode as an option", async () => {
  const { turn, request, sessionId } = await connect(2);
  const [diff] = (await turn("diff")).updates.find((update) => update.status === "completed").content;
  expect(applyPatch("hello\n", diff.patch.text)).toBe("hello, world\n");
  const [, , draft, final] = (await turn("revise old new")).updates;
  expect(draft.content.text).toBe("old");
  expect(final).toEqual({ sessionUpdate: "agent_message", messageId: draft.messageId, content: text("new") });
  await request("session/set_config_option", { sessionId, configId: "mode", type: "id", value: "plan" });
  expect((await turn("settings")).text).toBe("mode=plan model=small");
});

test("v2 replays on request, and knows an idempotency key after a restart", async () => {
  const first = await connect(2);
  const { sessionId, where } = first;
  const keyed = { sessionId, prompt: text("remember once"), idempotencyKey: "k" };
  const { messageId } = await first.request("session/prompt", keyed);
  await first.until((frame) => frame.params?.update?.state === "idle");
  expect(await first.request("session/prompt", keyed)).toEqual({ messageId });

  const { request, updates, turn } = await connect(2, { place: first.place });
  const resume = (replayFrom?) => request("session/resume", { sessionId, ...where, replayFrom });
  await expect(resume({ type: "_end" })).rejects.toMatchObject(INVALID);
  await resume();
  await resume({ type: "start" });
  expect(updates().map(kindOf)).toEqual(["idle", "user_message", "agent_message", "replay_complete", "idle"]);
  expect(updates()[1].messageId).toBe(messageId);
  expect(await request("session/prompt", keyed)).toEqual({ messageId });
  for (const idempotencyKey of ["", "k".repeat(256), 1])
    await expect(request("session/prompt", { ...keyed, idempotencyKey })).rejects.toMatchObject(INVALID);
  expect((await turn("recall", sessionId)).text).toBe("once");
});

test("a v2 cancel kills the command, and spares the prompt behind it", async () => {
  const { turn, until, send, request, sessionId, updates } = await connect(2, { answer: choose("allow_once") });
  const running = turn("run sleep 600");
  await until((frame) => frame.params?.update?.sessionUpdate === "terminal_update");
  void send({ method: "session/cancel", params: { sessionId } });
  await request("session/prompt", { sessionId, prompt: text("echo after") });
  expect((await running).stopReason).toBe("cancelled");
  await until((frame) => frame.params?.update?.stopReason === "end_turn");
  expect(JSON.stringify(updates())).toMatch(/SIGKILL.*"status":"cancelled".*"text":"after"/);
});

test("v2 does permitted work itself, inside the session's directories", async () => {
  const place = scratch();
  const extra = scratch().cwd;
  const { turn, cwd, root, frames } = await connect(2, {
    place,
    session: { additionalDirectories: [extra] },
    answer: choose("allow_once"),
  });
  const { text, updates } = await turn(
    `write d/a two words ; read d/a ; write ${extra}/b x ; run sh -c 'cat d/a; exit 3'`,
  );
  expect(text).toBe(`wrote d/a\ntwo words\nwrote ${extra}/b\ntwo words\nexit 3`);
  expect(atob(updates.find((update) => update.data).data)).toBe("two words");
  expect(frames.flatMap((frame) => frame.params?.subject?.type ?? [])).toEqual([
    "tool_call",
    "tool_call",
    "tool_call",
    "command",
  ]);
  writeFileSync(join(root, "outside"), "kept");
  symlinkSync(join(root, "outside"), join(cwd, "link"));
  for (const step of ["read ../outside", "write link x"])
    expect((await turn(step)).text).toMatch(/^error: Path is outside/);
  expect(readFileSync(join(root, "outside"), "utf8")).toBe("kept");
  expect((await turn("run no-such-program ; read missing")).text).toMatch(
    /^error: .*ENOENT\nerror: Resource not found/,
  );
});

test("v2 does no work that was refused", async () => {
  const { turn, cwd } = await connect(2, { answer: choose("reject_once") });
  expect((await turn("write a x ; run touch a ; read a")).text).toMatch(/^(error: Permission denied.*\n?){3}$/);
  expect(existsSync(join(cwd, "a"))).toBe(false);
});

test("histories are bounded in number and length, and a swept session still resumes with its notes", () => {
  const { home, cwd } = scratch();
  const sessions = new Sessions(new Store(home));
  const [plain, noted] = [sessions.create({ cwd }), sessions.create({ cwd })];
  noted.addNote("kept");
  for (let count = 0; count < 2 * KEPT_HISTORIES; count++) sessions.create({ cwd });
  const recent = join(home, "demo", "recent");
  expect(readdirSync(recent).length).toBeLessThanOrEqual(KEPT_HISTORIES + SWEEP_SLACK);
  expect(existsSync(join(recent, `${plain.id}.ndjson`))).toBe(false);

  const later = new Sessions(new Store(home));
  expect(later.reopen({ sessionId: noted.id, cwd }).notes()).toEqual(["kept"]);
  const session = later.reopen({ sessionId: plain.id, cwd });
  for (let count = 1; count <= 1000; count++) session.record({ role: "user", messageId: "m", text: `${count}` });
  expect(session.messages().length).toBeLessThan(2 * KEPT_MESSAGES);
  expect(session.messages().at(-1)?.text).toBe("1000");
  expect(statSync(join(recent, `${plain.id}.ndjson`)).mode & 0o777).toBe(0o600);
});
