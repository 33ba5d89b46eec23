import type { McpServer } from "@agentclientprotocol/sdk";
import type { AgentRegistry } from "../agent-registry.ts";
import type { WorkOptions } from "../options.ts";
import type { AcpProcessLifecycle } from "./lifecycle.ts";
import type { AcpPermissionHandler, AcpSessionStore } from "./types.ts";

export type PermissionOptions = Pick<
  WorkOptions,
  "permissionMode" | "nonInteractivePermissions" | "permissionPolicy"
> & {
  onPermissionRequest?: AcpPermissionHandler;
};

/** Tells an option that is a function which session it is asked about. */
export interface AcpSessionContext {
  sessionKey: string;
  cwd: string;
  agentCommand: string;
  agentArgv?: string[];
}

export interface AcpRuntimeOptions
  extends PermissionOptions, Pick<WorkOptions, "timeoutMs" | "verbose" | "fs" | "terminal"> {
  cwd: string;
  sessionStore: AcpSessionStore;
  agentRegistry: AgentRegistry;
  /** Overrides the permission options for one session. */
  sessionPermissions?(context: AcpSessionContext): PermissionOptions | undefined;
  mcpServers?: McpServer[] | ((context: AcpSessionContext) => McpServer[]);
  /** Added to each agent's environment. */
  agentProcessEnv?: Record<string, string>;
  /** The agent that `doctor` starts. */
  probeAgent?: string;
  processLifecycle?: AcpProcessLifecycle;
  /** Has no effect: an agent's forms and links are declined. */
  elicitationModes?: readonly string[];
}
