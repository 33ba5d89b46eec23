import { join } from "node:path";
import { inject, vi } from "vitest";
import { test as sandboxTest } from "../support/sandbox.ts";

export const entry = (name) => join(inject("dist"), `${name}.js`);

export const main = await import(entry("index"));
export const runtimes = await import(entry("runtime"));

/** The library runs in this process, so the sandbox's environment becomes this process's. */
export const test = sandboxTest.extend({
  environment: [
    async ({ box }, use) => {
      for (const name of Object.keys(process.env)) if (!name.startsWith("VITEST")) vi.stubEnv(name, undefined);
      for (const [name, value] of Object.entries(box.env)) vi.stubEnv(name, value);
      await use(process.env);
      vi.unstubAllEnvs();
    },
    { auto: true },
  ],
  /** `open(kind, options)` makes a runtime whose agent "mine" is the fixture agent. It is shut down with the test. */
  open: async ({ box }, use) => {
    const opened = [];
    await use((kind, options) => {
      const common = {
        cwd: box.project,
        permissionMode: "approve-reads",
        agentRegistry: runtimes.createAgentRegistry({ overrides: { mine: [...box.agentCommand, ...box.agentFlags] } }),
      };
      if (kind === "shared") box.shareCodeCache();
      const sessionStore = runtimes.createFileSessionStore({ stateDir: box.path("store") });
      opened.push(
        kind === "shared"
          ? runtimes.createSharedAcpRuntime({ ...common, ...options })
          : runtimes.createAcpRuntime({ ...common, sessionStore, ...options }),
      );
      return opened.at(-1);
    });
    for (const runtime of opened) await runtime.shutdown();
  },
  client: async ({ box }, use) => {
    box.shareCodeCache();
    const client = await main.connect({ home: box.state });
    await use(client);
    await client.close();
  },
});

export async function collect(iterable) {
  const items = [];
  for await (const item of iterable) items.push(item);
  return items;
}

let requestCount = 0;

/** Ensures a runtime's session, and gives its handle with shorthands for turns. */
export async function sessionIn(runtime, input) {
  const handle = await runtime.ensureSession({ sessionKey: "work", agent: "mine", mode: "persistent", ...input });
  const turnInput = (text, rest) => ({ handle, text, mode: "prompt", requestId: `request-${++requestCount}`, ...rest });
  const run = (text, rest) => collect(runtime.runTurn(turnInput(text, rest)));
  return {
    handle,
    run,
    start: (text, rest) => runtime.startTurn(turnInput(text, rest)),
    /** The reply, or the error's message. */
    say: async (text, rest) =>
      (await run(text, rest)).map((event) => (event.stream === "output" ? event.text : (event.message ?? ""))).join(""),
  };
}
