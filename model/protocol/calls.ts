import type { AuthMethod, AuthStatusResponse } from "@agentclientprotocol/sdk";
import type { AgentFacts } from "../agent-facts.ts";

/** Something that is asked of the agent itself, with no conversation open. */
export type AgentCall =
  /** One page, or with `all` every page from there on. */
  | { name: "list"; cursor?: string; cwd?: string; all?: boolean }
  /** With `ifListedIn`, only a session that the agent lists in that directory is deleted. */
  | { name: "delete"; sessionId: string; ifListedIn?: string }
  | { name: "describe" }
  | { name: "login"; methodId: string }
  | { name: "logout" };

/** The value of `describe`. */
export interface Description {
  facts: AgentFacts;
  authMethods: AuthMethod[];
  status?: AuthStatusResponse;
}

/** For these the agent is not logged in first. */
export const isAboutLogin = ({ name }: AgentCall): boolean => name !== "list" && name !== "delete";
