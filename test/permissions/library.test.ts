import { join } from "node:path";
import { expect, inject } from "vitest";
import { succeeded, test } from "../support/sandbox.ts";
import { askAbout } from "./support.ts";

/** Runs `body` in a program of its own, with `open(options)` to get a session. Gives what it returns. */
async function withLibrary(box, body) {
  const program = `import { connect } from ${JSON.stringify(join(inject("dist"), "index.js"))};
    const client = await connect();
    const open = (options) => client.ensureSession({ agent: ${JSON.stringify(box.agentCommand)}, ...options });
    console.log(JSON.stringify(await (async () => { ${body} })()));
    await client.close();`;
  return JSON.parse(await succeeded(box.spawn([process.execPath, box.write("program.mjs", program)])));
}

const allowingEverything = (box, options, prompt) =>
  withLibrary(
    box,
    `const asked = [];
    const onPermissionRequest = ({ title }) => (asked.push(title), "allow_once");
    const turn = await (await open(${JSON.stringify(options)})).prompt(${JSON.stringify(prompt)}, { onPermissionRequest });
    const { status, text } = await turn.result;
    return { asked, status, text };`,
  );

test("onPermissionRequest overrules the mode, and is not asked about what a rule denies", async ({ box }) => {
  const options = { permissionMode: "deny-all", permissionPolicy: { rules: [{ deny: "edit", path: ".env" }] } };
  expect(await allowingEverything(box, options, "ask edit .env ; ask edit notes")).toEqual({
    asked: ["edit notes"],
    status: "completed",
    text: "reject_onceallow_once",
  });
});

test("onPermissionRequest cannot allow acpbus's own config along with another file", async ({ box }) => {
  const step = askAbout({ kind: "edit", locations: [{ path: "notes" }, { path: ".acpbusrc.json" }] });
  expect(await allowingEverything(box, { permissionMode: "deny-all" }, step)).toMatchObject({ text: "reject_once" });
});

test("a misspelt rule and a limit that is no number are refused, not ignored", async ({ box }) => {
  const problems = await withLibrary(
    box,
    `const problem = (options) => open(options).then(() => "none", (error) => error.message);
    return [
      await problem({ name: "a", permissionPolicy: { rules: [{ deny: "write" }] } }),
      await problem({ name: "b", budget: { maxCost: "5" } }),
    ];`,
  );
  expect(problems).toEqual([expect.stringContaining("rules[0].deny"), expect.stringContaining("maxCost")]);
});
