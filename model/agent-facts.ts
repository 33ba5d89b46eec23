import type { AgentCapabilities, AvailableCommand, SessionConfigOption, SessionMode } from "@agentclientprotocol/sdk";
import type { Cost } from "./usage.ts";
import { isObject, objectsIn, type Update } from "./wire.ts";

/** What an agent has said about itself and its conversation. A report holds only what changed. */
export interface AgentFacts {
  name?: string;
  version?: string;
  protocolVersion?: number;
  capabilities?: AgentCapabilities;
  /** It has the v1 extension for input during a turn. */
  steers?: boolean;
  mode?: string;
  /** The mode that the conversation began in. */
  firstMode?: string;
  modes?: string[];
  /** The same with their names and descriptions. */
  modeDetails?: SessionMode[];
  configOptions?: SessionConfigOption[];
  /** From agents that predate config options. */
  legacyModel?: string;
  legacyModels?: string[];
  commands?: AvailableCommand[];
  title?: string | null;
  context?: { used: number; size: number };
  cost?: Cost;
}

const DESCRIPTION_CHARS = 200;

const idsIn = (list: unknown, key: string) => objectsIn(list).map((item) => String(item[key]));

/** Reads the answer to `session/new`, `load`, `resume` or `set_config_option`. */
export function factsOfResponse(response: unknown): AgentFacts {
  if (!isObject(response)) return {};
  const { modes, models, configOptions, availableCommands } = response;
  return {
    ...(isObject(modes) && {
      mode: String(modes.currentModeId),
      modes: idsIn(modes.availableModes, "id"),
      modeDetails: objectsIn<SessionMode>(modes.availableModes),
    }),
    ...(isObject(models) && {
      legacyModel: String(models.currentModelId),
      legacyModels: idsIn(models.availableModels, "modelId"),
    }),
    ...(Array.isArray(configOptions) && factsOfOptions(configOptions)),
    ...(Array.isArray(availableCommands) && factsOfCommands(availableCommands)),
  };
}

export function factsOfUpdate(update: Update): AgentFacts | undefined {
  switch (update.sessionUpdate) {
    case "available_commands_update":
      return factsOfCommands(update.availableCommands);
    case "current_mode_update":
      return { mode: String(update.currentModeId) };
    case "config_option_update":
      return factsOfOptions(update.configOptions);
    case "session_info_update":
      return typeof update.title === "string" || update.title === null ? { title: update.title } : undefined;
    case "usage_update": {
      const { used, size, cost } = update;
      const priced = cost && Number.isFinite(cost.amount);
      return {
        ...(used != null && size != null && { context: { used, size } }),
        ...(priced && { cost: { amount: cost.amount, currency: String(cost.currency) } }),
      };
    }
    default:
      return undefined;
  }
}

/** A skill's description can run to pages, and facts must stay small. */
function factsOfCommands(list: unknown): AgentFacts {
  const brief = ({ name, description, input }: AvailableCommand) => ({
    name,
    description: String(description ?? "").slice(0, DESCRIPTION_CHARS),
    input,
  });
  return { commands: objectsIn<AvailableCommand>(list).map(brief) };
}

function factsOfOptions(list: unknown): AgentFacts {
  const configOptions = objectsIn<SessionConfigOption>(list);
  const mode = optionFor({ configOptions }, "mode");
  return { configOptions, ...(mode && { mode: String(mode.currentValue) }) };
}

export function optionFor({ configOptions = [] }: AgentFacts, role: "model" | "mode"): SessionConfigOption | undefined {
  return configOptions.find(({ id }) => id === role) ?? configOptions.find(({ category }) => category === role);
}

/** A select option lists its values directly or in groups. */
function choicesOf(option: SessionConfigOption | undefined): Record<string, unknown>[] {
  const items = objectsIn(option && "options" in option ? option.options : []);
  return items.flatMap((item) => ("value" in item ? [item] : objectsIn<typeof item>(item.options)));
}

export function modelName(facts: AgentFacts, modelId: string): string {
  return String(choicesOf(optionFor(facts, "model")).find(({ value }) => value === modelId)?.name ?? modelId);
}

export function modelsOf(facts: AgentFacts): { current?: string; available?: string[] } {
  const option = optionFor(facts, "model");
  return option
    ? { current: String(option.currentValue), available: idsIn(choicesOf(option), "value") }
    : { current: facts.legacyModel, available: facts.legacyModels };
}

export function reloadMethod({ capabilities }: AgentFacts): "session/resume" | "session/load" | undefined {
  if (capabilities?.sessionCapabilities?.resume) return "session/resume";
  return capabilities?.loadSession ? "session/load" : undefined;
}
