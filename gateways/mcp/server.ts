import { type CallToolResult, Server, type ServerContext, type Tool as Listed } from "@modelcontextprotocol/server";
import { serveStdio, StdioServerTransport } from "@modelcontextprotocol/server/stdio";
import * as z from "zod/mini";
import type { DELEGATE_TOOLS } from "../../model/delegation.ts";
import { failureOf, usageError } from "../../model/errors.ts";
import { PRODUCT } from "../../model/product.ts";
import type { Grant } from "./grant.ts";
import { Progress } from "./progress.ts";
import { readingTools } from "./reading-tools.ts";
import { resultOf } from "./reply.ts";
import type { Tool } from "./tool.ts";
import { workTools } from "./work-tools.ts";

/** Serves on stdin and stdout until the client goes. */
export function serveMcp(grant: Grant, onerror: (error: Error) => void): Promise<void> {
  const all: Record<(typeof DELEGATE_TOOLS)[number], Tool> = { ...workTools(grant), ...readingTools(grant) };
  const tools = new Map(Object.entries(all));
  let isClosed = false;

  async function call(name: string, args: unknown, { mcpReq }: ServerContext): Promise<CallToolResult> {
    const startedAt = performance.now();
    const cancel = new AbortController();
    // The SDK also aborts every call when the connection ends, which is no reason to cancel a turn.
    const onAbort = () => isClosed || cancel.abort();
    if (mcpReq.signal.aborted) onAbort();
    mcpReq.signal.addEventListener("abort", onAbort);
    const progressToken = mcpReq._meta?.progressToken;
    const progress = new Progress((count, message) => {
      if (progressToken === undefined || mcpReq.signal.aborted) return;
      const params = { progressToken, progress: count, message };
      mcpReq.notify({ method: "notifications/progress", params }).catch(onerror);
    });
    try {
      const tool = tools.get(name);
      if (!tool) throw usageError(`There is no tool "${name}".`, `The tools are ${[...tools.keys()].join(", ")}.`);
      return resultOf(await tool.run(args, { signal: cancel.signal, startedAt, progress: progress.tell }));
    } catch (error) {
      return resultOf({ text: "", data: {}, failure: failureOf(error) });
    } finally {
      progress.stop();
    }
  }

  // The SDK's higher-level server would answer bad arguments itself, with no data and no next step.
  function newServer(): Server {
    const server = new Server({ name: PRODUCT.name, version: PRODUCT.version }, { capabilities: { tools: {} } });
    server.setRequestHandler("tools/list", () => ({ tools: [...tools].map(listed) }));
    server.setRequestHandler("tools/call", ({ params }, context) => call(params.name, params.arguments ?? {}, context));
    return server;
  }

  return new Promise((resolve) => {
    class Stdio extends StdioServerTransport {
      override close(): Promise<void> {
        isClosed = true;
        return super.close().finally(resolve);
      }
    }
    serveStdio(newServer, { transport: new Stdio(), onerror });
  });
}

function listed([name, { description, schema, isReadOnly = false }]: [string, Tool]): Listed {
  // Patterns only rule out blank text here, and tell a model nothing.
  const override = ({ jsonSchema }: { jsonSchema: { pattern?: string } }) => void delete jsonSchema.pattern;
  const { $schema: _dialect, ...inputSchema } = z.toJSONSchema(schema, { override });
  return {
    name,
    description,
    inputSchema: inputSchema as Listed["inputSchema"],
    annotations: { readOnlyHint: isReadOnly },
  };
}
