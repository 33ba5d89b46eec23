import { statSync } from "node:fs";
import { offeredAgent } from "../client/agents.ts";
import { realDirectory } from "../client/directory.ts";
import { parentLink } from "../client/parent.ts";
import { prepareWork } from "../client/work.ts";
import { type Grant, notGranted } from "../gateways/mcp/grant.ts";
import { AGENTS, canonicalAgentName, DEMO_AGENT } from "../model/agents.ts";
import { failureOf, usageError } from "../model/errors.ts";
import type { FlowAgent } from "../model/flow/commands.ts";
import { denies } from "../model/rules/binding.ts";
import { isWithin } from "../model/rules/place.ts";
import { describeAgent } from "./commands/agents.ts";
import { requireExec } from "./commands/exec.ts";
import type { Context, NamedAgent } from "./context.ts";
import { launchFor } from "./flow-launch.ts";
import { requireDirectory, sessionOptions, settingsOf, workOptionsFor } from "./work-options.ts";

/** What tool calls name the agent of `--agent`. */
const CUSTOM_AGENT = "custom";

/** Under the shortest limit that an agent puts on a tool call, which is a minute. */
const PARENT_WAIT_SECONDS = 50;

/** Turns the flags and config of `acpbus mcp` into what its tools may do. */
export async function grantOf(context: Context): Promise<Grant> {
  const { flags, cwd, config } = context;
  requireDirectory(context);
  const buses = await context.buses();
  const offer = new AgentOffer(context);
  // On a farm, a name may be another host's.
  if (!buses.membership && !parentLink()) offer.requireKnown();

  // Read once, so that an agent cannot loosen a policy by editing its file. Trust can still be given later.
  let given = await workOptionsFor(context, {}).catch((error) =>
    failureOf(error).detailCode === "PROJECT_UNTRUSTED" ? undefined : Promise.reject(error),
  );
  async function workOf(agent: NamedAgent, on: string | undefined) {
    if (agent.fromProject) context.requireTrust(agent.fromProject);
    given ??= await workOptionsFor(context, {});
    return prepareWork(on === undefined ? agent : undefined, { ...given, settleMs: agent.settleMs });
  }

  return {
    buses,
    cwd,
    on: flags.on,
    options: sessionOptions(context),
    settings: settingsOf(context),
    queueLimit: config.values.queueMaxDepth,
    waitSeconds: parentLink() ? PARENT_WAIT_SECONDS : undefined,
    agents: () => offer.list(),
    agent(name, on) {
      const agent = offer.named(name, on);
      return { key: agent.key, work: () => workOf(agent, on) };
    },
    nameOf: (key, isRemote) => offer.nameOf(key, isRemote),
    requireOneShots: () => requireExec(context),
    async flow(file, name) {
      const launch = await launchFor(context, false);
      if (denies(launch.options.permissions))
        throw notGranted(
          "FLOW_NOT_GRANTED",
          "This server has permissions that deny, and a flow's own code would not be held by them.",
          "Use `prompt`.",
        );
      const agents = { ...launch.agents, ...offer.refusals() };
      const lent = (chosen: string) => {
        const { spelling: _spelling, fromProject, ...agent } = offer.named(chosen, flags.on);
        if (fromProject) context.requireTrust(fromProject);
        return { ...agent, name: chosen };
      };
      const usual = flags.agent === undefined ? agents[canonicalAgentName(launch.defaultAgent.name)] : undefined;
      const defaultAgent = name === undefined ? { ...launch.defaultAgent, ...usual } : lent(name);
      return { flowPath: flowFileIn(cwd, file), launch: { ...launch, agents, defaultAgent } };
    },
  };
}

/** The agents that a tool call may name: built in or configured, narrowed by `--agents`, and the one of `--agent`. */
class AgentOffer {
  private readonly context: Context;
  private readonly known: string[];
  private readonly only?: string[];
  private readonly local = new Map<string, NamedAgent>();

  constructor(context: Context) {
    const { flags, config } = context;
    this.context = context;
    this.known = [...new Set([...Object.keys(AGENTS), DEMO_AGENT, ...Object.keys(config.values.agents)])];
    this.only = flags.agents?.split(",").map((name) => canonicalAgentName(name));
    if (flags.agent !== undefined && flags.on !== undefined) this.only?.push(context.agent.key);
    if (flags.on !== undefined) return;
    for (const name of this.known) if (this.allows(name)) this.local.set(name, context.agentNamed(name));
    if (flags.agent !== undefined) this.local.set(CUSTOM_AGENT, context.agent);
  }

  requireKnown(): void {
    const unknown = this.only?.find((name) => !this.known.includes(name));
    if (unknown !== undefined)
      throw usageError(
        `There is no agent "${unknown}" to offer.`,
        "`acpbus agents` lists them. Add others to the config.",
      );
  }

  list(): ReturnType<Grant["agents"]> {
    const { context } = this;
    const isCustom = (name: string) => name === CUSTOM_AGENT && context.flags.agent !== undefined;
    return [...this.local.keys()]
      .map((name) => ({ name, installed: isCustom(name) || describeAgent(context, name).installed }))
      .sort((a, b) => Number(b.installed) - Number(a.installed));
  }

  named(name: string, on: string | undefined): NamedAgent {
    const key = canonicalAgentName(name);
    if (on !== undefined && this.allows(key)) return { ...offeredAgent(name), spelling: name };
    const agent = on === undefined && this.local.get(key);
    if (agent) return agent;
    throw notOffered(name);
  }

  nameOf(key: string, isRemote: boolean): string | undefined {
    if (isRemote && /^[\w.-]+$/.test(key) && this.allows(key)) return key;
    return [...this.local].find(([, agent]) => agent.key === key)?.[0];
  }

  /** For a flow's steps. */
  refusals(): Record<string, FlowAgent> {
    const withheld = this.known.filter((name) => !this.allows(name));
    return Object.fromEntries(withheld.map((key) => [key, { key, refusal: notOffered(key).failure }]));
  }

  private allows(name: string): boolean {
    return this.only?.includes(name) ?? true;
  }
}

const notOffered = (name: string) =>
  notGranted("AGENT_NOT_OFFERED", `This server offers no agent "${name}".`, "Give `agent` a name from list_agents.");

function flowFileIn(cwd: string, file: string): string {
  const path = realDirectory(cwd, file);
  if (!isWithin(realDirectory(cwd), path))
    throw notGranted("FLOW_NOT_GRANTED", `${file} is outside ${cwd}.`, "Name a flow in that directory.");
  if (!statSync(path, { throwIfNoEntry: false })?.isFile())
    throw usageError(`${path} is not a file.`, `Give the flow's path from ${cwd}.`);
  return path;
}
