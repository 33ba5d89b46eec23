import { readFileSync } from "node:fs";
import { expect } from "vitest";
import { succeeded, test } from "../support/sandbox.ts";
import { filesUnder, parsed, usePuppet } from "./support.ts";

const SECRET = "sesame-4711";
const mcpServers = [
  { name: "files", command: "files-server", args: [], env: [{ name: "ROOT_PASS", value: SECRET }] },
  { type: "http", name: "docs", url: "http://localhost/mcp", headers: [{ name: "Authorization", value: SECRET }] },
];
const stored = (box) =>
  Object.entries(filesUnder(box.state)).flatMap(([file, text]) => (text.includes(SECRET) ? [file] : []));

test("--mcp-config replaces the configured servers, and is relative to --cwd", async ({ box }) => {
  box.writeConfig({ mcpServers: [{ name: "usual", command: "usual-server" }] });
  box.write("sub/mcp.json", JSON.stringify({ mcpServers }));
  const serversOf = async (flags) => (await parsed(box.exec("params session", flags))).mcpServers;
  expect(await serversOf([])).toEqual([{ name: "usual", command: "usual-server", args: [], env: [] }]);
  expect(await serversOf(["--cwd", "sub", "--mcp-config", "mcp.json"])).toEqual(mcpServers);
});

test("a bad MCP config is an error that names the file and the place", async ({ box }) => {
  box.write("mcp.json", '{"mcpServers": [{"name": "files"}]}');
  expect(await box.exec("hi", ["--mcp-config", "mcp.json"])).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/mcp\.json: mcpServers\[0\]/),
  });
});

test("another MCP list restarts the agent with the same conversation", async ({ box }) => {
  box.write("mcp.json", JSON.stringify({ mcpServers }));
  const { acpxSessionId: sessionId } = await box.json(["sessions", "new"]);
  await box.say("hi");
  expect(await parsed(box.prompt("params session", ["--mcp-config", "mcp.json"]))).toMatchObject({
    sessionId,
    mcpServers,
  });
});

test("the secrets of MCP servers and of auth are not stored, shown or exported", async ({ box }) => {
  box.hasOwnCodeCache = true;
  box.agentFlags = ["--auth"];
  box.write("mcp.json", JSON.stringify({ mcpServers }));
  box.write(`${box.home}/.acpx/config.json`, JSON.stringify({ auth: { "fixture-key": SECRET } }));
  const flags = ["--mcp-config", "mcp.json"];
  await box.newSession(flags);
  await box.stopSupervisor();
  await box.say("hi", flags);
  for (const command of [
    "sessions export --output out.json",
    "sessions close",
    "sessions show",
    "sessions watch",
    "config show",
  ])
    expect(await succeeded(box.run(["--format", "json", ...command.split(" ")]))).not.toContain(SECRET);
  expect(readFileSync(box.path("out.json"), "utf8")).not.toContain(SECRET);
  await box.stopSupervisor();
  expect(stored(box)).toEqual([]);
});

test.for([
  { source: "ACPBUS_AUTH_FIXTURE_KEY", env: { ACPBUS_AUTH_FIXTURE_KEY: SECRET } },
  { source: "ACPX_AUTH_FIXTURE_KEY", env: { ACPX_AUTH_FIXTURE_KEY: SECRET } },
  { source: "the config", auth: { "fixture-key": SECRET } },
])("a secret from $source logs in, and reaches the agent as a variable", async ({ env, auth }, { box }) => {
  box.agentFlags = ["--auth"];
  box.writeConfig({ auth });
  expect(await succeeded(box.exec("env FIXTURE_KEY", [], { env }))).toBe(`${SECRET}\n`);
});

test("the first method with a secret is used; with none, skip goes on and fail stops", async ({ box }) => {
  usePuppet(box, { initialize: { authMethods: ["one", "two.key", "three"].map((id) => ({ id, name: id })) } });
  const firstCall = async (env) => (await parsed(box.exec("report", [], { env }))).calls[0];
  const env = { ACPBUS_AUTH_THREE: SECRET, ACPBUS_AUTH_TWO_KEY: SECRET };
  expect(await firstCall(env)).toEqual({ method: "authenticate", methodId: "two.key" });
  expect(await firstCall({ TWO_KEY: SECRET })).toMatchObject({ method: "session/new" });
  expect(await box.exec("report", ["--auth-policy", "fail"])).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/AUTH_REQUIRED.*ACPBUS_AUTH_TWO_KEY/),
  });
});
