import { setTimeout as sleep } from "node:timers/promises";
import type { AuthMethod, ToolCallUpdate } from "@agentclientprotocol/sdk";
import type { AdapterPort, Handshake } from "../../machines/adapter.ts";
import type { AgentSignal } from "../../machines/session.ts";
import { type AgentFacts, factsOfResponse, reloadMethod } from "../../model/agent-facts.ts";
import { quirksOf } from "../../model/agents.ts";
import type { Quirks } from "../../model/quirks.ts";
import type { Job } from "../../model/commands.ts";
import { AcpbusError, runtimeError } from "../../model/errors.ts";
import type { ProcessExit } from "../../model/events.ts";
import { authHint, chooseAuthMethod, limitArguments } from "../../model/handshake.ts";
import { agentEnvironment, numericVariable, redactor } from "../../model/launch.ts";
import { formatBytes, MAX_MESSAGE_BYTES } from "../../model/limits.ts";
import { failed } from "../../model/outcome.ts";
import { isAboutLogin } from "../../model/protocol/calls.ts";
import { initializeParams, type ProtocolVersion, requireFeature } from "../../model/protocol/capabilities.ts";
import { failureOfAgentError } from "../../model/reply.ts";
import { isRestricted, modeForTurn } from "../../model/rules/binding.ts";
import { agentDirectory } from "../../model/session.ts";
import { isObject, updateOf } from "../../model/wire.ts";
import { AcpConnection, type Frame } from "../../transport/acp/connection.ts";
import type { LinkHandlers } from "../../transport/system/parent-link.ts";
import { ignoreRejection } from "../batcher.ts";
import type { Journal } from "../journal.ts";
import type { AgentHost } from "../services/scope.ts";
import type { Turn } from "../turn.ts";
import { negotiate } from "./negotiate.ts";
import { delegateServer, delegatesOf, openingParams } from "./opening.ts";
import { AgentProcess, environmentFor } from "./process.ts";
import { Traffic } from "./traffic.ts";

export interface AgentOptions {
  job: Job;
  journal: Journal;
  host: AgentHost;
  signal(signal: AgentSignal): void;
  onToolCompleted(call: ToolCallUpdate): void;
  children: LinkHandlers;
  /** After each batch of its output. */
  onOutput(): void;
}

/** Some agents go on replaying history just after they have answered `session/load`. */
const REPLAY_QUIET_MS = 100;
const REPLAY_LIMIT_MS = 5000;
/** Facts are copied into the session's summary, which must fit one bus message. The log keeps the original line. */
const MAX_FACT_CHARS = 64 * 1024;

/** The ACP conversation with one agent process: the adapter machine's effects. */
export class Agent implements AdapterPort {
  readonly launchedFor: Job;
  /** The settings that this process has been given, by key. */
  readonly applied = new Map<string, string>();
  readonly wantedProtocol: ProtocolVersion;
  readonly delegates: string[];
  environment: Record<string, string> = {};
  quirks: Quirks;
  facts: AgentFacts = {};
  authMethods: AuthMethod[] = [];
  private readonly options: AgentOptions;
  private readonly traffic: Traffic;
  private process: AgentProcess;
  private connection?: AcpConnection;
  private exitListener?: (event: { type: "exited"; exit: ProcessExit }) => void;
  private sessionId?: string;
  private chunksHeard = 0;
  private hasUnboundSubagents = false;
  private exited?: Promise<void>;

  constructor(options: AgentOptions) {
    const { job, journal, host } = (this.options = options);
    this.launchedFor = job;
    // A session keeps its version until it is told another.
    this.wantedProtocol =
      job.options.protocol ?? job.caller.protocol ?? (journal.state.facts.protocolVersion === 2 ? 2 : 1);
    this.delegates = delegatesOf(job, journal.state);
    this.quirks = quirksOf(job.caller.argv);
    this.process = new AgentProcess(host.nursery);
    this.traffic = new Traffic({
      journal,
      onFacts: (facts) => this.learn(facts),
      onToolCompleted: options.onToolCompleted,
    });
  }

