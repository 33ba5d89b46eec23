import { expect } from "vitest";
import { standardSystemPrompt } from "../../model/handshake.ts";
import { toolOutputText, updatedToolCall } from "../../model/tool-calls.ts";
import { impersonate } from "../permissions/support.ts";
import { succeeded, test } from "../support/sandbox.ts";

const params = async (box, of, flags = []) => JSON.parse(await succeeded(box.exec(`params ${of}`, flags)));

test("Codex is told to wait for MCP servers, if there are any", async ({ box }) => {
  impersonate(box, "codex-acp", "--release", "2.0.0", "--modes", "read-only");
  const config = box.write("mcp.json", JSON.stringify({ mcpServers: [{ name: "tools", command: "/bin/true" }] }));
  expect((await params(box, "session", ["--mcp-config", config]))._meta).toEqual({ mcpStartupAwaitTimeoutMs: 20_000 });
  expect(await params(box, "session")).not.toHaveProperty("_meta");
});

test("in v1, Claude is not told of subagents, even behind a wrapper", async ({ box }) => {
  expect((await params(box, "initialize")).clientCapabilities).toHaveProperty("subagents");
  impersonate(box, "claude-agent-acp", "--release", "2.0.0");
  expect((await params(box, "initialize")).clientCapabilities).not.toHaveProperty("subagents");
});

test.for([
  [{ override: {} }, "override"],
  [{ append: {} }, "append"],
])("an agent that offers %j for its system prompt gets ours as %s", ([mode, expected]) => {
  const facts = { capabilities: { sessionCapabilities: { systemPrompt: { mode } } } };
  expect(standardSystemPrompt({ systemPrompt: "Be brief" }, facts)).toEqual({
    mode: expected,
    content: [{ type: "text", text: "Be brief" }],
  });
});

test("a command's output that comes in pieces is joined", () => {
  const pieces = ["one ", "two"].map((data) => ({ toolCallId: "1", _meta: { terminal_output_delta: { data } } }));
  const call = [...pieces, { toolCallId: "1", status: "completed" }].reduce(updatedToolCall, undefined);
  expect(toolOutputText(call)).toBe("one two");
});
