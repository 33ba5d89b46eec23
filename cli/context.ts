import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { agentByCommand, offeredAgent } from "../client/agents.ts";
import type { BusSession } from "../client/bus-session.ts";
import type { Buses } from "../client/buses.ts";
import { directoryOn } from "../client/directory.ts";
import type { Route } from "../client/one-shot.ts";
import type { LocalScope, Sessions } from "../client/sessions.ts";
import { type AgentChoice, canonicalAgentName } from "../model/agents.ts";
import { joinCommandLine, splitCommandLine } from "../model/command-line.ts";
import { usageError } from "../model/errors.ts";
import { isAgentUrl } from "../model/remote-agent.ts";
import { readHub } from "../transport/farm/membership.ts";
import { type Home, homeAt } from "../transport/system/home.ts";
import type { Invocation } from "./arguments.ts";
import { outsideBus } from "./config/bus.ts";
import { type Config, configuredAgent, loadConfig } from "./config/config.ts";
import { requireTrust } from "./config/trust.ts";
import type { Flags } from "./flags.ts";
import type { Output } from "./render/output.ts";

export interface NamedAgent extends AgentChoice {
  /** How to choose it again on a command line. */
  spelling: string;
  settleMs?: number;
  /** What the project's config did to choose this command, if it did. */
  fromProject?: string;
}

/** What one run of the CLI has to work with. */
export class Context {
  readonly invocation: Invocation;
  readonly flags: Flags;
  readonly args: string[];
  readonly output: Output;
  readonly home: Home = homeAt();
  readonly cwd: string;
  config!: Config;
  private reached?: Promise<Buses>;

  constructor(invocation: Invocation, output: Output) {
    this.invocation = invocation;
    this.flags = invocation.flags;
    this.args = invocation.args;
    this.output = output;
    this.cwd = directoryOn(this.flags.on, this.flags.cwd);
  }

  async loadConfig(): Promise<void> {
    this.config = await loadConfig(this.home, this.cwd);
    if (!this.flags.format && !this.flags.json) this.output.format = this.config.values.format;
  }

  get namesAgent(): boolean {
    return this.invocation.agentName !== undefined || this.flags.agent !== undefined;
  }

  /** For commands that cover every agent unless one is named. */
  includesAgent(key: string): boolean {
    return !this.namesAgent || this.agent.key === key;
  }

  get agent(): NamedAgent {
    const { agent: command } = this.flags;
    if (command !== undefined && this.flags.on !== undefined) return this.agentNamed(command);
    if (command !== undefined) {
      // A path with spaces is one word, if there is such a file.
      const argv =
        isAgentUrl(command) || (command.includes("/") && existsSync(resolve(this.cwd, command)))
          ? [command]
          : splitCommandLine(command);
      const agent = agentByCommand(argv);
      return { ...agent, spelling: joinCommandLine(["--agent", agent.remote ? agent.key : command]) };
    }
    if (this.invocation.agentName) return this.agentNamed(this.invocation.agentName);
    const { values, own } = this.config;
    const agent = this.agentNamed(values.defaultAgent);
    const isRawCommand =
      (agent.argv ?? agent.remote) && !Object.hasOwn(own.agents, canonicalAgentName(values.defaultAgent));
    return isRawCommand && values.defaultAgent !== own.defaultAgent
      ? { fromProject: "names the command to run", ...agent }
      : agent;
  }

  agentNamed(name: string): NamedAgent {
    if (this.flags.on !== undefined) return { ...offeredAgent(name), spelling: name };
    const { values, project } = this.config;
    const isProjects = Object.hasOwn(project.values.agents ?? {}, canonicalAgentName(name));
    return {
      ...configuredAgent(values, name),
      spelling: name,
      ...(isProjects && { fromProject: `defines the command of agent "${name}"` }),
    };
  }

  /** `name` is the session's name where the command takes it as an argument. */
  scope(name?: string): LocalScope {
    const { session } = this.flags;
    if (name !== undefined && session !== undefined && name !== session)
      throw usageError(`Two session names were given: "${session}" and "${name}".`);
    const chosen = (name ?? session)?.trim();
    if (chosen === "") throw usageError("The session name is empty.");
    return { agent: this.agent.key, cwd: this.cwd, name: chosen };
  }

  requireTrust(what: string): void {
    if (!this.flags["trust-project"]) requireTrust(this.home, this.config.project, what);
  }

  buses(): Promise<Buses> {
    const onProgress = (line: string) => this.output.progress(line);
    return (this.reached ??= import("../client/buses.ts").then(
      ({ Buses }) => new Buses({ onProgress }, outsideBus(this.flags.bus, this.config?.own, this.home)),
    ));
  }

  /** Where the scope's session is, or a new one belongs. It starts the supervisor if that is needed. */
  async sessions(scope?: LocalScope): Promise<Sessions> {
    return (await this.buses()).sessions(this.flags.on, scope);
  }

  async sessionsOf({ state }: BusSession): Promise<Sessions> {
    return (await this.find(async (sessions) => (sessions.home === state.spec.home ? sessions : undefined)))!;
  }

  /** The first thing that `look` finds among the homes where this command's session may be. */
  async find<T>(look: (sessions: Sessions) => Promise<T | undefined>): Promise<T | undefined> {
    for await (const sessions of (await this.buses()).homes(this.flags.on)) {
      const found = await look(sessions);
      if (found) return found;
    }
    return undefined;
  }

  /** A host that has others to answer to runs its one-shots on the bus too, where they are counted and seen. */
  get route(): Route {
    const { offer, maxAgents, webhooks = [] } = this.config.own;
    const isShared =
      this.flags.on !== undefined || outsideBus(this.flags.bus, this.config.own, this.home) !== undefined;
    const kept = isShared || webhooks.length > 0 || readHub(this.home) !== undefined;
    return { sessions: () => this.sessions(), kept, onBus: kept || offer !== undefined || maxAgents !== undefined };
  }
}
