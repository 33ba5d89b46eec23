import { isAbsolute, resolve } from "node:path";
import type { McpServer } from "@agentclientprotocol/sdk";
import type { AgentFacts } from "../../model/agent-facts.ts";
import type { Caller, Job } from "../../model/commands.ts";
import { checkedDelegates, DELEGATE_SERVER } from "../../model/delegation.ts";
import { usageError } from "../../model/errors.ts";
import { sessionMeta, standardSystemPrompt } from "../../model/handshake.ts";
import { requireFeature } from "../../model/protocol/capabilities.ts";
import type { Quirks } from "../../model/quirks.ts";
import { agentDirectory, type SessionSpec, type SessionState } from "../../model/session.ts";
import { findExecutable } from "../../transport/system/executable.ts";
import { selfCommand } from "../../transport/system/self.ts";

interface Opener {
  facts: AgentFacts;
  quirks: Quirks;
  notice(text: string): void;
}

/** What `session/new`, `load`, `resume` and `fork` have in common. */
export function openingParams(spec: SessionSpec, caller: Caller, { facts, quirks, notice }: Opener): object {
  const { directories, ...options } = spec.options ?? {};
  const cwd = agentDirectory(spec);
  if (directories?.length) requireFeature(facts, "directories", "Leave out --add-dir.");
  const isTaken = (server: McpServer) => {
    const transport = "url" in server ? server.type : undefined;
    if (!transport || facts.capabilities?.mcpCapabilities?.[transport]) return true;
    notice(`The MCP server "${server.name}" is left out: the agent does not take ${transport} servers.`);
    return false;
  };
  // v2 refuses any other path.
  const located = (server: McpServer): McpServer =>
    facts.protocolVersion === 2 && "command" in server && !isAbsolute(server.command)
      ? { ...server, command: findExecutable(server.command, caller.env.PATH) ?? resolve(cwd, server.command) }
      : server;
  const systemPrompt = standardSystemPrompt(options, facts);
  if (systemPrompt?.mode === "append" && typeof options.systemPrompt === "string")
    notice("The agent cannot replace its system prompt, so yours is added to it.");
  const mcpServers = caller.mcpServers.filter(isTaken).map(located);
  const meta = sessionMeta(systemPrompt ? { ...options, systemPrompt: undefined } : options, caller, quirks);
  return {
    cwd,
    additionalDirectories: directories?.length ? directories : undefined,
    mcpServers,
    systemPrompt,
    _meta: quirks.awaitMcpMeta && mcpServers.length > 0 ? { ...meta, ...quirks.awaitMcpMeta } : meta,
  };
}

export const delegatesOf = ({ settings }: Job, state: SessionState): string[] =>
  settings?.delegate ?? state.settings.delegate ?? [];

/** It allows everything, since each child is held to its parent's limits whatever it asks for. */
export function delegateServer(
  agents: string[],
  spec: SessionSpec,
  { withheld }: Caller,
  variables: Record<string, string>,
): McpServer {
  if (withheld)
    throw usageError(
      "A remote agent cannot start a program on this machine, so it cannot delegate.",
      "Pass `--delegate none`.",
    );
  const [command, ...args] = selfCommand(
    "mcp",
    "--approve-all",
    "--cwd",
    agentDirectory(spec),
    "--agents",
    checkedDelegates(agents).join(","),
  );
  return {
    name: DELEGATE_SERVER,
    command,
    args,
    env: Object.entries(variables).map(([name, value]) => ({ name, value })),
  };
}
