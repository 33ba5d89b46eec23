// The official MCP client, on an `acpbus mcp` in a sandbox.
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import type { Sandbox } from "../support/sandbox.ts";

export async function connectMcp(box: Sandbox, flags: string[], { env = {}, options = {} } = {}) {
  const [command, ...args] = [...box.command, "mcp", ...flags];
  const client = new Client({ name: "test", version: "1" }, options);
  await client.connect(new StdioClientTransport({ command, args, cwd: box.project, env: { ...box.env, ...env } }));
  /** The result's data, with its text content as `shown`. */
  async function call(name: string, given = {}, request = {}) {
    const { content, structuredContent, isError } = await client.callTool({ name, arguments: given }, request);
    return { ...structuredContent, isError, shown: content[0].text };
  }
  return { client, call };
}
