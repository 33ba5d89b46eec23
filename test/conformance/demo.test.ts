import { mkdtemp, readdir, rm, stat } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Readable, Writable } from "node:stream";
import { client, type ClientApp, type ClientCapabilities, ndJsonStream } from "@agentclientprotocol/sdk/unstable";
import { RequestError, type SessionUpdate } from "@agentclientprotocol/sdk/unstable";
import { build } from "esbuild";
import { execa } from "execa";
import { beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { inProcess } from "./demo-client.ts";

const cwd = "/project";
const EVERYTHING: ClientCapabilities = { fs: { readTextFile: true, writeTextFile: true }, terminal: true };
let root: string;

beforeAll(async () => {
  root = await mkdtemp(join(tmpdir(), "acpbus-demo-"));
  await build({
    stdin: {
      contents: 'import { runDemoAgent } from "../../conformance/demo/agent.ts"; runDemoAgent();',
      resolveDir: import.meta.dirname,
    },
    bundle: true,
    platform: "node",
    outfile: join(root, "demo.cjs"),
  });
  return () => rm(root, { recursive: true, force: true });
});

function spawned(home: string) {
  const child = execa("node", [join(root, "demo.cjs")], { env: { ACPBUS_HOME: home }, buffer: false, reject: false });
  onTestFinished(() => void child.kill());
  return {
    child,
    stream: ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout) as ReadableStream<Uint8Array>),
  };
}

async function start(
  options: { app?: ClientApp; home?: string; capabilities?: ClientCapabilities; process?: true } = {},
) {
  const home = options.home ?? (await mkdtemp(join(root, "home-")));
  const { child, stream } = options.process ? spawned(home) : { child: undefined, stream: inProcess(home) };
  const updates: SessionUpdate[] = [];
  const { agent } = (options.app ?? client())
    .onNotification("session/update", ({ params }) => void updates.push(params.update))
    .connect(stream);
  const clientCapabilities = options.capabilities ?? EVERYTHING;
  const info = await agent.request("initialize", { protocolVersion: 1, clientCapabilities });
  const { sessionId } = await agent.request("session/new", { cwd, mcpServers: [] });

  async function prompt(text: string, id = sessionId) {
    updates.length = 0;
    const response = await agent.request("session/prompt", { sessionId: id, prompt: [{ type: "text", text }] });
    // The SDK may settle a response before the handlers of earlier updates have run.
    await new Promise(setImmediate);
    return { ...response, text: textOf(updates) };
  }
  const cancel = () => agent.notify("session/cancel", { sessionId });
  const kinds = () => updates.map((update) => update.sessionUpdate);
  return { agent, child: child!, home, info, sessionId, updates, prompt, cancel, kinds };
}

function textOf(updates: SessionUpdate[]): string {
  return updates
    .map((update) =>
      update.sessionUpdate === "agent_message_chunk" && update.content.type === "text" ? update.content.text : "",
    )
    .join("");
}

test("it says that it is scripted, counts words as tokens and writes only a mark of its folder and the history", async () => {
  const { info, prompt, home, sessionId } = await start();
  expect(info.agentInfo).toMatchObject({ name: "acpbus-demo", title: expect.stringContaining("scripted") });
  expect(await prompt("echo hello  world")).toEqual({
    text: "hello  world",
    stopReason: "end_turn",
    usage: { inputTokens: 3, outputTokens: 2, totalTokens: 5 },
  });
  expect((await prompt("recall")).text).toBe("nothing remembered");
  expect((await readdir(home, { recursive: true })).sort()).toEqual([
    "demo",
    expect.stringMatching(/^demo.in-\w+$/),
    "demo/recent",
    `demo/recent/${sessionId}.ndjson`,
  ]);
});

