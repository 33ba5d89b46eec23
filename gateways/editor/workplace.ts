import type { McpServer } from "@agentclientprotocol/sdk";
import type { BusSession } from "../../client/bus-session.ts";
import type { Opening } from "../../client/sessions.ts";
import type { AgentFacts } from "../../model/agent-facts.ts";
import type { Work } from "../../model/commands.ts";
import type { PermissionQuestion } from "../../model/permissions.ts";
import type { SessionState } from "../../model/session.ts";
import type { Settings } from "../../model/settings.ts";

/** What an editor brings to a session. */
export interface Visit extends Pick<Opening, "onEvents" | "signal"> {
  cwd: string;
  directories?: string[];
  mcpServers: McpServer[];
  elicits: boolean;
}

/** A session, and how the editor's work is run in it. */
export interface Seat {
  session: BusSession;
  /** Called for each request, so that it follows the config files. */
  work(): Promise<Omit<Work, "kind">>;
  /** For a question of another client's turn, which the editor's own rules have not been applied to. */
  mayDecide(question: PermissionQuestion): Promise<boolean>;
  /** Applied with the first request only, since the editor may choose otherwise afterwards. */
  firstSettings?: Settings;
}

/** The sessions that an editor can reach, as flags and config define them. */
export interface Workplace {
  /** What the agent has said of itself in an earlier session, if there was one. */
  knownFacts(): Promise<AgentFacts | undefined>;
  /** Makes a session, or joins the one that the command names. */
  start(visit: Visit): Promise<Seat>;
  find(sessionId: string, visit: Visit): Promise<Seat>;
  /** The most recently used first. */
  list(cwd?: string): Promise<SessionState[]>;
}
