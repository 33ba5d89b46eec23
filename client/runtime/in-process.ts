import { randomUUID } from "node:crypto";
import { LOCAL_HOME, LocalHost } from "../../actors/local-host.ts";
import { acpxCommandOf, DEFAULT_AGENT } from "../../model/agents.ts";
import { messageOf } from "../../model/errors.ts";
import { initialState, type SessionState } from "../../model/session.ts";
import { randomId } from "../../transport/system/random.ts";
import { realDirectory } from "../directory.ts";
import { reachChild } from "../parent.ts";
import { perform } from "../request.ts";
import { prepareWork } from "../work.ts";
import { chooseAgent, Runtime } from "./base.ts";
import { AcpRuntimeError, rethrowAs } from "./errors.ts";
import { handleOf, type Identity, identityOf } from "./handle-state.ts";
import type { AcpRuntimeOptions, PermissionOptions } from "./in-process-options.ts";
import { spawnHook } from "./lifecycle.ts";
import { probeAgent } from "./probe.ts";
import type { SessionView } from "./session.ts";
import { RecordedSession, stateOfRecord, viewOfRecord } from "./recorded-session.ts";
import type { AcpRuntimeEnsureInput, AcpRuntimeHandle, AcpSessionRecord } from "./types.ts";

const EXIT_GRACE_MS = 500;

/** acpx's runtime calls, with the supervisor's own actors running in this process. No bus is involved. */
export class AcpxRuntime extends Runtime {
  private readonly options: AcpRuntimeOptions;
  private readonly host: LocalHost;
  private readonly live = new Map<string, RecordedSession>();
  /** By record id: the last operation that opens or closes it. They run one at a time. */
  private readonly changes = new Map<string, Promise<unknown>>();
  private healthy = false;

  constructor(options: AcpRuntimeOptions) {
    super();
    this.options = options;
    const keyOf = (sessionId: string) =>
      [...this.live.values()].find(({ channel }) => channel.sessionId === sessionId)?.channel.state.spec.name ?? "";
    this.host = new LocalHost(reachChild, {
      exitGraceMs: EXIT_GRACE_MS,
      aroundSpawn:
        options.processLifecycle &&
        spawnHook(options.processLifecycle, (id) => ({ kind: "runtime-session", sessionKey: keyOf(id) })),
    });
  }

  async ensureSession(input: AcpRuntimeEnsureInput): Promise<AcpRuntimeHandle> {
    this.requireScope(input);
    const { agent, mode, cwd = "." } = input;
    const name = input.sessionKey.trim();
    const acpxRecordId = mode === "oneshot" ? `${name}:oneshot:${randomUUID()}` : name;
    const identity = { name, agent, cwd: realDirectory(this.options.cwd, cwd), mode, acpxRecordId };
    const session = await this.inOrder(acpxRecordId, () => this.ensure(identity, input)).catch(
      rethrowAs("ACP_SESSION_INIT_FAILED"),
    );
    return handleOf(identity, session.channel.state);
  }

  async findSession(input: Pick<AcpRuntimeEnsureInput, "sessionKey" | "agent">): Promise<AcpRuntimeHandle | undefined> {
    this.requireScope(input);
    const name = input.sessionKey.trim();
    const stored = await this.options.sessionStore.load(name);
    return (
      stored &&
      handleOf(
        { name, agent: input.agent, cwd: stored.cwd, mode: "persistent", acpxRecordId: name },
        stateOfRecord(stored),
      )
    );
  }

  /** Stops the agent. Unless its state is discarded, a later call continues the conversation. */
  async close({
    handle,
    discardPersistentState,
  }: {
    handle: AcpRuntimeHandle;
    reason?: string;
    discardPersistentState?: boolean;
  }): Promise<void> {
    this.requireRunning();
    const identity = identityOf(handle);
    await this.inOrder(identity.acpxRecordId, async () => {
      const session = await this.reopen(identity);
      await session.close({ discard: discardPersistentState }).finally(() => this.live.delete(identity.acpxRecordId));
    });
  }

  prepareFreshSession({ handle }: { handle: AcpRuntimeHandle }): Promise<void> {
    return this.close({ handle, discardPersistentState: true });
  }

  async doctor(): Promise<{ ok: boolean; message: string; code?: string; details?: string[] }> {
    const { probeAgent: name = DEFAULT_AGENT, agentRegistry, cwd, processLifecycle } = this.options;
    const hook = processLifecycle && spawnHook(processLifecycle, () => ({ kind: "runtime-probe", agent: name }));
    const agent = chooseAgent(name, agentRegistry);
    const details = [`agent=${name}`, `command=${agent.key}`, `cwd=${cwd}`];
    const report = await probeAgent(agent, "handshake", this.options, hook).then(
      ({ protocolVersion }) => ({
        ok: true,
        message: "The agent starts and speaks ACP.",
        details: [...details, `protocolVersion=${protocolVersion}`],
      }),
      (error) => ({ ok: false, code: "ACP_BACKEND_UNAVAILABLE", message: messageOf(error), details }),
    );
    this.healthy = report.ok;
    return report;
  }

  async probeAvailability(): Promise<void> {
    await this.doctor();
  }

  /** As of the last probe. */
  isHealthy(): boolean {
    return this.healthy;
  }

  /** Stops every agent. */
  async shutdown(): Promise<void> {
    if (this.isShutDown) return;
    this.isShutDown = true;
    await this.host.shutdown();
    await Promise.all([...this.live.values()].map((session) => session.channel.state.acpSessionId && session.save()));
  }