test.for<[string, string | RegExp, string[]?]>([
  ["echo", /^$/, ["agent_message_chunk"]],
  ["echo a;b ; sleep 1 ; stream 2 1 ; echo c", /^a;b\n1\n2\nc$/],
  ["think ; plan ; diff", /^$/, ["agent_thought_chunk", "plan", "tool_call", "tool_call_update"]],
  ["fix my tests", /scripted agent.*"fix my tests".*help/],
  ["help", /late-tool MS TEXT[^]*words as tokens/],
])("the prompt %j answers %s", async ([script, answer, expectedKinds]) => {
  const { prompt, kinds } = await start();
  expect((await prompt(script)).text).toMatch(answer);
  if (expectedKinds) expect(kinds()).toEqual(expectedKinds);
});

test("a 20 MB prompt is echoed whole", async () => {
  const text = "word ".repeat(4_000_000);
  expect((await (await start()).prompt(`echo ${text}`)).text === text).toBe(true);
});

test.for(["sleep 600000", "stream 1000000000", "stream 2 600000"])(
  "%s can be cancelled, and the next turn runs",
  async (step) => {
    const { prompt, cancel, updates } = await start({ process: true });
    const running = prompt(`think ; ${step} ; echo unreachable`);
    await expect.poll(() => updates.length).toBeGreaterThan(0);
    await cancel();
    expect(await running).toMatchObject({ stopReason: "cancelled", text: expect.not.stringContaining("unreachable") });
    await cancel();
    expect(await prompt("echo after")).toMatchObject({ stopReason: "end_turn", text: "after" });
  },
);

test("a cancel right behind its prompt is not lost", async () => {
  const { prompt, cancel } = await start();
  const [{ stopReason }] = await Promise.all([prompt("sleep 600000"), cancel()]);
  expect(stopReason).toBe("cancelled");
});

test.for([
  ["session/load", "remembered\nremembered"],
  ["session/resume", ""],
] as const)("notes are private and survive a kill and %s", async ([method, replayed]) => {
  const { prompt, child, home, sessionId } = await start({ process: true });
  await prompt("remember one ; remember two");
  child.kill("SIGKILL");
  expect((await stat(join(home, "demo"))).mode & 0o777).toBe(0o700);
  expect((await stat(join(home, "demo", `${sessionId}.ndjson`))).mode & 0o777).toBe(0o600);

  const next = await start({ home });
  await next.agent.request(method, { sessionId, cwd, mcpServers: [] });
  await expect.poll(() => textOf(next.updates)).toBe(replayed);
  expect((await next.prompt("recall", sessionId)).text).toBe("one\ntwo");
  expect((await next.prompt("recall")).text).toBe("nothing remembered");
});

test("files go through the client, relative to the session's cwd", async () => {
  const files = new Map<string, string>();
  const app = client()
    .onRequest("fs/write_text_file", ({ params }) => void files.set(params.path, params.content))
    .onRequest("fs/read_text_file", ({ params }) => ({ content: files.get(params.path)! }));
  const { prompt } = await start({ app });
  expect((await prompt("write a.txt two words ; read a.txt")).text).toBe("wrote a.txt\ntwo words");
  expect([...files.keys()]).toEqual(["/project/a.txt"]);
});

test.for(["read a", "write a b", "run ls"])("a refused or unoffered %j is told as text", async (step) => {
  const app = client().onRequest("*", () => Promise.reject(new RequestError(-32001, "Permission denied")));
  const refused = await start({ app });
  expect(await refused.prompt(step)).toMatchObject({ stopReason: "end_turn", text: "error: Permission denied" });
  expect(refused.updates).toContainEqual(expect.objectContaining({ status: "failed" }));
  expect((await (await start({ capabilities: {} })).prompt(step)).text).toContain("does not offer");
});

function terminalClient(exit: () => Promise<{ exitCode: number }>) {
  const calls = { create: vi.fn(), wait: vi.fn(exit), release: vi.fn() };
  const app = client()
    .onRequest("terminal/create", ({ params }) => (calls.create(params), { terminalId: "t" }))
    .onRequest("terminal/wait_for_exit", calls.wait)
    .onRequest("terminal/output", () => ({ output: "out\n", truncated: false }))
    .onRequest("terminal/release", calls.release);
  return { app, ...calls };
}

