import type { LocalSession } from "../../actors/local-host.ts";
import type { AgentHost } from "../../actors/services/scope.ts";
import type { AgentFacts } from "../../model/agent-facts.ts";
import type { AgentChoice } from "../../model/agents.ts";
import { realDirectory } from "../directory.ts";
import { withLocalSession } from "../one-shot.ts";
import { perform } from "../request.ts";
import { prepareWork } from "../work.ts";
import { chooseAgent, runtimeModels } from "./base.ts";

export interface ProbeOptions {
  cwd: string;
  timeoutMs?: number;
  /** Added to the agent's environment. */
  agentProcessEnv?: Record<string, string>;
  signal?: AbortSignal;
}

/**
 * Starts an agent only to hear what it says of itself.
 * @internal
 */
export async function probeAgent(
  agent: AgentChoice,
  depth: "conversation" | "handshake",
  options: ProbeOptions,
  aroundSpawn?: AgentHost["aroundSpawn"],
): Promise<AgentFacts> {
  const { cwd, timeoutMs, agentProcessEnv, signal } = options;
  const work = await prepareWork(agent, {
    env: { ...process.env, ...agentProcessEnv },
    timeoutMs,
    permissionMode: "deny-all",
  });
  const probe = async (session: LocalSession) => {
    await perform(
      session,
      depth === "conversation" ? { kind: "configure", ...work } : { kind: "call", call: { name: "list" }, ...work },
      { signal },
    ).finally(() => signal?.throwIfAborted());
    return session.state.facts;
  };
  return withLocalSession({ agent: agent.key, cwd: realDirectory(cwd) }, probe, aroundSpawn);
}

export async function inspectAgentModels({
  agentCommand,
  ...options
}: ProbeOptions & { agentCommand: string | string[] }) {
  const agent = chooseAgent("", { list: () => [], resolve: () => agentCommand });
  return runtimeModels(await probeAgent(agent, "conversation", options));
}
