// Usage: library-turns.mjs <dist> <agent command> <way> <session> <turns>. Prints the time of each warm turn.
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";

const [dist, agent, way, name, turns] = process.argv.slice(2);
const cwd = process.cwd();

const ways = {
  /** The agent's own time, with no client to speak of. */
  async direct() {
    const child = spawn(agent, { shell: true, stdio: ["pipe", "pipe", "inherit"] });
    const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
    async function call(method, params) {
      child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id: 1, method, params })}\n`);
      for (let text = ""; ;) {
        const message = JSON.parse((await lines.next()).value);
        if (message.result) return { ...message.result, text };
        text += message.params.update.content.text;
      }
    }
    await call("initialize", { protocolVersion: 1 });
    const { sessionId } = await call("session/new", { cwd, mcpServers: [] });
    const ask = async (text) => (await call("session/prompt", { sessionId, prompt: [{ type: "text", text }] })).text;
    return { ask, close: () => child.stdin.end() };
  },
  async client() {
    const client = await (await import(`${dist}/index.js`)).connect();
    const session = await client.ensureSession({ agent, name });
    return { ask: async (text) => (await (await session.prompt(text)).result).text, close: () => client.close() };
  },
  shared: () => throughRuntime("createSharedAcpRuntime"),
  "in-process": () => throughRuntime("createAcpRuntime"),
};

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
  const reply = await ask(`echo turn ${turn}`);
  times.push(performance.now() - started);
  if (reply !== `turn ${turn}`) throw new Error(`Turn ${turn} was answered with ${JSON.stringify(reply)}`);
}
await close();
console.log(JSON.stringify(times));