test.for<[number, string]>([
  [0, "out\n"],
  [3, "out\nexit 3"],
])("a command that exits with %i is told as %j", async ([exitCode, text]) => {
  const { app, create, release } = terminalClient(async () => ({ exitCode }));
  expect((await (await start({ app })).prompt("run sh -c 'echo out'")).text).toBe(text);
  expect(create).toHaveBeenCalledWith(expect.objectContaining({ command: "sh", args: ["-c", "echo out"], cwd }));
  expect(release).toHaveBeenCalledOnce();
});

test("cancelling a command releases its terminal", async () => {
  const { app, wait, release } = terminalClient(() => new Promise(() => {}));
  const { prompt, cancel } = await start({ app });
  const running = prompt("run forever");
  await expect.poll(() => wait).toHaveBeenCalled();
  await cancel();
  expect((await running).stopReason).toBe("cancelled");
  expect(release).toHaveBeenCalledOnce();
});

test("ask says the option that the client chose", async () => {
  const app = client().onRequest("session/request_permission", ({ params: { toolCall } }) => {
    const allowed = toolCall.kind === "read" && toolCall.locations?.[0]?.path === "/project/a.txt";
    return { outcome: { outcome: "selected", optionId: allowed ? "allow_once" : "reject_once" } };
  });
  expect((await (await start({ app })).prompt("ask read a.txt ; ask edit")).text).toBe("allow_once\nreject_once");
});

test("late-tool sends its updates after the response", async () => {
  const { prompt, kinds, updates } = await start();
  await prompt("late-tool 1 follow-up ; sleep 30 ; echo done");
  await expect.poll(() => textOf(updates)).toBe("writing now\ndone\nfollow-up");
  expect(kinds().slice(2)).toEqual(["tool_call", "tool_call_update", "agent_message_chunk"]);
});

test("the mode and model can be set, to known values only", async () => {
  const { agent, sessionId, prompt } = await start();
  const setModel = (value: string) =>
    agent.request("session/set_config_option", { sessionId, configId: "model", value });
  await agent.request("session/set_mode", { sessionId, modeId: "plan" });
  expect((await setModel("large")).configOptions).toMatchObject([{ id: "model", currentValue: "large" }]);
  await expect(setModel("huge")).rejects.toMatchObject({ code: -32602 });
  await expect(agent.request("session/set_mode", { sessionId, modeId: "x" })).rejects.toMatchObject({ code: -32602 });
  expect((await prompt("settings")).text).toBe("mode=plan model=large");
});

test("failures and bad requests carry their JSON-RPC codes", async () => {
  const { agent, prompt } = await start();
  await expect(prompt("fail")).rejects.toMatchObject({ code: -32603 });
  await expect(prompt("fail -32000")).rejects.toMatchObject({ code: -32000 });
  await expect(prompt("sleep soon")).rejects.toMatchObject({ code: -32602 });
  const notFound = { code: -32002, message: expect.stringMatching(/not found/i) };
  await expect(prompt("echo", "nobody")).rejects.toMatchObject(notFound);
  await expect(agent.request("session/resume", { sessionId: "../other", cwd })).rejects.toMatchObject(notFound);
  for (const badCwd of [12345, null, "relative"]) {
    await expect(agent.request("session/new", { cwd: badCwd, mcpServers: [] })).rejects.toMatchObject({ code: -32602 });
  }
});

test("it exits cleanly when stdin ends, even with work pending", async () => {
  const { prompt, child, kinds } = await start({ process: true });
  await prompt("late-tool 600000 never");
  const cutOff = prompt("think ; sleep 600000").catch(() => "cut off");
  await expect.poll(kinds).toContain("agent_thought_chunk");
  child.stdin.end();
  expect((await child).exitCode).toBe(0);
  await cutOff;
});
