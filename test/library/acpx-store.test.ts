import { expect } from "vitest";
import { linkAcpx } from "../acpx/acpx.ts";
import { parsed } from "../features/support.ts";
import { test } from "../support/sandbox.ts";
import { entry } from "./support.ts";

// One host program, written for acpx. Its arguments are the package to import and what to say.
const host = (box) => `const [from, text] = process.argv.slice(2);
  const library = await import(from);
  const sessionStore = library.createRuntimeStore({ stateDir: "store" });
  const agentRegistry = library.createAgentRegistry({ overrides: { mine: ${JSON.stringify(box.agentCommand)} } });
  const runtime = library.createAcpRuntime({ cwd: process.cwd(), sessionStore, agentRegistry, permissionMode: "deny-all" });
  const handle = await runtime.ensureSession({ sessionKey: "team/work:1", agent: "mine", mode: "persistent" });
  if (text.startsWith("remember teal")) await runtime.setModel({ handle, model: "large" });
  const events = [];
  for await (const event of runtime.runTurn({ handle, text, mode: "prompt", requestId: String(process.pid) })) events.push(event);
  await runtime.shutdown();
  const { messages } = await sessionStore.load(handle.acpxRecordId);
  const registry = await import(from.replace(/runtime(?=(\\.js)?$)/, "agent-registry"));
  const exported = [library, registry].map(Object.keys);
  console.log(JSON.stringify({ handle, events, messages: messages.length, exported }));`;

test.for([
  { first: "acpx", second: "acpbus" },
  { first: "acpbus", second: "acpx" },
])("a store that $first wrote continues in $second, and back again", async ({ first, second }, { box }) => {
  const script = box.write("host.mjs", host(box));
  const commands = {
    acpx: [linkAcpx(box), script, "acpx/runtime"],
    acpbus: [process.execPath, script, entry("runtime")],
  };
  const run = (tool, text) => parsed(box.spawn([...commands[tool], text]));
  const reply = ({ events }) => events.flatMap(({ stream, text }) => (stream === "output" ? [text] : []));

  await run(first, "remember teal ; echo noted");
  const theirs = await run(second, "recall ; settings ; think hm");
  const back = await run(first, "recall ; settings ; think hm");
  expect(reply(theirs)).toEqual(["teal", "default/large"]);
  expect(back).toEqual({ ...theirs, messages: 6 });
});
