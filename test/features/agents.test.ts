import { join } from "node:path";
import { expect } from "vitest";
import { lines, succeeded, test } from "../support/sandbox.ts";
import { asking, chunk, parsed, standIn, usePuppet } from "./support.ts";

const COMMANDS = {
  pi: "pi-acp",
  openclaw: "openclaw acp",
  codex: "codex-acp",
  claude: "claude-agent-acp",
  gemini: "gemini --acp",
  cursor: "cursor-agent acp",
  copilot: "copilot --acp --stdio",
  antigravity: "agy_acp_server.par --uid=",
  devin: "devin acp",
  droid: "droid exec --output-format acp",
  "fast-agent": "uvx fast-agent-mcp acp",
  fx: "fx acp",
  "grok-build": "grok agent stdio",
  iflow: "iflow --experimental-acp",
  junie: "junie --acp=true",
  kilocode: "kilo acp",
  kimi: "kimi acp",
  kiro: "kiro-cli-chat acp",
  mcode: "mcode acp",
  mux: "mux acp",
  opencode: "opencode acp",
  pool: "pool acp",
  qoder: "qodercli --acp",
  qwen: "qwen --acp",
  trae: "traecli acp serve",
  zeroclaw: "zeroclaw acp",
};

/** Runs a prompt on a built-in agent whose executable is the puppet. */
function ask(box, agent, prompt, { flags = [], env, before, ...responses } = {}) {
  usePuppet(box, responses);
  standIn(box, COMMANDS[agent].split(" ")[0], before);
  return box.acpbus(["--format", "quiet", agent, "exec", ...flags, prompt], { env });
}

test("each of the 26 built-in agents, and an alias, starts its own command", async ({ box }) => {
  // An agent that is not found on PATH must not be fetched.
  box.write(join(box.bin, "npm"), "#!/bin/sh\nexit 1\n", 0o755);
  for (const command of Object.values(COMMANDS)) {
    const script = `#!/bin/sh\necho "\${0##*/}" "$@" >> ${box.path("ledger")}\n`;
    box.write(join(box.bin, command.split(" ")[0]), script, 0o755);
  }
  await box.acpbus(["compare", "--approve-all", ...Object.keys(COMMANDS), "Factory-Droid", "hi"]);
  expect(box.ledger()).toEqual([...Object.values(COMMANDS), COMMANDS.droid]);
});

test("agents says which are installed, and how to get each of the rest", async ({ box }) => {
  box.env.PATH = box.bin;
  standIn(box, "kimi");
  box.writeConfig({ agents: { mine: { argv: box.agentCommand }, gone: { command: "nowhere" } } });
  const rows = await parsed(box.acpbus(["--format", "json", "agents"]));
  expect(
    rows
      .filter(({ source }) => source === "built-in")
      .map(({ name }) => name)
      .sort(),
  ).toEqual(Object.keys(COMMANDS).sort());
  expect(rows.filter(({ installed, install }) => !installed && !install)).toEqual([]);
  expect(lines(await succeeded(box.acpbus(["--format", "quiet", "agents"])))).toEqual(["kimi", "demo", "mine"]);
  expect(await succeeded(box.acpbus(["agents"]))).toMatch(/^cursor +missing +built-in +Install .*cursor-agent/m);
  expect(await box.acpbus(["cursor", "exec", "hi"])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("Install"),
  });
});

test("claude reads the project's settings, yours only on request, and takes any model", async ({ box }) => {
  const callsOf = async (options) => (await parsed(ask(box, "claude", "report", options))).calls;
  expect(await callsOf({ flags: ["--model", "next"] })).toMatchObject([
    { _meta: { claudeCode: { options: { model: "next", settingSources: ["project", "local"] } } } },
    { modelId: "next" },
  ]);
  const [{ _meta }] = await callsOf({ env: { ACPX_CLAUDE_INCLUDE_USER_SETTINGS: "1" } });
  expect(_meta.claudeCode.options.settingSources).toEqual(["user", "project", "local"]);
});