  spawn = async (): Promise<void> => {
    const { job, journal, host } = this.options;
    const { spec } = journal.state;
    const { caller } = job;
    const launch = {
      cwd: agentDirectory(spec),
      env: environmentFor(caller, job.options.permissions),
      umask: caller.umask,
    };
    const argv = [...caller.argv, ...limitArguments(spec.options, this.quirks)];
    const spare =
      argv.length === caller.argv.length && !spec.worktree ? host.spares?.take(caller, launch.cwd) : undefined;
    if (spare) {
      this.process.link.close();
      this.process = spare;
    } else if (host.spares) await host.spares.makeRoom();
    this.process.link.handlers = this.options.children;
    this.environment = this.process.withLink(agentEnvironment(job));
    const onStderr = (text: string) => {
      const { requestId, options } = this.traffic.turn!.job;
      if (options.verbose) journal.append({ type: "agent.stderr", requestId, text });
    };
    const start = () => this.process.start({ ...launch, argv, redact: redactor(job), onStderr });
    const started = await (host.aroundSpawn?.({ sessionId: spec.id, argv, cwd: launch.cwd }, start) ?? start());
    journal.append({ type: "agent.started", pid: started.pid });
    this.exited = started.gone.then(async (exit) => {
      await this.connection?.close();
      journal.append({ type: "agent.exited", exit, expected: this.process.wasAskedToExit });
      this.exitListener?.({ type: "exited", exit });
    });
    // The SDK is loaded only now, while the agent is starting too.
    const { clientApp } = await import("../services/client-app.ts");
    const scope = {
      ...launch,
      env: this.process.withLink(launch.env),
      host,
      journal,
      tree: this.process.tree,
      turn: () => this.traffic.turn!,
      quirks: () => this.quirks,
      delegates: this.delegates.length > 0,
    };
    const limit = Math.min(numericVariable(job.caller.env, "MAX_ACP_MESSAGE_BYTES") || Infinity, MAX_MESSAGE_BYTES);
    const tap = {
      received: (frames: Frame[]) => this.hear(frames),
      sent: (frame: Frame) => this.traffic.sent(frame),
      oversize: () => this.options.signal({ type: "abort", outcome: tooLarge(limit) }),
    };
    this.connection = new AcpConnection(clientApp(scope), started, tap, limit);
  };

  onExit = (listener: NonNullable<Agent["exitListener"]>): (() => void) => {
    this.exitListener = listener;
    return () => (this.exitListener = undefined);
  };

  initialize = async (): Promise<Handshake> => {
    const job = this.launchedFor;
    const { caller, options } = job;
    const offer = (version: ProtocolVersion) => this.request("initialize", initializeParams(version, job, this.quirks));
    const guessed = this.quirks;
    const { protocolVersion, agentInfo, agentCapabilities, authMethods, _meta } = await negotiate(
      this.wantedProtocol,
      offer,
    );
    if (protocolVersion < this.wantedProtocol) this.notice("The agent does not speak ACP v2, so v1 is used.");
    this.quirks = quirksOf(caller.argv, agentInfo?.name, agentInfo?.version);
    // A wrapper hides which agent it starts until that has answered.
    if (protocolVersion === 1 && this.quirks.waitsForHiddenSubagents && !guessed.waitsForHiddenSubagents)
      await offer(1).catch(ignoreRejection);
    this.authMethods = Array.isArray(authMethods) ? authMethods : [];
    this.learn({
      name: agentInfo?.name,
      version: agentInfo?.version,
      protocolVersion,
      capabilities: agentCapabilities ?? {},
      steers: isObject(_meta?.steering) && _meta.steering.supported === true,
    });
    if (job.kind === "call" && isAboutLogin(job.call)) return { canReload: false };
    const authMethod = chooseAuthMethod(this.authMethods, caller, this.quirks);
    const lacksCredentials = options.authPolicy === "fail" && this.authMethods.length > 0 && !authMethod;
    const message = "The agent offers authentication, and no credentials for it are configured.";
    return {
      authMethod,
      canReload: reloadMethod(this.facts) !== undefined,
      authFailure: lacksCredentials
        ? runtimeError("AUTH_REQUIRED", message, authHint(this.authMethods, this.quirks)).failure
        : undefined,
    };
  };

