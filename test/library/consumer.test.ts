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

test.for(Object.keys(SCRIPTS))("a %s script exits by itself once it has closed", async (name, { box }) => {
  install(box);
  const result = await box.spawn([process.execPath, box.write("script.mjs", SCRIPTS[name])]);
  expect(result).toMatchObject({ code: 0, stdout: "hello\n", stderr: "" });
});

test("the published types compile in a strict consumer that checks its libraries", async ({ box }) => {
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
