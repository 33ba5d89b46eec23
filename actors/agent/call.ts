import type { ListSessionsResponse, SessionInfo } from "@agentclientprotocol/sdk";
import { runtimeError } from "../../model/errors.ts";
import type { AgentCall, Description } from "../../model/protocol/calls.ts";
import { requireFeature, supports } from "../../model/protocol/capabilities.ts";
import { objectsIn } from "../../model/wire.ts";
import type { Agent } from "./agent.ts";

const MAX_PAGES = 1000;

/** Gives the value of the call. */
export async function callAgent(agent: Agent, call: AgentCall): Promise<unknown> {
  const { facts, authMethods } = agent;
  switch (call.name) {
    case "list":
      return supports(facts, "list") ? list(agent, call) : undefined;
    case "delete": {
      const { sessionId, ifListedIn } = call;
      requireFeature(facts, "delete", "`sessions delete --local` deletes only what acpbus has stored.");
      if (ifListedIn && !(await isListed(agent, sessionId, ifListedIn))) return false;
      await agent.request("session/delete", { sessionId });
      return true;
    }
    case "describe": {
      const status = supports(facts, "authStatus") ? await agent.request("auth/status", {}) : undefined;
      return { facts, authMethods, status } as Description;
    }
    case "login":
      return agent.authenticate(call.methodId);
    case "logout":
      requireFeature(facts, "logout", "Log out with the agent's own CLI.");
      return agent.request("logout", {});
  }
}

async function list(
  agent: Agent,
  { cursor, cwd, all }: { cursor?: string; cwd?: string; all?: boolean },
): Promise<ListSessionsResponse> {
  const sessions: SessionInfo[] = [];
  const followed = new Set([cursor]);
  for (;;) {
    const page = (await agent.request("session/list", { cursor, cwd })) as ListSessionsResponse | null;
    for (const session of objectsIn<SessionInfo>(page?.sessions)) sessions.push(session);
    if (!all || !page?.nextCursor || followed.size === MAX_PAGES) return { ...page, sessions };
    cursor = page.nextCursor;
    if (followed.has(cursor))
      throw runtimeError(
        "AGENT_LIST_LOOPS",
        "The agent's list of sessions leads back to a page that it has given.",
        "List one page, without --all.",
      );
    followed.add(cursor);
  }
}

async function isListed(agent: Agent, sessionId: string, cwd: string): Promise<boolean> {
  requireFeature(agent.facts, "list");
  return (await list(agent, { cwd, all: true })).sessions.some((session) => session.sessionId === sessionId);
}
