import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { agent } from "@agentclientprotocol/sdk";
import { expect } from "vitest";
import { serveDemoAgent } from "../../conformance/demo/agent.ts";
import { Store } from "../../conformance/demo/store.ts";
import { freePort } from "../support/free-port.ts";
import { succeeded } from "../support/sandbox.ts";
import { serveAgent } from "./server.ts";
import { reply, resultOf, test } from "./support.ts";
import { v2Only } from "./v2-only.mjs";

const TOKEN = "Bearer header-sesame";
const headers = { Authorization: TOKEN };

/** The demo agent in this process. `heard` gets all that clients send it. */
const demo = (heard = []) => ({
  connect({ readable, writable }) {
    const tap = new TransformStream({ transform: (message, next) => (heard.push(message), next.enqueue(message)) });
    // It fails when a test cuts the connection.
    return { closed: serveDemoAgent({ readable: readable.pipeThrough(tap), writable }, new Store()).catch(() => {}) };
  },
});

test.for([
  ["ws", 1, "drop"],
  ["http", 2, "drop"],
  ["http", 2, "endSessionStreams"],
])(
  "over %s in v%i, %s fails only the running turn, and the next one reloads",
  async ([scheme, protocol, cut], { open }) => {
    const server = await serveAgent(demo(), TOKEN);
    const session = await open({ agent: { url: `${scheme}://${server.at}`, headers }, protocol });
    expect(await reply(session, "remember teal ; echo a\u2028b ; ask edit")).toBe("remembered\na\u2028b\nreject_once");
    const turn = await session.prompt("echo begun ; sleep 600000");
    for await (const { sessionUpdate } of turn) if (sessionUpdate === "agent_message_chunk") server[cut]();
    expect((await turn.result).error).toMatchObject({
      detailCode: "AGENT_DISCONNECTED",
      message: expect.stringContaining(`Lost the connection to ${scheme}://${server.at}`),
    });
    expect(await reply(session, "recall")).toBe("teal");
    await session.close();
  },
);

test.for(["ws", "http"])(
  "over %s an agent with only v2 gets it, and a password becomes a header",
  async (scheme, { cli }) => {
    const { at } = await serveAgent(v2Only, `Basic ${Buffer.from("me:p@ss é").toString("base64")}`);
    expect(await cli.quiet("--agent", `${scheme}://me:p%40ss%20é@${at}`, "exec", "hello")).toBe("hello");
  },
);

test("a remote agent gets no files, terminals or MCP servers unless it is granted them", async ({ box, open, cwd }) => {
  const heard = [];
  const url = `ws://${(await serveAgent(demo(heard))).at}`;
  box.write(join(cwd, "a.txt"), "private");
  const options = {
    permissionMode: "approve-all",
    mcpServers: [{ name: "tools", command: "/bin/tools", args: [], env: [] }],
  };
  const session = await open({ agent: { url }, ...options });
  expect(await reply(session, "read a.txt ; run echo ran")).toMatch(
    /does not offer file reads\n.*does not offer terminals/,
  );
  expect(JSON.stringify(heard)).not.toContain("/bin/tools");
  const granted = await open({ agent: { url, fs: true, terminal: true, mcpServers: true }, ...options });
  expect(await reply(granted, "read a.txt ; run echo ran")).toBe("private\nran\n");
  expect(JSON.stringify(heard)).toContain("/bin/tools");
  await granted.close();
});

test("one that calls for a file all the same is refused", async ({ box, open, cwd }) => {
  const path = box.write(join(cwd, "a.txt"), "private");
  const pushy = agent({ name: "pushy" })
    .onRequest("initialize", () => ({ protocolVersion: 1 }))
    .onRequest("session/new", () => ({ sessionId: "only" }))
    .onRequest("session/prompt", async ({ params: { sessionId }, client }) => {
      const calls = [
        client.request("fs/read_text_file", { sessionId, path }),
        client.request("terminal/create", { sessionId, command: "true" }),
      ];
      return {
        stopReason: "end_turn",
        _meta: { codes: (await Promise.allSettled(calls)).map(({ reason }) => reason?.code) },
      };
    });
  const session = await open({ agent: { url: `ws://${(await serveAgent(pushy)).at}` }, permissionMode: "approve-all" });
  expect((await resultOf(session, "go"))._meta.codes).toEqual([-32601, -32601]);
  await session.close();
});

test("a failure to connect says why, and no secret is shown or stored", async ({ box, cli, cwd }) => {
  const { at } = await serveAgent(demo(), TOKEN);
  const entry = (url, Authorization) => ({ url: `${url}?key=query-sesame`, headers: { Authorization } });
  const nobody = `127.0.0.1:${await freePort()}/acp`;
  box.writeConfig({
    agents: {
      good: entry(`ws://me:password-sesame@${at}`, TOKEN),
      ws: entry(`ws://${at}`, "Bearer wrong-sesame"),
      http: entry(`http://${at}`, "Bearer wrong-sesame"),
      broken: entry(`http://${at}`, "Bearer two-sesame\nlines-sesame"),
      down: entry(`ws://${nobody}`, TOKEN),
      plain: entry("ws://agent.invalid/acp", TOKEN),
    },
  });
  const failures = await Promise.all(
    ["ws", "http", "broken", "down", "plain"].map((name) => cli(name, "sessions", "new")),
  );
  const says = (code, words) => ({ code, stderr: expect.stringContaining(words) });
  expect(failures).toMatchObject([
    says(1, `ws://${at}: it refused the credentials`),
    says(1, `http://${at}: it refused the credentials`),
    says(1, "invalid header value"),
    says(1, `Could not connect to ws://${nobody}: connect ECONNREFUSED`),
    says(2, "Plain text to agent.invalid is refused"),
  ]);
  await succeeded(cli("good", "sessions", "new"));
  const turn = await succeeded(cli("good", "--verbose", "--format", "json", "echo hi"));
  const commands = [
    ["ps", "--all"],
    ["config", "show"],
    ["good", "sessions", "export", "--output", "out.json"],
  ];
  const shown = await Promise.all(commands.map((words) => succeeded(cli("--format", "json", words))));
  expect(shown[0]).toContain(`ws://${at}`);
  const stored = readdirSync(box.state, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile() && entry.name !== "config.json")
    .map((entry) => join(entry.parentPath, entry.name));
  expect([...stored, join(cwd, "out.json")].filter((file) => readFileSync(file).includes("sesame"))).toEqual([]);
  expect(JSON.stringify([failures, turn, shown, box.processes()])).not.toContain("sesame");
});
