import type { AgentContext, ClientCapabilities } from "@agentclientprotocol/sdk";
import type { Link } from "./link.ts";

export interface Surroundings {
  /** Who answers questions, for the log. */
  who: string;
  /** Whether this is a session update by ACP v1's schema. */
  isValid(update: object): boolean;
  /** For the editor's log of its agent. */
  note(line: string): void;
}

/** The client that is being served. */
export interface Editor extends Surroundings {
  link: Link;
  client: AgentContext;
  capabilities: ClientCapabilities;
}
