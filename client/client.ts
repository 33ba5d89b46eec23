import type { ContentBlock } from "@agentclientprotocol/sdk";
import { DEFAULT_AGENT } from "../model/agents.ts";
import { type Budget, checkBudget } from "../model/budget.ts";
import { splitCommandLine } from "../model/command-line.ts";
import { sessionIdOf } from "../model/ids.ts";
import type { Activity, SessionOptions } from "../model/session.ts";
import type { Settings } from "../model/settings.ts";
import type { WatchEvent } from "../model/watch.ts";
import { agentByCommand, agentByName, type AgentChoice } from "./agents.ts";
import type { BusSession } from "./bus-session.ts";
import { Connection } from "./connection.ts";
import { realDirectory } from "./directory.ts";
import type { ConnectOptions, WatchOptions, WorkOptions } from "./options.ts";
import { perform, Request, requestNotFound } from "./request.ts";
import { Sessions } from "./sessions.ts";
import { Turn, type TurnHooks } from "./turn.ts";
import { watchSession } from "./watch.ts";
import { checkedPrompt, prepareWork } from "./work.ts";

export interface EnsureOptions extends WorkOptions, SessionOptions {
  /** A built-in agent's name, a command line, or an executable with its arguments. Default: `codex`. */
  agent?: string | string[];
  /** Default: this process's. */
  cwd?: string;
  name?: string;
  /** Limits on all that the session spends. */
  budget?: Budget;
}

/** Whatever is left out is taken from the options that the session was ensured with. */
export type PromptOptions = WorkOptions & Omit<TurnHooks, "onPrompted">;

/** Connects to this host's bus, starting the supervisor if need be. The sessions are the CLI's own. */
export async function connect(options: ConnectOptions = {}): Promise<Client> {
  return new Client(await Connection.open(options), options);
}

export class Client {
  private readonly sessions: Sessions;
  private readonly options: ConnectOptions;

  /** @internal */
  constructor(connection: Connection, options: ConnectOptions) {
    this.sessions = new Sessions(connection);
    this.options = options;
  }

  /** The open session of this agent, directory and name. One is started if there is none. */
  async ensureSession(given: EnsureOptions = {}): Promise<Session> {
    const {
      agent: named = DEFAULT_AGENT,
      cwd = ".",
      name,
      budget,
      model,
      allowedTools,
      maxTurns,
      systemPrompt,
      ...rest
    } = given;
    checkBudget(budget);
    const argv = typeof named === "string" ? splitCommandLine(named) : named;
    const agent = typeof named === "string" && argv.length === 1 ? agentByName(argv[0]!) : agentByCommand(argv);
    const defaults = { ...rest, ...this.options };
    const opening = {
      options: { model, allowedTools, maxTurns, systemPrompt },
      budget,
      work: () => prepareWork(agent, defaults),
    };
    const { session } = await this.sessions.ensure({ agent: agent.key, cwd: realDirectory(cwd), name }, opening);
    return new Session(session, agent, defaults);
  }

  /** A queued, running or finished turn, from its start, whoever sent it. */
  async turn(requestId: string): Promise<Turn> {
    const request = await (await this.sessions.byId(sessionIdOf(requestId) ?? ""))?.attach(requestId);
    if (!request) throw requestNotFound(requestId);
    return new Turn(request);
  }

  /** Disconnects. Sessions and their turns go on. */
  close(): Promise<void> {
    return this.sessions.connection.close();
  }
}

export class Session {
  readonly id: string;
  private readonly session: BusSession;
  private readonly agent: AgentChoice;
  private readonly defaults: WorkOptions;

  /** @internal */
  constructor(session: BusSession, agent: AgentChoice, defaults: WorkOptions) {
    this.id = session.sessionId;
    this.session = session;
    this.agent = agent;
    this.defaults = defaults;
  }

  /** Resolves once the prompt is stored. From then on no crash loses it. */
  async prompt(content: string | ContentBlock[], options: PromptOptions = {}): Promise<Turn> {
    options.signal?.throwIfAborted();
    const prompt = checkedPrompt(content);
    const given = Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined));
    const work = await prepareWork(this.agent, {
      ...this.defaults,
      ...given,
      asks: options.onPermissionRequest && "all",
    });
    return new Turn(await Request.submit(this.session, { kind: "prompt", prompt, ...work }), options);
  }

  /** Sets the model, the mode, the agent's own options or the budget. They are applied again whenever the agent restarts. */
  async configure(settings: Settings): Promise<void> {
    checkBudget(settings.budget);
    await perform(this.session, { kind: "configure", settings, ...(await prepareWork(this.agent, this.defaults)) });
  }

  /** Cancels the running turn, whoever sent it. Says whether there was one. */
  async cancel(): Promise<boolean> {
    await this.session.refresh();
    return this.session.cancelCurrent();
  }

  async status(): Promise<{ state: Activity; queueDepth: number }> {
    await this.session.refresh();
    return { state: this.session.activity, queueDepth: await this.session.queueDepth() };
  }

  /** Every caller's turns: those so far, and then each as it happens, until the session is closed. */
  async *watch(options?: WatchOptions): AsyncGenerator<WatchEvent> {
    for await (const events of watchSession(this.session, options)) yield* events;
  }

  /** Cancels what is running or queued, and stops the agent. */
  close(): Promise<void> {
    return this.session.close();
  }
}
