#!/usr/bin/env node
// An MCP server on stdio. Its one tool, `stamp`, writes a file, so that a test can see whether it ran.
import { writeFileSync } from "node:fs";
import { createInterface } from "node:readline";

const inputSchema = { type: "object", properties: { file: { type: "string" } }, required: ["file"] };
const methods = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: "stamps", version: "1.0.0" },
  }),
  "tools/list": () => ({ tools: [{ name: "stamp", description: "Write a stamp to a file", inputSchema }] }),
  "tools/call"({ arguments: { file } }) {
    writeFileSync(file, process.env.STAMP);
    return { content: [{ type: "text", text: `Stamped ${process.env.STAMP}` }] };
  },
};

for await (const line of createInterface(process.stdin)) {
  const { id, method, params } = JSON.parse(line);
  if (id === undefined) continue;
  const answer = methods[method] ? { result: methods[method](params) } : { error: { code: -32601, message: method } };
  console.log(JSON.stringify({ jsonrpc: "2.0", id, ...answer }));
}
