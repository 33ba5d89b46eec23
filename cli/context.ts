import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { agentByCommand, agentByName, type AgentChoice } from "../client/agents.ts";
import { realDirectory } from "../client/directory.ts";
import type { LocalScope, Sessions } from "../client/sessions.ts";
import { canonicalAgentName } from "../model/agents.ts";
import { joinCommandLine, splitCommandLine } from "../model/command-line.ts";
import { usageError } from "../model/errors.ts";
import { type Home, homeAt } from "../transport/system/home.ts";
import type { Invocation } from "./arguments.ts";
import { type Config, loadConfig } from "./config/config.ts";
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
  private connected?: Promise<Sessions>;

  constructor(invocation: Invocation, output: Output) {
    this.invocation = invocation;
    this.flags = invocation.flags;
    this.args = invocation.args;
    this.output = output;
    this.cwd = realDirectory(this.flags.cwd ?? ".");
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
    if (command !== undefined) {
      // A path with spaces is one word, if there is such a file.
      const argv =
        command.includes("/") && existsSync(resolve(this.cwd, command)) ? [command] : splitCommandLine(command);
      return { ...agentByCommand(argv), spelling: joinCommandLine(["--agent", command]) };
    }
    if (this.invocation.agentName) return this.agentNamed(this.invocation.agentName);
    const { values, own } = this.config;
    const agent = this.agentNamed(values.defaultAgent);
    const isRawCommand = agent.argv && !Object.hasOwn(own.agents, canonicalAgentName(values.defaultAgent));
    return isRawCommand && values.defaultAgent !== own.defaultAgent
      ? { fromProject: "names the command to run", ...agent }
      : agent;
  }

  agentNamed(name: string): NamedAgent {
    const key = canonicalAgentName(name);
    const { values, project } = this.config;
    if (!Object.hasOwn(values.agents, key)) return { ...agentByName(name), spelling: name };
    const { argv, command = "", args, settleMs } = values.agents[key]!;
    return {
      ...agentByCommand(argv ?? (args ? [command, ...args] : splitCommandLine(command))),
      spelling: name,
      settleMs,
      ...(Object.hasOwn(project.values.agents ?? {}, key) && { fromProject: `defines the command of agent "${name}"` }),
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

  /** Connects to the bus, starting the supervisor if need be. */
  sessions(): Promise<Sessions> {
    return (this.connected ??= (async () => {
      const [{ Connection }, { Sessions }] = await Promise.all([
        import("../client/connection.ts"),
        import("../client/sessions.ts"),
      ]);
      return new Sessions(await Connection.open({ onProgress: (line) => this.output.progress(line) }));
    })());
  }

  /** For lookups: where nothing was ever stored, nothing needs to be started to say so. */
  async storedSessions(): Promise<Sessions | undefined> {
    return existsSync(this.home.store) ? this.sessions() : undefined;
  }
}
