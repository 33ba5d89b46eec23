import { resolve } from "node:path";
import type { AvailableCommand, ContentBlock } from "@agentclientprotocol/sdk";
import { type AgentChoice, DEFAULT_AGENT } from "../model/agents.ts";
import { type Budget, checkBudget } from "../model/budget.ts";
import type { BusEvent } from "../model/bus-events.ts";
import { splitCommandLine } from "../model/command-line.ts";
import { checkedDelegates } from "../model/delegation.ts";
import { usageError } from "../model/errors.ts";
import type { HostInfo } from "../model/farm/host-info.ts";
import { chooseBus, withFiles } from "../model/farm/outside-bus.ts";
import { sessionIdOf } from "../model/ids.ts";
import type { RemoteAgent } from "../model/remote-agent.ts";
import type { Activity, SessionOptions } from "../model/session.ts";
import type { Settings } from "../model/settings.ts";
import type { WatchEvent } from "../model/watch.ts";
import { agentByCommand, agentByName, agentByUrl, offeredAgent } from "./agents.ts";
import type { BusSession } from "./bus-session.ts";
import { Buses } from "./buses.ts";
import { directoryOn } from "./directory.ts";
import { subscribe } from "./events.ts";
import type { ConnectOptions, EventsOptions, WatchOptions, WorkOptions } from "./options.ts";
import { perform, Request, requestNotFound } from "./request.ts";
import { deleteSession, forkSession, renameSession } from "./session-edits.ts";
import type { Sessions } from "./sessions.ts";
import { Turn, type TurnHooks } from "./turn.ts";
import { watchSession } from "./watch.ts";
import { checkedPrompt, prepareWork } from "./work.ts";

export interface EnsureOptions extends WorkOptions, SessionOptions {
  /** A built-in agent's name, a command line, an executable with its arguments, or a URL. Default: `codex`. */
  agent?: string | string[] | RemoteAgent;
  /** Default: this process's. */
  cwd?: string;
  name?: string;
  /** A host or pool of the farm. The agent must be a name that it offers, and `cwd` is a directory there. */
  on?: string;
  /** Limits on all that the session spends. */
  budget?: Budget;
  /** The agents that this one may give work to. */
  delegate?: string[];
}

/** Whatever is left out is taken from the options that the session was ensured with. */
export interface PromptOptions extends WorkOptions, Omit<TurnHooks, "onPrompted"> {
  /** Joins the running turn if the agent can take it, and ends with that turn. Otherwise it is queued. */
  steer?: boolean;
  /** Sent with the prompt. */
  _meta?: Record<string, unknown>;
}

/** Iterate over it for the events. */
export interface EventStream extends AsyncIterable<BusEvent> {
  /** Resolves once the starting point is fixed: whatever happens from then on is delivered. */
  readonly ready: Promise<void>;
}

/** Connects to this host's bus, starting the supervisor if need be. The sessions are the CLI's own. */
export async function connect({ bus, ...options }: ConnectOptions = {}): Promise<Client> {
  const outside =
    bus === undefined
      ? chooseBus(undefined, process.env)
      : chooseBus(undefined, { ...process.env, ACPBUS_BUS: "" }, bus);
  const buses = new Buses(options, outside && withFiles(outside, (path) => resolve(path)));
  // On a farm, a client may never need a supervisor of its own.
  if (outside) await buses.farm();
  else if (buses.membership?.kind !== "member") await buses.local();
  return new Client(buses, options);
}

export class Client {
  private readonly buses: Buses;
  private readonly options: ConnectOptions;
  private readonly closing = new AbortController();

  /** @internal */
  constructor(buses: Buses, options: ConnectOptions) {
    this.buses = buses;
    this.options = options;
  }

  /** The open session of this agent, directory and name. One is started if there is none. */
  async ensureSession(given: EnsureOptions = {}): Promise<Session> {
    const {
      agent: named = DEFAULT_AGENT,
      cwd = ".",
      name,
      on,
      budget,
      delegate,
      model,
      allowedTools,
      maxTurns,
      systemPrompt,
      directories,
      ...rest
    } = given;
    checkBudget(budget);
    const choice = on === undefined ? localAgent(named) : offeredAgent(named);
    const agent = on === undefined ? choice : undefined;
    const defaults = { ...rest, ...this.options };
    const opening = {
      options: {
        model,
        allowedTools,
        maxTurns,
        systemPrompt,
        directories: directories?.map((path) => directoryOn(on, path)),
      },
      settings: { budget, delegate: delegate && checkedDelegates(delegate) },
      work: () => workOf(agent, defaults),
    };
    const scope = { agent: choice.key, cwd: directoryOn(on, cwd), name };
    const sessions = await this.buses.sessions(on, scope);
    return new Session(sessions, (await sessions.ensure(scope, opening)).session, agent, defaults);
  }

