import { existsSync, readFileSync } from "node:fs";
import { expect } from "vitest";
import { numbers, succeeded } from "../support/sandbox.ts";
import { test } from "./serve-editor.ts";

const PERMISSION = "session/request_permission";

test("an editor and a CLI on one session see the same turns in the same order", async ({ box, open }) => {
  const sessionId = await box.newSession(["-s", "review"]);
  await box.say("echo one", ["-s", "review"]);
  const editor = await open(["--agent", box.agent, "serve", "-s", "review"]);
  expect(await editor.start({ cwd: box.home })).toMatchObject({
    error: { code: -32002, message: expect.stringContaining("sessions new --name review") },
  });
  expect(await editor.start()).toMatchObject({ sessionId, modes: { currentModeId: "default" } });

  const held = `${box.mark("held")} ; ${box.gate()} ; echo two`;
  const mine = editor.prompt(held);
  await box.marked("held");
  await box.enqueue("echo three", ["-s", "review"]);
  const last = editor.prompt("echo four");
  box.open();
  await Promise.all([mine, last]);

  expect(editor.conversation()).toEqual([
    "> echo one",
    "one",
    "two",
    "(end_turn)",
    "> echo three",
    "three",
    "four",
    "(end_turn)",
  ]);
  const joined = editor.frames.findIndex(({ result }) => result?.sessionId);
  expect(editor.frames.slice(0, joined).filter(({ method }) => method)).toEqual([]);
  const whole = ["> echo one", "one", `> ${held}`, "two", "> echo three", "three", "> echo four", "four"];
  const { entries } = await box.json(["sessions", "history", "review"]);
  expect(entries.map(({ role, textPreview }) => (role === "user" ? "> " : "") + textPreview)).toEqual(whole);

  await box.json(["set-mode", "plan", "-s", "review"]);
  await expect.poll(() => editor.updates("current_mode_update")).toMatchObject([{ currentModeId: "plan" }]);

  await editor.ask("session/close");
  editor.frames.length = 0;
  await editor.reopen("session/load", sessionId);
  expect(editor.conversation()).toEqual(whole);
  expect(new Set(editor.frames.flatMap(({ params }) => params?.sessionId ?? []))).toEqual(new Set([sessionId]));
});

test("a turn outlives its editor, whose questions are then refused", async ({ box, open }) => {
  const first = await open();
  const { sessionId } = await first.start();
  const turn = (name) => `ask edit ; ${box.gate(name)} ; ask edit ; ${box.mark(name)}`;

  const closed = first.prompt(turn("closed"));
  await first.next(PERMISSION);
  await first.ask("session/close");
  expect(await closed).toMatchObject({ stopReason: "cancelled", _meta: { acpbus: { detached: true } } });
  box.open("closed");
  await box.marked("closed");

  await first.reopen("session/resume", sessionId);
  first.send({
    id: "left",
    method: "session/prompt",
    params: { sessionId, prompt: [{ type: "text", text: turn("left") }] },
  });
  await first.next(PERMISSION);
  expect(await first.quit()).toMatchObject({ code: 0 });
  box.open("left");
  await box.marked("left");

  const second = await open();
  const { sessions } = await second.request("session/list", { cwd: box.project });
  expect(sessions).toMatchObject([{ sessionId, title: expect.stringMatching(/^editor-/) }]);
  await second.reopen("session/load", sessionId);
  const refusals = ["reject_once", "reject_once"];
  expect(second.conversation()).toEqual([`> ${turn("closed")}`, ...refusals, `> ${turn("left")}`, ...refusals]);
  expect(second.frames.filter(({ method }) => method === PERMISSION)).toEqual([]);

  await box.stopSupervisor();
  await expect.poll(() => second.running.output.stderr).toContain("The supervisor was stopped.");
  expect(await second.say("echo again")).toBe("again");
});

