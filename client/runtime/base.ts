import type { SessionConfigOption } from "@agentclientprotocol/sdk";
import { type AgentFacts, modelName, modelsOf } from "../../model/agent-facts.ts";
import { joinCommandLine, splitCommandLine } from "../../model/command-line.ts";
import { publicId } from "../../model/ids.ts";
import { isOpen, totalUsage } from "../../model/session.ts";
import type { Settings } from "../../model/settings.ts";
import { type AgentRegistry, AGENT_REGISTRY, createAgentRegistry } from "../agent-registry.ts";
import { agentByCommand, agentByName } from "../agents.ts";
import type { AgentChoice } from "../../model/agents.ts";
import { perform } from "../request.ts";
import { AcpRuntimeError, rethrowAs } from "./errors.ts";
import { runtimeCommand } from "./events.ts";
import type { RuntimeSession, SessionView } from "./session.ts";
import { startTurn } from "./turn.ts";
import type { AcpRuntimeEvent, AcpRuntimeHandle, AcpRuntimeTurn, AcpRuntimeTurnInput } from "./types.ts";

interface WithHandle {
  handle: AcpRuntimeHandle;
}

type ControlInput = Pick<AcpRuntimeTurnInput, "handle" | "signal" | "assertActive">;

const CONTROLS = ["session/set_mode", "session/set_model", "session/set_config_option", "session/status"];

/** The calls that the in-process and the shared runtime have in common. */
export abstract class Runtime {
  protected isShutDown = false;

  /** @internal */
  protected abstract sessionOf(handle: AcpRuntimeHandle): Promise<RuntimeSession>;

  /**
   * For calls that must not reopen a closed session.
   * @internal
   */
  protected viewOf(handle: AcpRuntimeHandle): Promise<SessionView> {
    return this.sessionOf(handle);
  }

  startTurn(input: AcpRuntimeTurnInput): AcpRuntimeTurn {
    this.requireRunning();
    return startTurn(() => this.sessionOf(input.handle), input);
  }

  async *runTurn(input: AcpRuntimeTurnInput): AsyncGenerator<AcpRuntimeEvent> {
    const turn = this.startTurn(input);
    yield* turn.events;
    const result = await turn.result;
    yield result.status === "failed"
      ? { type: "error", ...result.error }
      : { type: "done", stopReason: result.stopReason };
  }

  async getStatus({ handle }: WithHandle) {
    const session = await this.find(handle);
    const state = await session.state();
    const { facts, lastTurn, acpSessionId, agentSessionId, agent } = state;
    const { tokens, cost = {} } = totalUsage(state);
    const [currency, amount] = Object.entries(cost)[0] ?? [];
    const closed = !isOpen(state);
    const summary = [
      `session=${handle.acpxRecordId}`,
      `backendSessionId=${acpSessionId}`,
      agent && `pid=${agent.pid}`,
      closed ? "closed" : "open",
    ];
    return {
      summary: summary.filter(Boolean).join(" "),
      lastRequestId: lastTurn && publicId(lastTurn.requestId),
      acpxRecordId: handle.acpxRecordId,
      backendSessionId: acpSessionId,
      agentSessionId,
      models: runtimeModels(facts),
      usage:
        tokens || currency
          ? {
              cumulative: tokens,
              cost: currency ? { amount, currency } : undefined,
              perRequest: await session.usageByRequest(),
            }
          : undefined,
      availableCommands: facts.commands?.map(runtimeCommand),
      details: {
        cwd: state.spec.cwd,
        lastUsedAt: new Date(state.lastUsedAt).toISOString(),
        closed,
        configOptions: facts.configOptions,
      },
    };
  }

  async getCapabilities({ handle }: Partial<WithHandle> = {}): Promise<{
    controls: string[];
    configOptionKeys?: string[];
  }> {
    const configOptions = handle && (await (await this.find(handle)).state()).facts.configOptions;
    return { controls: [...CONTROLS], ...(configOptions && { configOptionKeys: configOptions.map(({ id }) => id) }) };
  }

  async setMode({ mode, ...input }: ControlInput & { mode: string }): Promise<void> {
    await this.configure(input, { mode });
  }

  async setModel({ model, ...input }: ControlInput & { model: string }): Promise<void> {
    await this.configure(input, { model });
  }

  async setConfigOption({
    key,
    value,
    ...input
  }: ControlInput & { key: string; value: string }): Promise<{ configOptions: SessionConfigOption[] }> {
    const { configOptionKeys: keys = [] } = await this.getCapabilities(input);
    if (keys.length > 0 && ![...keys, "model", "mode"].includes(key)) {
      throw new AcpRuntimeError(
        "ACP_BACKEND_UNSUPPORTED_CONTROL",
        `The agent has no option "${key}". It has: ${keys.join(", ")}.`,
      );
    }
    const session = await this.configure(input, { options: { [key]: String(value) } });
    return { configOptions: (await session.state()).facts.configOptions ?? [] };
  }

  async cancel({ handle }: WithHandle & { reason?: string }): Promise<void> {
    await (await this.find(handle)).cancelCurrent();
  }

  protected requireRunning(): void {
    if (this.isShutDown) throw new AcpRuntimeError("ACP_BACKEND_UNAVAILABLE", "The runtime is shut down.");
  }

  private find(handle: AcpRuntimeHandle): Promise<SessionView> {
    this.requireRunning();
    return this.viewOf(handle).catch(rethrowAs("ACP_SESSION_INIT_FAILED"));
  }

  private async configure({ handle, signal, assertActive }: ControlInput, settings: Settings): Promise<RuntimeSession> {
    this.requireRunning();
    const session = await this.sessionOf(handle).catch(rethrowAs("ACP_SESSION_INIT_FAILED"));
    const work = await session.work();
    assertActive?.();
    await perform(session.channel, { kind: "configure", settings, ...work }, { signal }).catch((error) => {
      signal?.throwIfAborted();
      rethrowAs("ACP_TURN_FAILED")(error);
    });
    await session.afterRequest?.("configure");
    return session;
  }
}

export function chooseAgent(name: string, registry: AgentRegistry = createAgentRegistry()): AgentChoice {
  const command = registry.resolve(name);
  const argv = typeof command === "string" ? splitCommandLine(command) : command;
  const choice = argv.length === 1 && command === name ? agentByName(name) : agentByCommand(argv);
  // The registry's own answer for a built-in agent stands for our installed copy of it.
  return AGENT_REGISTRY[choice.key] === joinCommandLine(argv) ? { key: choice.key } : choice;
}

export function runtimeModels(facts: AgentFacts) {
  const { current, available } = modelsOf(facts);
  const availableModels = available?.map((modelId) => ({ modelId, name: modelName(facts, modelId) }));
  return available && { currentModelId: current, availableModelIds: available, availableModels };
}
