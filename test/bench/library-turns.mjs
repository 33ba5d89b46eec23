// Usage: library-turns.mjs <dist> <agent command> <way> <session> <turns> <updates>. Prints the time of each warm turn.
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";

const [dist, agent, way, name, turns, updates] = process.argv.slice(2);
const [cwd, cli, stdio] = [process.cwd(), `${dist}/acpbus.cjs`, ["pipe", "pipe", "inherit"]];
const streamed = Array.from({ length: Number(updates) }, (_, index) => `${index}\n`).join("");

const ways = {
  /** The agent's own time, with no client to speak of. */
  direct: () => overAcp(spawn(agent, { shell: true, stdio })),
  serve: () => overAcp(spawn(process.execPath, [cli, "--agent", agent, "serve", "-s", name], { stdio })),
  async mcp() {
    const { Client } = await import("@modelcontextprotocol/client");
    const { StdioClientTransport } = await import("@modelcontextprotocol/client/stdio");
    const client = new Client({ name: "bench", version: "1" });
    await client.connect(
      new StdioClientTransport({ command: process.execPath, args: [cli, "--agent", agent, "mcp"], env: process.env }),
    );
    const prompt = (text) => client.callTool({ name: "prompt", arguments: { agent: "custom", session: name, text } });
    return { ask: async (text) => (await prompt(text)).structuredContent.text, close: () => client.close() };
  },
  async client() {
    const client = await (await import(`${dist}/index.js`)).connect();
    const session = await client.ensureSession({ agent, name });
    return { ask: async (text) => (await (await session.prompt(text)).result).text, close: () => client.close() };
  },
  shared: () => throughRuntime("createSharedAcpRuntime"),
  "in-process": () => throughRuntime("createAcpRuntime"),
};

async function overAcp(child) {
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  async function call(method, params) {
    child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id: 1, method, params })}\n`);
    for (let text = ""; ;) {
      const { result, error, params } = JSON.parse((await lines.next()).value);
      if (error) throw new Error(error.message);
      if (result) return { ...result, text };
      if (params.update.sessionUpdate === "agent_message_chunk") text += params.update.content.text;
    }
  }
  await call("initialize", { protocolVersion: 1 });
  const { sessionId } = await call("session/new", { cwd, mcpServers: [] });
  const ask = async (text) => (await call("session/prompt", { sessionId, prompt: [{ type: "text", text }] })).text;
  // A session that is joined is replayed first.
  await ask("echo ready");
  return { ask, close: () => child.stdin.end() };
}

async function throughRuntime(factory) {
  const library = await import(`${dist}/runtime.js`);
  const runtime = library[factory]({
    cwd,
    permissionMode: "approve-reads",
    agentRegistry: library.createAgentRegistry({ overrides: { fixture: agent } }),
    sessionStore: library.createFileSessionStore({ stateDir: "runtime-state" }),
  });
  const handle = await runtime.ensureSession({ sessionKey: name, agent: "fixture", mode: "persistent" });
  async function ask(text) {
    let reply = "";
    for await (const event of runtime.runTurn({ handle, text, mode: "prompt", requestId: text }))
      reply += event.text ?? "";
    return reply;
  }
  return { ask, close: () => runtime.shutdown() };
}

const { ask, close } = await ways[way]();
const times = [];
for (let turn = 0; turn < Number(turns); turn++) {
  const started = performance.now();
  const reply = await ask(streamed ? `stream ${updates}` : `echo turn ${turn}`);
  times.push(performance.now() - started);
  if (reply !== (streamed || `turn ${turn}`))
    throw new Error(`Turn ${turn} was answered with ${JSON.stringify(reply.slice(0, 200))}`);
}
await close();
console.log(JSON.stringify(times));
