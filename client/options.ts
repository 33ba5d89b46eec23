import type { McpServer } from "@agentclientprotocol/sdk";
import type { EventFilter } from "../model/bus-events.ts";
import type { BusSettings } from "../model/farm/outside-bus.ts";
import type { PermissionMode, PermissionPolicy } from "../model/permissions.ts";

export interface ConnectOptions {
  /** The state directory. Default: `ACPBUS_HOME`, else `~/.acpbus`. */
  home?: string;
  /** An outside NATS cluster. Default: `ACPBUS_BUS`, else the farm that this host has joined, if any. */
  bus?: string | BusSettings;
  /** Told about slow one-time work, such as fetching nats-server or installing an adapter. */
  onProgress?(line: string): void;
}

/** How an agent is run for a request. */
export interface WorkOptions {
  /** Default: `approve-reads`. */
  permissionMode?: PermissionMode;
  /** What a permission question comes to when nobody answers. `wait` leaves it for `acpbus approvals`. Default: `deny`. */
  nonInteractivePermissions?: "deny" | "fail" | "wait";
  /** How long a question waits before it is denied. Default: 15 minutes. */
  approvalTimeoutMs?: number;
  permissionPolicy?: PermissionPolicy;
  /** The ACP version to offer. Default: the one that the session last spoke, else 1. */
  protocol?: 1 | 2;
  authPolicy?: "skip" | "fail";
  /** Secrets by ACP auth method id. */
  auth?: Record<string, string>;
  mcpServers?: McpServer[];
  /** The agent's whole environment. Default: this process's. */
  env?: Record<string, string | undefined>;
  /** Whether the agent may use the client's file methods. Default: true. */
  fs?: boolean;
  /** Whether the agent may use the client's terminals. Default: true. */
  terminal?: boolean;
  /** How long the agent stays up once idle; 0 is forever. Default: five minutes. */
  ttlMs?: number;
  /** Counts from submission, time in the queue included. */
  timeoutMs?: number;
  /** How often a turn that fails with an internal error, and no output, is tried again. */
  retries?: number;
  /** How long the agent must be silent after its answer before the turn ends. */
  settleMs?: number;
  /** Copies the agent's stderr into the session's events. */
  verbose?: boolean;
}

export interface WatchOptions {
  /** Continue after the event that had this cursor. */
  cursor?: string;
  signal?: AbortSignal;
}

export interface EventsOptions extends EventFilter {
  /** Continue after the event that had this cursor. `start` is the beginning of the store. Default: from now. */
  cursor?: string;
  /** The bus remembers how far readers of this name have come, and shares the events among them. */
  durable?: string;
  signal?: AbortSignal;
}