test("questions go to the editor, within the rules that the command was given", async ({ box, open }) => {
  box.write(`${box.root}/policy.json`, JSON.stringify({ rules: [{ deny: "edit", path: "secret.txt" }] }));
  box.write("policy.json", "{}");
  const editor = await open(["--agent", box.agent, "--policy", "policy.json", "serve"], { session: { notices: {} } });
  const { sessionId } = await editor.start();

  const written = editor.say(`write ${box.path("a.txt")} new`);
  const write = await editor.next(PERMISSION);
  expect(write.params).toMatchObject({ sessionId, toolCall: { kind: "edit", content: [{ newText: "new" }] } });
  editor.choose(write, "allow_once");
  expect(await written).toBe("written");
  expect(readFileSync(box.path("a.txt"), "utf8")).toBe("new");
  expect(editor.updates("tool_call_update")).toEqual([
    { sessionUpdate: "tool_call_update", toolCallId: write.params.toolCall.toolCallId, status: "completed" },
  ]);

  await editor.prompt(`write ${box.path("secret.txt")} new`);
  expect(existsSync(box.path("secret.txt"))).toBe(false);
  expect(editor.updates("notice")).toMatchObject([{ description: expect.stringContaining("secret.txt") }]);

  const options = ["first", "second"].map((optionId) => ({ optionId, name: optionId, kind: "allow_always" }));
  const chosen = editor.say(`call ${PERMISSION} ${JSON.stringify({ toolCall: { toolCallId: "t" }, options })}`);
  editor.choose(await editor.next(PERMISSION), "second");
  await chosen;

  const unknown = editor.say("ask edit");
  editor.choose(await editor.next(PERMISSION), "no such option");
  expect(await unknown).toBe("reject_once");

  const name = (await editor.request("session/list", {})).sessions[0].title;
  const waiting = ["--non-interactive-permissions", "wait", "-s", name];
  await box.enqueue(`ask edit ${box.path("secret.txt")}`, [...waiting, "--approval-timeout", "0.3"]);
  await box.enqueue("ask delete ; ask move", waiting);
  const deletion = await editor.next(PERMISSION);
  expect(deletion.params.toolCall.kind).toBe("delete");
  editor.choose(deletion, "allow_once");
  const move = await editor.next(PERMISSION);
  const [{ id }] = await box.json(["approvals", "list"]);
  await succeeded(box.acpbus(["approvals", "deny", id]));
  expect((await editor.next("$/cancel_request")).params).toEqual({ requestId: move.id });
  await expect.poll(() => editor.conversation().slice(-2)).toEqual(["allow_once", "reject_once"]);

  const watch = box.run(["--format", "json", "sessions", "watch", "-s", name]);
  await expect.poll(() => watch.output.stdout).toContain('"optionId":"second"}}');
});

test("settings, servers, content, errors and cancels pass through", async ({ box, open }) => {
  const editor = await open(["--agent", box.agent, "--model", "large", "serve"]);
  box.write("untrusted/.acpbusrc.json", '{"defaultPermissions": "approve-all"}');
  expect((await editor.start({ cwd: box.path("untrusted") })).error.message).toContain("trust");
  expect(await editor.start({ cwd: "project" })).toMatchObject({ error: { code: -32602 } });
  const mcpServers = [{ name: "ide", command: "/bin/true", args: [], env: [] }];
  expect(await editor.start({ mcpServers })).toMatchObject({ configOptions: [{ currentValue: "large" }] });
  expect(JSON.parse(await editor.say("params session"))).toMatchObject({ cwd: box.project, mcpServers });

  await editor.ask("session/set_mode", { modeId: "plan" });
  expect(await editor.ask("session/set_config_option", { configId: "model", value: "small" })).toMatchObject({
    configOptions: [{ currentValue: "small" }],
  });
  expect(await editor.say("settings")).toBe("plan/small");
  expect(await editor.say("stream 5000")).toBe(numbers(5000));
  expect(await editor.prompt("echo no ; stop refusal")).toMatchObject({
    stopReason: "refusal",
    usage: { totalTokens: 15 },
  });
  expect(await editor.prompt("fail -32042")).toMatchObject({ error: { code: -32042 } });
  const audio = await editor.ask("session/prompt", { prompt: [{ type: "audio", mimeType: "audio/wav", data: "" }] });
  expect(audio.error.message).toContain("does not take audio");

  const [running, queued] = [editor.prompt(`${box.mark("a")} ; ${box.gate()}`), editor.prompt(box.mark("never"))];
  await box.marked("a");
  editor.send({ method: "session/cancel", params: { sessionId: editor.sessionId } });
  const withdrawn = editor.prompt(`${box.mark("b")} ; ${box.gate()}`);
  await box.marked("b");
  editor.send({ method: "$/cancel_request", params: { requestId: withdrawn.id } });
  expect(await Promise.all([running, queued, withdrawn])).toMatchObject(Array(3).fill({ stopReason: "cancelled" }));
  expect(box.ledger()).toEqual(["a", "b"]);
});

test("a v2 agent's subagents, revisions and forms reach the editor as v1", async ({ open }) => {
  const editor = await open(["demo", "--protocol", "2", "serve"], {
    subagents: {},
    elicitation: { form: {}, url: {} },
  });
  const { sessionId } = await editor.start();
  await editor.say("subagent aside ; compact ; plan ; diff");
  const [{ sessionId: child }] = editor.updates("subagent_update");
  const said = editor.frames.find(({ params }) => params?.update?.content?.text === "aside");
  expect(said.params.sessionId).toBe(child);
  expect(editor.updates("session_message")).toMatchObject([{ senderSessionId: child, recipientSessionId: sessionId }]);
  expect(editor.updates("compaction_update")).toEqual([]);
  expect(editor.updates("user_message_chunk")).toEqual([]);
  expect(editor.updates("available_commands_update")).toHaveLength(1);
  expect(await editor.say("revise draft final")).toBe("draft\n\n[revised]\n\nfinal");

  const filled = editor.say("elicit");
  editor.send({
    id: (await editor.next("elicitation/create")).id,
    result: { action: "accept", content: { name: "x" } },
  });
  expect(await filled).toBe('accept {"name":"x","colour":"green"}');

  const visited = editor.say("elicit https://example.com/login");
  const { id, params } = await editor.next("elicitation/create");
  editor.send({ id, result: { action: "accept" } });
  expect((await editor.next("elicitation/complete")).params).toEqual({ elicitationId: params.elicitationId });
  expect(await visited).toBe("accept");
});