  /** @internal */
  protected async sessionOf(handle: AcpRuntimeHandle): Promise<RecordedSession> {
    const identity = identityOf(handle);
    return this.inOrder(identity.acpxRecordId, () => this.reopen(identity));
  }

  /** @internal */
  protected override viewOf(handle: AcpRuntimeHandle): Promise<SessionView> {
    const { acpxRecordId } = identityOf(handle);
    return this.inOrder(
      acpxRecordId,
      async () => this.live.get(acpxRecordId) ?? viewOfRecord(await this.stored(acpxRecordId)),
    );
  }

  private async stored(recordId: string): Promise<AcpSessionRecord> {
    const stored = await this.options.sessionStore.load(recordId);
    if (!stored) throw new AcpRuntimeError("ACP_SESSION_INIT_FAILED", `The store has no session ${recordId}.`);
    return stored;
  }

  private requireScope({ sessionKey, agent }: Pick<AcpRuntimeEnsureInput, "sessionKey" | "agent">): void {
    this.requireRunning();
    if (!sessionKey?.trim() || !agent?.trim())
      throw new AcpRuntimeError("ACP_SESSION_INIT_FAILED", "A session needs a sessionKey and an agent.");
  }

  private async ensure(
    identity: Identity,
    { resumeSessionId, sessionOptions }: AcpRuntimeEnsureInput,
  ): Promise<RecordedSession> {
    const { acpxRecordId, cwd, name } = identity;
    const { env, ...options } = sessionOptions ?? {};
    const { key } = chooseAgent(identity.agent, this.options.agentRegistry);
    const live = this.live.get(acpxRecordId);
    const stored = live ? undefined : await this.options.sessionStore.load(acpxRecordId);
    const state =
      live?.channel.state ?? (stored && !stored.acpx?.reset_on_next_ensure ? stateOfRecord(stored) : undefined);
    const fits =
      state?.spec.agent === key &&
      realDirectory(state.spec.cwd) === cwd &&
      (resumeSessionId ?? state.acpSessionId) === state.acpSessionId;
    if (fits && live) return live;
    await live?.close();
    const spec = {
      id: randomId(),
      home: LOCAL_HOME,
      agent: key,
      cwd,
      name,
      createdAt: Date.now(),
      options,
      resume: resumeSessionId,
    };
    const session = fits
      ? this.open(identity, state, stored, env)
      : this.open(identity, initialState(spec), undefined, env);
    try {
      if (!fits)
        await perform(session.channel, {
          kind: "configure",
          settings: { model: options.model },
          ...(await session.work()),
        });
    } catch (error) {
      this.live.delete(acpxRecordId);
      await session.close({ save: false });
      throw error;
    }
    await session.save();
    return session;
  }

  private async reopen(identity: Identity): Promise<RecordedSession> {
    const live = this.live.get(identity.acpxRecordId);
    if (live) return live;
    const stored = await this.stored(identity.acpxRecordId);
    return this.open(identity, stateOfRecord(stored), stored);
  }

  private open(
    identity: Identity,
    state: SessionState,
    earlier?: AcpSessionRecord,
    sessionEnv?: Record<string, string>,
  ): RecordedSession {
    const { sessionStore, agentRegistry, sessionPermissions, agentProcessEnv, mcpServers, ...common } = this.options;
    const agent = chooseAgent(identity.agent, agentRegistry);
    const context = {
      sessionKey: identity.name,
      cwd: identity.cwd,
      agentCommand: acpxCommandOf(agent.key),
      agentArgv: agent.argv,
    };
    const storedEnv = (earlier?.acpx?.session_options as { env?: Record<string, string> } | undefined)?.env;
    const resolve = () => {
      const overrides = Object.entries(sessionPermissions?.(context) ?? {}).filter(([, value]) => value !== undefined);
      const own: PermissionOptions = { ...common, ...Object.fromEntries(overrides) };
      const env = { ...process.env, ...(sessionEnv ?? storedEnv), ...agentProcessEnv };
      return { ...own, env, ttlMs: 0, mcpServers: typeof mcpServers === "function" ? mcpServers(context) : mcpServers };
    };
    let resolved: ReturnType<typeof resolve> | undefined;
    const session: RecordedSession = new RecordedSession({
      host: this.host,
      store: sessionStore,
      recordId: identity.acpxRecordId,
      state,
      earlier,
      oneShot: identity.mode === "oneshot",
      permissionHandler: () => resolved?.onPermissionRequest,
      work: async (extra) => {
        // Asked again for each start of the agent, since hosts make short-lived MCP tokens there.
        if (!resolved || !(session.channel.state.agent || session.channel.firstPrompt)) resolved = resolve();
        const work = await prepareWork(agent, { ...resolved, asks: resolved.onPermissionRequest && "all", ...extra });
        this.requireRunning();
        return work;
      },
    });
    this.live.set(identity.acpxRecordId, session);
    return session;
  }

  private inOrder<T>(recordId: string, change: () => Promise<T>): Promise<T> {
    const result = (this.changes.get(recordId) ?? Promise.resolve()).then(change);
    const settled: Promise<unknown> = Promise.allSettled([result]).then(
      () => this.changes.get(recordId) === settled && this.changes.delete(recordId),
    );
    this.changes.set(recordId, settled);
    return result;
  }
}
