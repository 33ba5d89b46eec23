import type { WatchEvent } from "../../model/watch.ts";
import type { AgentRegistry } from "../agent-registry.ts";
import type { AgentChoice } from "../../model/agents.ts";
import type { BusSession } from "../bus-session.ts";
import { Buses } from "../buses.ts";
import { realDirectory } from "../directory.ts";
import { readTranscript } from "../history.ts";
import type { WatchOptions, WorkOptions } from "../options.ts";
import type { Sessions } from "../sessions.ts";
import { watchSession } from "../watch.ts";
import { prepareWork } from "../work.ts";
import { chooseAgent, Runtime } from "./base.ts";
import { AcpRuntimeError, rethrowAs } from "./errors.ts";
import type { RuntimeSession } from "./session.ts";
import type { AcpRuntimeEnsureInput, AcpRuntimeHandle } from "./types.ts";

export interface SharedAcpRuntimeOptions extends Pick<
  WorkOptions,
  "permissionMode" | "nonInteractivePermissions" | "permissionPolicy" | "authPolicy" | "timeoutMs" | "ttlMs"
> {
  cwd: string;
  agentRegistry?: AgentRegistry;
  /** Secrets by ACP auth method id. */
  authCredentials?: Record<string, string>;
}

type SharedSession = RuntimeSession & { channel: BusSession };

/** acpx's runtime calls on the CLI's sessions. A `sessionKey` is the session's name; an empty one is the unnamed session. */
export class SharedAcpRuntime extends Runtime {
  private readonly options: SharedAcpRuntimeOptions;
  private readonly known = new Map<string, Promise<SharedSession>>();
  private readonly buses = new Buses({});

  constructor(options: SharedAcpRuntimeOptions) {
    super();
    this.options = options;
  }

  async ensureSession(input: AcpRuntimeEnsureInput): Promise<AcpRuntimeHandle> {
    this.requireRunning();
    if (input.mode !== "persistent")
      throw new AcpRuntimeError("ACP_INVALID_RUNTIME_OPTION", "Shared sessions are always persistent.");
    const { env, ...options } = input.sessionOptions ?? {};
    const agent = chooseAgent(input.agent, this.options.agentRegistry);
    const opening = { options, resume: input.resumeSessionId, work: () => this.work(agent, env) };
    const ensured = this.sessions().then((sessions) => sessions.ensure(this.scope(input, agent), opening));
    return this.remember((await ensured.catch(rethrowAs("ACP_SESSION_INIT_FAILED"))).session, agent, env);
  }

  async findSession(
    input: Pick<AcpRuntimeEnsureInput, "sessionKey" | "agent" | "cwd">,
  ): Promise<AcpRuntimeHandle | undefined> {
    this.requireRunning();
    const agent = chooseAgent(input.agent, this.options.agentRegistry);
    const session = await (await this.sessions()).open(this.scope(input, agent));
    return session && this.remember(session, agent);
  }

  async *watchSession({ handle, ...options }: { handle: AcpRuntimeHandle } & WatchOptions): AsyncGenerator<WatchEvent> {
    try {
      for await (const events of watchSession((await this.sessionOf(handle)).channel, options)) yield* events;
    } catch (error) {
      if (!this.isShutDown) throw error;
    }
  }

  async close({
    handle,
  }: {
    handle: AcpRuntimeHandle;
    reason?: string;
    discardPersistentState?: boolean;
  }): Promise<void> {
    await (await this.sessionOf(handle)).channel.close();
    this.known.delete(handle.runtimeSessionName);
  }

  /** Only disconnects. Sessions and their turns go on. */
  async shutdown(): Promise<void> {
    this.isShutDown = true;
    await this.buses.close();
  }

  /** @internal */
  protected sessionOf({ runtimeSessionName: id }: AcpRuntimeHandle): Promise<SharedSession> {
    // A handle from another process: the session's own key says which agent it is.
    const load = async () => {
      const session = await (await this.sessions()).byId(id);
      if (!session) throw new AcpRuntimeError("ACP_SESSION_INIT_FAILED", `There is no session ${id}.`);
      return this.wrap(session, chooseAgent(session.state.spec.agent));
    };
    if (!this.known.has(id))
      this.known.set(
        id,
        load().catch((error) => (this.known.delete(id), Promise.reject(error))),
      );
    return this.known.get(id)!;
  }

  private sessions(): Promise<Sessions> {
    return this.buses.sessions().catch(rethrowAs("ACP_BACKEND_UNAVAILABLE"));
  }

  private scope({ sessionKey, cwd = "." }: Pick<AcpRuntimeEnsureInput, "sessionKey" | "cwd">, agent: AgentChoice) {
    return { agent: agent.key, cwd: realDirectory(this.options.cwd, cwd), name: sessionKey.trim() || undefined };
  }

  private work(agent: AgentChoice, env?: Record<string, string>, extra?: object) {
    return prepareWork(agent, {
      ...this.options,
      auth: this.options.authCredentials,
      env: { ...process.env, ...env },
      ...extra,
    });
  }

  private remember(session: BusSession, agent: AgentChoice, env?: Record<string, string>): AcpRuntimeHandle {
    const { spec, acpSessionId, agentSessionId } = session.state;
    if (env || !this.known.has(spec.id)) this.known.set(spec.id, Promise.resolve(this.wrap(session, agent, env)));
    return {
      backend: "acpx-shared",
      sessionKey: spec.name ?? "",
      runtimeSessionName: spec.id,
      acpxRecordId: spec.id,
      backendSessionId: acpSessionId,
      ...(agentSessionId && { agentSessionId }),
      cwd: spec.cwd,
    };
  }

  private wrap(channel: BusSession, agent: AgentChoice, env?: Record<string, string>): SharedSession {
    return {
      channel,
      state: () => channel.refresh(),
      usageByRequest: async () => (await readTranscript(channel.connection.bus, channel.state)).usageByRequest(),
      work: (extra) => this.work(agent, env, extra),
      cancelCurrent: () => channel.refresh().then(() => channel.cancelCurrent()),
    };
  }
}