  /** What happens in every session of this host and of its farm. */
  events(options: EventsOptions = {}): EventStream {
    const signal = AbortSignal.any([this.closing.signal, ...(options.signal ? [options.signal] : [])]);
    const subscribed = subscribe(this.buses, { ...options, signal });
    const ready = subscribed.then(() => undefined);
    // A caller that only iterates gets the error from there.
    void Promise.allSettled([ready]);
    return {
      ready,
      async *[Symbol.asyncIterator]() {
        for await (const { events } of await subscribed) yield* events;
      },
    };
  }

  /** The farm's members, with their offers and load. */
  async hosts(): Promise<HostInfo[]> {
    return (await import("./farm/hosts.ts")).listHosts(await this.buses.farm());
  }

  /** A queued, running or finished turn, from its start, whoever sent it. */
  async turn(requestId: string): Promise<Turn> {
    const request = await (await this.buses.byId(sessionIdOf(requestId) ?? ""))?.waitFor(requestId);
    if (!request) throw requestNotFound(requestId);
    return new Turn(request);
  }

  /** Disconnects, and ends each loop over `events`. Sessions and their turns go on. */
  close(): Promise<void> {
    this.closing.abort();
    return this.buses.close();
  }
}

export class Session {
  readonly id: string;
  private readonly sessions: Sessions;
  private readonly session: BusSession;
  /** Absent for a remote session. */
  private readonly agent?: AgentChoice;
  private readonly defaults: WorkOptions;

  /** @internal */
  constructor(sessions: Sessions, session: BusSession, agent: AgentChoice | undefined, defaults: WorkOptions) {
    this.id = session.sessionId;
    this.sessions = sessions;
    this.session = session;
    this.agent = agent;
    this.defaults = defaults;
  }

  /** Resolves once the prompt is stored. From then on no crash loses it. */
  async prompt(content: string | ContentBlock[], options: PromptOptions = {}): Promise<Turn> {
    options.signal?.throwIfAborted();
    const prompt = checkedPrompt(content);
    const given = Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined));
    const work = await workOf(this.agent, {
      ...this.defaults,
      ...given,
      asks: options.onPermissionRequest && "all",
      elicits: options.onElicitation && true,
    });
    const { steer, _meta } = options;
    return new Turn(await Request.submit(this.session, { kind: "prompt", prompt, steer, _meta, ...work }), options);
  }

  /** Sets the model, the mode, the agent's own options or the budget. They are applied again whenever the agent restarts. */
  async configure(settings: Settings): Promise<void> {
    checkBudget(settings.budget);
    await perform(this.session, { kind: "configure", settings, ...(await this.work()) });
  }

  /** The slash commands that the agent has listed. One is sent as a prompt that begins with `/name`. */
  async commands(): Promise<AvailableCommand[]> {
    return (await this.session.refresh()).facts.commands ?? [];
  }

  /** A new session of that name, which begins with this one's conversation. */
  async fork(name: string): Promise<Session> {
    const { sessions, session, agent, defaults, work } = this;
    return new Session(sessions, await forkSession(sessions, session, name, { work }), agent, defaults);
  }

  async rename(name: string): Promise<void> {
    await renameSession(this.sessions, this.session, name, this.work);
  }

  /** Closes it and deletes its history: ours, and unless `local` is set the agent's too. */
  async delete({ local = false } = {}): Promise<void> {
    await this.session.refresh();
    await deleteSession(this.sessions, this.session, local ? undefined : this.work);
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
  async close(): Promise<void> {
    await this.session.close();
  }

  private readonly work = () => workOf(this.agent, this.defaults);
}

function localAgent(named: string | string[] | RemoteAgent): AgentChoice {
  if (typeof named === "object" && "url" in named) return agentByUrl(named);
  const argv = typeof named === "string" ? splitCommandLine(named) : named;
  return typeof named === "string" && argv.length === 1 ? agentByName(argv[0]!) : agentByCommand(argv);
}

function workOf(...[agent, given]: Parameters<typeof prepareWork>): ReturnType<typeof prepareWork> {
  const local = !agent && (["env", "auth", "mcpServers"] as const).find((option) => given[option] !== undefined);
  if (local)
    throw usageError(
      `Remote work cannot have \`${local}\`.`,
      "The agent gets what the host's own config gives it.",
      "REMOTE_COMMAND",
    );
  return prepareWork(agent, given);
}
