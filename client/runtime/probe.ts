import type { AgentFacts } from "../../model/agent-facts.ts";
import type { AgentChoice } from "../agents.ts";
import { realDirectory } from "../directory.ts";
import { withOneShot } from "../one-shot.ts";
import type { WorkOptions } from "../options.ts";
import { perform } from "../request.ts";
import { prepareWork } from "../work.ts";
import { chooseAgent, runtimeModels } from "./base.ts";

/** Starts an agent only to hear what it says of itself. `configure` also opens a conversation; `list` does not. */
export async function probeAgent(
  agent: AgentChoice,
  cwd: string,
  kind: "configure" | "list",
  options: WorkOptions,
): Promise<AgentFacts> {
  const work = await prepareWork(agent, { ...options, permissionMode: "deny-all", permissionPolicy: undefined });
  return withOneShot({ agent: agent.key, cwd: realDirectory(cwd) }, async (session) => {
    await perform(session, { kind, ...work });
    return session.state.facts;
  });
}

export async function inspectAgentModels({
  agentCommand,
  cwd,
  ...options
}: {
  agentCommand: string | string[];
  cwd: string;
  timeoutMs?: number;
}) {
  const agent = chooseAgent("", { list: () => [], resolve: () => agentCommand });
  return runtimeModels(await probeAgent(agent, cwd, "configure", options));
}