  async authenticate(methodId: string): Promise<void> {
    await this.request("authenticate", { methodId });
  }

  createConversation = async (): Promise<void> => {
    const { forkOf } = this.options.journal.state.spec;
    if (forkOf) requireFeature(this.facts, "fork");
    const method = forkOf ? "session/fork" : "session/new";
    // What an agent sends of the copied history is in the log already.
    this.traffic.replaying = forkOf !== undefined;
    const response = await this.request(method, { sessionId: forkOf, ...this.sessionParams() });
    this.traffic.replaying = false;
    if (!isObject(response) || typeof response.sessionId !== "string") {
      throw runtimeError("AGENT_STARTUP_FAILED", `The agent answered ${method} without a session id.`);
    }
    this.opened(response.sessionId, response);
  };

  reloadConversation = async (): Promise<void> => {
    const sessionId = this.options.journal.state.acpSessionId!;
    const method = reloadMethod(this.facts)!;
    this.traffic.replaying = method === "session/load";
    try {
      const response = await this.request(method, { sessionId, ...this.sessionParams() });
      if (this.traffic.replaying) await this.replayEnded();
      this.opened(sessionId, response);
    } finally {
      this.traffic.replaying = false;
    }
  };

  async setTitle(wanted: string): Promise<void> {
    requireFeature(this.facts, "title");
    const response = await this.inSession("session/set_title", { title: wanted });
    this.learn({ title: isObject(response) && typeof response.title === "string" ? response.title : wanted });
  }

  get isPrompting(): boolean {
    return this.connection!.edge.isPrompting;
  }

  /** Whether the job needs the agent to ask, and this process has subagents that would not. */
  escapes({ kind, options }: Job): boolean {
    if (kind !== "prompt" || !this.hasUnboundSubagents || !isRestricted(options.permissions)) return false;
    const chosen = this.options.journal.state.settings.mode;
    return this.asksIn(modeForTurn(options.permissions, chosen, this.facts, this.quirks));
  }

  closeInput = async (): Promise<void> => {
    this.connection?.withdrawRequests();
    await this.process.closeInput({ commandsFirst: this.cleanUpMs !== undefined });
    await this.exited;
  };

  endTree(signal: "SIGTERM" | "SIGKILL"): Promise<void> {
    return this.process.endTree(signal);
  }

  freeze(signal: "SIGSTOP" | "SIGCONT"): Promise<void> {
    return this.process.tree.freeze(signal);
  }

  get cleanUpMs(): number | undefined {
    return this.traffic.hasOpenTools ? this.quirks.cleanUpMs : undefined;
  }

  stderrTail(): string {
    return this.process.stderrTail;
  }

  /** The running turn, or else the last. */
  get turn(): Turn {
    return this.traffic.turn!;
  }

  begin(turn: Turn): void {
    this.traffic.turn = turn;
  }

  end(): void {
    this.traffic.turn?.gate.close("over");
    this.connection?.withdrawRequests();
    this.traffic.endTurn();
  }

  cancel(): void {
    this.connection!.agent.notify("session/cancel", { sessionId: this.sessionId! }).catch(ignoreRejection);
    this.traffic.turn!.gate.close("cancelled");
  }

