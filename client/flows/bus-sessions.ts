import type { Agents } from "../../actors/flow/agents.ts";
import { canonicalAgentName } from "../../model/agents.ts";
import { AcpbusError } from "../../model/errors.ts";
import type { FlowAgent, Launch } from "../../model/flow/commands.ts";
import { LogReader } from "../../transport/bus/log.ts";
import type { Home } from "../../transport/system/home.ts";
import { agentByName, offeredAgent } from "../agents.ts";
import { Buses } from "../buses.ts";
import { prepareCaller } from "../work.ts";
import { AgentSteps, type NamedAgent } from "./agent-steps.ts";

/** The supervisor runs a flow's agent steps as any client would, with what the flow's caller has lent. */
export function agentsOnBus(home: Home, launch: Launch, cwd: string): Agents {
  const buses = new Buses({ home: home.root }, launch.bus);

  async function workFor(agent: NamedAgent) {
    const { options, caller, settings } = launch;
    // The caller's terminal cannot be watched from another host.
    if (agent.on)
      return {
        settings,
        options: {
          ...options,
          permissions: { ...options.permissions, asks: undefined, elicits: undefined, asker: undefined },
        },
      };
    const prepared = await prepareCaller(agent, { ...caller, home: home.root });
    return {
      settings,
      options: { ...options, settleMs: agent.settleMs },
      caller: { ...prepared, umask: caller.umask },
    };
  }

  return new AgentSteps({
    resolve(name = launch.defaultAgent.name, on = launch.on) {
      if (on !== undefined) return { ...offeredAgent(name), name, cwd, on };
      const key = canonicalAgentName(name);
      const agent: FlowAgent =
        name === launch.defaultAgent.name
          ? launch.defaultAgent
          : Object.hasOwn(launch.agents, key)
            ? launch.agents[key]!
            : agentByName(name);
      if (agent.refusal) throw new AcpbusError(agent.refusal);
      return { ...agent, name, cwd };
    },
    async open({ agent, cwd: directory, name, worktree, id }, signal) {
      const scope = { agent: agent.key, cwd: directory, name };
      const [work, sessions] = await Promise.all([workFor(agent), buses.sessions(agent.on)]);
      const opening = { options: launch.session, worktree, signal, work: async () => work };
      const session = (id && (await sessions.byId(id))) || (await sessions.ensure(scope, opening)).session;
      return {
        channel: session,
        work,
        state: () => session.refresh(),
        records: () => new LogReader(session.connection.bus, session.key, 0).toEnd(),
        attach: (requestId) => session.attach(requestId),
        close: () => session.close({ diff: true }),
      };
    },
    close: () => buses.close(),
  });
}