test("an old gemini gets the old spelling of its flag", async ({ box }) => {
  box.write(join(box.bin, "package.json"), JSON.stringify({ name: "@google/gemini-cli", version: "0.32.1" }));
  expect((await parsed(ask(box, "gemini", "report"))).argv).toEqual(["--experimental-acp"]);
});

test("gemini's start-up limit comes from acpx's variable", async ({ box }) => {
  const agent = `${standIn(box, "gemini")} --mute`;
  const env = { ACPX_GEMINI_ACP_STARTUP_TIMEOUT_MS: "200" };
  expect(await box.acpbus(["--format", "quiet", "--agent", agent, "exec", "hi"], { env })).toMatchObject({
    code: 3,
    stderr: expect.stringContaining("AGENT_STARTUP_TIMEOUT"),
  });
});

test("a quirk follows the name that an agent reports: gemini reads a missing file as empty", async ({ box }) => {
  box.agentFlags = ["--name", "gemini-cli"];
  expect(await succeeded(box.exec(`read ${box.path("new.txt")} ; echo empty`))).toBe("empty\n");
});

test("a copilot without ACP is reported as such", async ({ box }) => {
  const before = `echo "error: unknown option '--acp'" >&2; exit 1`;
  expect((await ask(box, "copilot", "hi", { before })).stderr).toContain("COPILOT_ACP_UNSUPPORTED");
});

test("qoder gets its limits as flags", async ({ box }) => {
  const { argv } = await parsed(
    ask(box, "qoder", "report", { flags: ["--max-turns", "3", "--allowed-tools", "read,Foo"] }),
  );
  expect(argv).toEqual(["--acp", "--max-turns=3", "--allowed-tools=READ,Foo"]);
});

test("devin's request for diagnostics gets an empty answer", async ({ box }) => {
  const prompt = JSON.stringify({ requests: [["_cognition.ai/request_diagnostics", {}]] });
  expect(await parsed(ask(box, "devin", prompt))).toEqual({});
});

test("codex is refused with the option that does not end its turn", async ({ box }) => {
  const { stdout } = await ask(box, "codex", asking({}, { cancel: "reject_once", decline: "reject_once" }));
  expect(JSON.parse(stdout).outcome.optionId).toBe("decline");
});

test("antigravity's questions are cancelled, even under --approve-all", async ({ box }) => {
  const prompt = asking({ toolCallId: "interaction_1" }, { yes: "allow_once" });
  const { stdout } = await ask(box, "antigravity", prompt, { flags: ["--approve-all"] });
  expect(JSON.parse(stdout).outcome).toEqual({ outcome: "cancelled" });
});

test("cursor takes a bare model name that has one variant", async ({ box }) => {
  const availableModels = ["one[fast]", "two[fast]", "two[slow]"].map((modelId) => ({ modelId, name: modelId }));
  const choose = (model) =>
    ask(box, "cursor", "report", {
      flags: ["--model", model],
      session: { models: { currentModelId: "", availableModels } },
    });
  expect((await parsed(choose("one"))).calls.at(-1).modelId).toBe("one[fast]");
  expect((await choose("two")).code).toBe(1);
});

test("grok-build logs in with XAI_API_KEY, else with its cached token", async ({ box }) => {
  const initialize = { authMethods: ["cached_token", "xai.api_key"].map((id) => ({ id, name: id })) };
  const method = async (env) => (await parsed(ask(box, "grok-build", "report", { initialize, env }))).calls[0].methodId;
  expect([await method({ XAI_API_KEY: "key" }), await method()]).toEqual(["xai.api_key", "cached_token"]);
});

test("a model error that codex or pi reports as a normal end is a failed turn", async ({ box }) => {
  const status = { sessionUpdate: "session_info_update", _meta: { codex: { threadStatus: { type: "systemError" } } } };
  expect(await ask(box, "codex", JSON.stringify({ updates: [chunk("quota exceeded"), status] }))).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/MODEL_ERROR.*quota exceeded/),
  });
  expect(await ask(box, "pi", "{}", { flags: ["--approve-all"] })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("MODEL_ERROR"),
  });
  expect((await ask(box, "kimi", "{}")).code).toBe(0);
});
