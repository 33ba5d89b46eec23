import { factsOfResponse } from "../../model/agent-facts.ts";
import { AcpbusError, failureOf } from "../../model/errors.ts";
import { callFor, listSettings, mergeSettings, type Setting, type Settings } from "../../model/settings.ts";
import type { Agent } from "./agent.ts";

const keyOf = (setting: Setting) => (setting.kind === "option" ? `option:${setting.id}` : setting.kind);
const REPLAY_NAMES = { model: "MODEL", mode: "MODE", option: "CONFIG_OPTION" };

/** Gives the agent what the caller has just chosen, and whatever was saved earlier that this process lacks. */
export async function applySettings(agent: Agent, saved: Settings, chosen: Settings = {}): Promise<void> {
  const isChosen = new Set(listSettings(chosen).map(keyOf));
  for (const setting of listSettings(mergeSettings(saved, chosen))) {
    const key = keyOf(setting);
    // The agent can change its own mode, so a choice is sent even when we believe that it holds.
    if (!isChosen.has(key) && agent.applied.get(key) === setting.value) continue;
    try {
      const { method, params, facts } = callFor(setting, agent.facts, agent.quirks);
      const response = await agent.inSession(method, params);
      agent.learn({ ...factsOfResponse(response), ...facts });
    } catch (error) {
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