  /** Never settles if the agent goes away: the adapter machine reports that, with the exit code. */
  async request(method: string, params: object): Promise<unknown> {
    try {
      return await this.connection!.agent.request(method, params);
    } catch (error) {
      if (!(error instanceof Error && "code" in error && typeof error.code === "number")) return new Promise(() => {});
      const agentError = { code: error.code, message: error.message, data: "data" in error ? error.data : undefined };
      throw new AcpbusError(failureOfAgentError(agentError, authHint(this.authMethods, this.quirks)));
    }
  }

  inSession(method: string, params: object): Promise<unknown> {
    return this.request(method, { sessionId: this.sessionId, ...params });
  }

  learn(reported: AgentFacts): void {
    Object.assign(this.facts, reported);
    const storable = Object.entries(reported).filter(
      ([, value]) => (JSON.stringify(value)?.length ?? 0) <= MAX_FACT_CHARS,
    );
    if (storable.length > 0)
      this.options.journal.append({ type: "agent.reported", facts: Object.fromEntries(storable) });
  }

  dispose(): Promise<void> {
    this.traffic.turn?.gate.close("cancelled");
    return this.process.dispose(this.exited);
  }

  private async replayEnded(): Promise<void> {
    for (let waited = 0; waited < REPLAY_LIMIT_MS; waited += REPLAY_QUIET_MS) {
      const heard = this.chunksHeard;
      await sleep(REPLAY_QUIET_MS);
      if (heard === this.chunksHeard) return;
    }
  }

  private hear(frames: Frame[]): void {
    const { journal, signal } = this.options;
    this.chunksHeard++;
    this.traffic.received(frames);
    if (this.quirks.subagentsKeepMode && !this.asksIn(this.facts.mode))
      this.hasUnboundSubagents ||= frames.some(({ message }) => updateOf(message)?.sessionUpdate === "subagent_update");
    this.options.onOutput();
    if (!this.connection?.edge.isAwaiting) signal({ type: "activity" });
    if (journal.congested) this.process.pauseUntil(journal.commit());
  }

  private asksIn(mode: string | undefined): boolean {
    return this.quirks.askingModes?.some((asking) => asking === mode) ?? false;
  }

  notice = (text: string): void => {
    this.options.journal.append({ type: "agent.notice", requestId: this.traffic.turn!.job.requestId, text });
  };

  private sessionParams(): object {
    const [{ spec }, { caller }] = [this.options.journal.state, this.launchedFor];
    if (this.delegates.length === 0) return openingParams(spec, caller, this);
    const server = delegateServer(this.delegates, spec, caller, {
      ...this.process.withLink({}),
      ACPBUS_HOME: this.options.host.home.root,
    });
    const mcpServers = [...caller.mcpServers.filter(({ name }) => name !== server.name), server];
    return openingParams(spec, { ...caller, mcpServers }, this);
  }

  private opened(acpSessionId: string, response: unknown): void {
    this.sessionId = acpSessionId;
    if (this.quirks.cleanUpMs) this.process.noteOwnProcesses();
    this.learn(factsOfResponse(response));
    const { facts, acpSessionId: earlierId } = this.options.journal.state;
    if (acpSessionId !== earlierId || !facts.firstMode) this.learn({ firstMode: this.facts.mode });
    else this.facts.firstMode = facts.firstMode;
    if (facts.cost && (acpSessionId !== earlierId || this.quirks.costRestarts))
      this.learn({ cost: { ...facts.cost, amount: 0 } });
    const meta = isObject(response) && isObject(response._meta) ? response._meta : {};
    const agentSessionId = [meta.agentSessionId, meta.sessionId].find((id) => typeof id === "string");
    this.options.journal.append({ type: "agent.opened", acpSessionId, agentSessionId });
  }
}

function tooLarge(limit: number) {
  const message = `The agent sent a message larger than the limit of ${formatBytes(limit)}.`;
  return failed(
    runtimeError("ACP_MESSAGE_TOO_LARGE", message, "Ask for less output at a time. The session still works.").failure,
  );
}
