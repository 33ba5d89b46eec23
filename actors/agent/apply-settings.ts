import { factsOfResponse } from "../../model/agent-facts.ts";
import { AcpbusError, failureOf, runtimeError } from "../../model/errors.ts";
import type { Permissions } from "../../model/permissions.ts";
import { isRestricted, modeForTurn } from "../../model/rules/binding.ts";
import { callFor, listSettings, mergeSettings, type Setting, type Settings } from "../../model/settings.ts";
import type { Agent } from "./agent.ts";

const keyOf = (setting: Setting) => (setting.kind === "option" ? `option:${setting.id}` : setting.kind);
const REPLAY_NAMES = { model: "MODEL", mode: "MODE", option: "CONFIG_OPTION" };

/**
 * Gives the agent what the caller has just chosen, and whatever was saved earlier that this process lacks.
 * For a turn, its `permissions` may call for another mode than the user's.
 */
export async function applySettings(
  agent: Agent,
  saved: Settings,
  chosen: Settings = {},
  permissions?: Permissions,
): Promise<void> {
  const isChosen = new Set(listSettings(chosen).map(keyOf));
  const wanted = mergeSettings(saved, chosen);
  const mode = permissions ? modeForTurn(permissions, wanted.mode, agent.facts, agent.quirks) : wanted.mode;
  const binds = permissions && agent.quirks.askingModes && isRestricted(permissions);
  // The agent can change its own mode.
  if ((binds || mode !== wanted.mode) && agent.facts.mode !== mode) agent.applied.delete("mode");
  for (const setting of listSettings({ ...wanted, mode })) {
    const key = keyOf(setting);
    if (!isChosen.has(key) && agent.applied.get(key) === setting.value) continue;
    try {
      const { method, params, facts } = callFor(setting, agent.facts, agent.quirks);
      const response = await agent.inSession(method, params);
      agent.learn({ ...factsOfResponse(response), ...facts });
    } catch (error) {
      if (key === "mode" && mode !== wanted.mode) throw bindingError(setting, error);
      throw isChosen.has(key) ? error : replayError(setting, error);
    }
    // A change of model can reset the options that depend on it.
    if (key === "model" && agent.applied.get(key) !== setting.value) agent.applied.clear();
    agent.applied.set(key, setting.value);
  }
}

function replayError(setting: Setting, error: unknown): AcpbusError {
  const name = setting.kind === "option" ? setting.id : setting.kind;
  return new AcpbusError({
    code: "RUNTIME",
    origin: "acp",
    detailCode: `SESSION_${REPLAY_NAMES[setting.kind]}_REPLAY_FAILED`,
    message: `The saved ${name} "${setting.value}" could not be applied again: ${failureOf(error).message}`,
    hint: `Choose another with \`set ${name} <value>\`, or start afresh with \`sessions new\`.`,
  });
}

function bindingError({ value }: Setting, error: unknown): AcpbusError {
  const message = `The turn's permissions need the agent in its "${value}" mode, and that failed: ${failureOf(error).message}`;
  return runtimeError("AGENT_MODE_BINDING_FAILED", message, "Use the adapter version that `acpbus agents` names.");
}
