import { type AgentFacts, modelsOf, optionFor } from "./agent-facts.ts";
import type { Quirks } from "./quirks.ts";
import { type Budget, mergeBudgets } from "./budget.ts";
import { AcpbusError } from "./errors.ts";

/** What the user chose for a conversation. It is applied again whenever the agent restarts. */
export interface Settings {
  model?: string;
  mode?: string;
  options?: Record<string, string>;
  /** Ours to enforce; the agent is not told. `Infinity` lifts a limit. */
  budget?: Budget;
  /** The agents that it may give work to, through an MCP server of ours. */
  delegate?: string[];
}

export type Setting = { kind: "model" | "mode"; value: string } | { kind: "option"; id: string; value: string };

export function mergeSettings(saved: Settings, chosen: Settings = {}): Settings {
  return {
    model: chosen.model ?? saved.model,
    mode: chosen.mode ?? saved.mode,
    options: { ...saved.options, ...chosen.options },
    ...((saved.budget || chosen.budget) && { budget: mergeBudgets(saved.budget, chosen.budget) }),
    ...((saved.delegate || chosen.delegate) && { delegate: chosen.delegate ?? saved.delegate }),
  };
}

/** Nothing if none of them is chosen. */
export const someSettings = (settings: Settings): Settings | undefined =>
  Object.values(settings).some((value) => value !== undefined) ? settings : undefined;

/** The model comes first, because it decides which options exist. */
export function listSettings({ model, mode, options = {} }: Settings): Setting[] {
  return [
    ...(model === undefined ? [] : [{ kind: "model", value: model } as const]),
    ...(mode === undefined ? [] : [{ kind: "mode", value: mode } as const]),
    ...Object.entries(options).map(([id, value]) => ({ kind: "option", id, value }) as const),
  ];
}

/** Files an option that is really the model or the mode under that name, so two spellings never disagree. */
export function normalizeSettings(settings: Settings, facts: AgentFacts): Settings {
  const normal = { ...settings, options: { ...settings.options } };
  for (const role of ["model", "mode"] as const) {
    const id = optionFor(facts, role)?.id ?? role;
    normal[role] = normal.options[id] ?? normal[role];
    delete normal.options[id];
  }
  return normal;
}

export interface SettingCall {
  method: string;
  params: Record<string, unknown>;
  /** What holds once the call succeeds, where its response does not say. */
  facts?: AgentFacts;
}

export function callFor(setting: Setting, facts: AgentFacts, quirks: Quirks): SettingCall {
  if (setting.kind === "option") return optionCall(setting.id, setting.value, facts);
  const option = optionFor(facts, setting.kind);
  if (setting.kind === "mode") {
    if (option && !facts.modes) return optionCall(option.id, setting.value, facts);
    if (facts.protocolVersion === 2) throw notOffered("mode", setting.value, []);
    if (facts.modes && !facts.modes.includes(setting.value)) throw notOffered("mode", setting.value, facts.modes);
    return { method: "session/set_mode", params: { modeId: setting.value }, facts: { mode: setting.value } };
  }
  const modelId = advertisedModel(setting.value, facts, quirks);
  if (option) return optionCall(option.id, modelId, facts);
  return { method: "session/set_model", params: { modelId }, facts: { legacyModel: modelId } };
}

function optionCall(configId: string, text: string, { configOptions }: AgentFacts): SettingCall {
  const method = "session/set_config_option";
  if (configOptions?.find(({ id }) => id === configId)?.type !== "boolean") {
    return { method, params: { configId, value: text } };
  }
  if (text !== "true" && text !== "false") throw notOffered(configId, text, ["true", "false"]);
  return { method, params: { configId, type: "boolean", value: text === "true" } };
}

function advertisedModel(wanted: string, facts: AgentFacts, quirks: Quirks): string {
  const { available = [] } = modelsOf(facts);
  if (available.includes(wanted) || quirks.acceptsAnyModel) return wanted;
  const variants = quirks.modelVariants ? available.filter((id) => id.startsWith(`${wanted}[`)) : [];
  if (variants.length === 1) return variants[0]!;
  throw notOffered(
    "model",
    wanted,
    available,
    available.length > 0 ? "MODEL_UNSUPPORTED" : "MODEL_SELECTION_UNSUPPORTED",
  );
}

function notOffered(what: string, value: string, offered: string[], detailCode = "SETTING_UNSUPPORTED"): AcpbusError {
  return new AcpbusError({
    code: "RUNTIME",
    origin: "acp",
    detailCode,
    message: `The agent does not offer ${what} "${value}". It offers: ${offered.join(", ") || "no choice"}.`,
  });
}
