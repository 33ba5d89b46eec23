import { cpSync, mkdirSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, inject } from "vitest";
import { succeeded, test } from "../support/sandbox.ts";
import { repoRoot } from "../support/tools.ts";

/** Lays the package out as npm would, with its one dependency and any others that are named. */
function install(box, ...others) {
  cpSync(inject("dist"), box.path("node_modules/acpbus/dist"), { recursive: true });
  cpSync(join(repoRoot, "package.json"), box.path("node_modules/acpbus/package.json"));
  for (const name of ["@agentclientprotocol/sdk", ...others]) {
    mkdirSync(dirname(box.path("node_modules", name)), { recursive: true });
    symlinkSync(join(repoRoot, "node_modules", name), box.path("node_modules", name));
  }
}

const CLIENT = `import { connect } from "acpbus";
  const client = await connect();
  const session = await client.ensureSession({ agent: "demo", timeoutMs: 600_000 });
  const turn = await session.prompt("echo hello");
  for await (const update of turn) if (update.sessionUpdate === "agent_message_chunk") break;
  console.log((await turn.result).text);
  await client.close();`;

const runtimeScript = (create) => `import * as library from "acpbus/runtime";
  import { createAgentRegistry } from "acpbus/agent-registry";
  const runtime = library.${create}, cwd: process.cwd(), agentRegistry: createAgentRegistry(), permissionMode: "deny-all" });
  const handle = await runtime.ensureSession({ sessionKey: "work", agent: "demo", mode: "persistent" });
  for await (const event of runtime.runTurn({ handle, text: "echo hello", mode: "prompt", requestId: "1", timeoutMs: 600_000 }))
    if (event.type === "text_delta") console.log(event.text);
  await runtime.shutdown();`;

const SCRIPTS = {
  client: CLIENT,
  "in-process": runtimeScript('createAcpRuntime({ sessionStore: library.createFileSessionStore({ stateDir: "store" })'),
  shared: runtimeScript("createSharedAcpRuntime({ ttlMs: 0"),
};

const FLOW_TYPES = `import { acp, action, checkpoint, compute, decision, decisionEdge, defineFlow, map, parallel, shell } from "acpbus/flows";
  defineFlow({
    id: "x",
    input: { ticket: "string", files: "string[]" },
    steps: {
      sort: decision({ agent: "codex", prompt: ({ ticket }) => ticket.toUpperCase(), choices: ["defect", "question"] }),
      // @ts-expect-error
      typo: acp({ prompt: ({ tiket }) => tiket }),
      count: compute({ run: ({ files }) => files.length }),
      each: map({ over: ({ files }) => files, each: compute({ run: ({ item, index, ticket }) => item.length + index + ticket.length }) }),
      both: parallel({ onFailure: "collect", branches: { a: compute({ run: ({ ticket }) => ticket.length }) } }),
    },
    edges: [
      ["sort", "count", (out) => out === "defect"],
      // @ts-expect-error
      ["sort", "nowhere"],
      ["count", "each", (count, { files }) => count.toFixed() === files[0]],
      ["each", "both", (sizes) => sizes[0]!.toFixed()],
      ["both", "sort", ({ a }) => a.outcome === "ok" && a.output.toFixed()],
    ],
  });
  defineFlow({
    name: "y", startAt: "a",
    nodes: {
      a: decision({ question: ({ input }) => String((input as { t: string }).t), choices: ["l", "r"] }),
      b: action({ run: async ({ runShell }) => (await runShell({ command: "ls" })).timedOut }),
      c: action({ exec: () => ({ command: "ls" }), parse: (result) => result.stdout }),
      d: shell({ exec: ({ outputs }) => ({ command: String(outputs.c) }) }),
      e: checkpoint(),
    },
    // @ts-expect-error
    edges: [decisionEdge({ from: "a", choices: ["l", "r"], cases: { l: "b" } })],
  });`;

test.for(Object.keys(SCRIPTS))("a %s script exits by itself once it has closed", async (name, { box }) => {
  install(box);
  const result = await box.spawn([process.execPath, box.write("script.mjs", SCRIPTS[name])]);
  expect(result).toMatchObject({ code: 0, stdout: "hello\n", stderr: "" });
});

test("the published types and the example flows compile in a strict consumer that checks its libraries", async ({
  box,
}) => {
  install(box, "@types/node");
  for (const [name, script] of Object.entries(SCRIPTS)) box.write(`${name}.mts`, script);
  box.write(
    "misuse.mts",
    `import { type Session } from "acpbus";
    import { type AcpRuntimeOptions, type AcpxRuntime } from "acpbus/runtime";
    declare const session: Session, runtime: AcpxRuntime;
    // @ts-expect-error
    await session.prompt("hi", { permissionMode: "approve-some" });
    // @ts-expect-error
    (await (await session.prompt("hi")).result).usage?.nonsense;
    // @ts-expect-error
    await runtime.ensureSession({ sessionKey: "work", agent: "demo", mode: "forever" });
    export const hooks: AcpRuntimeOptions["processLifecycle"] = { onExit: ({ exitCode }) => void exitCode?.toFixed() };`,
  );
  cpSync(join(repoRoot, "examples/flows"), box.path("flows"), { recursive: true });
  box.write("flows/package.json", JSON.stringify({ type: "module" }));
  box.write("flows/expectations.ts", FLOW_TYPES);
  const compilerOptions = {
    strict: true,
    skipLibCheck: false,
    module: "nodenext",
    target: "es2022",
    types: ["node"],
    noEmit: true,
  };
  box.write("tsconfig.json", JSON.stringify({ compilerOptions }));
  expect(await succeeded(box.spawn([process.execPath, join(repoRoot, "node_modules/typescript/bin/tsc")]))).toBe("");
});
