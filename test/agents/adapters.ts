// The real adapters, and what points each one at the scripted model and keeps it from calling home.
import type { ToolName } from "../support/tools.ts";

export interface Adapter {
  /** acpbus's built-in name, which is also the key of its pinned packages. */
  name: ToolName;
  /** The ACP version that its sessions are made with, if not the default. */
  protocol?: 1 | 2;
  speaksV2?: true;
  /** What goes on PATH, relative to the installed `node_modules`. */
  executables: string[];
  reports: { tokens: "whole" | "last-call" | "none"; cost: boolean };
  env(modelUrl: string): Record<string, string>;
  /** By path under HOME. An object is written as JSON. */
  files?(modelUrl: string): Record<string, string | object>;
}

const KEY = "scripted-key";
const noTelemetry = { privacy: { usageStatisticsEnabled: false }, telemetry: { enabled: false } };

export const adapters: Adapter[] = [
  {
    name: "codex",
    speaksV2: true,
    reports: { tokens: "whole", cost: false },
    executables: [".bin/codex-acp"],
    env: () => ({ SCRIPTED_API_KEY: KEY }),
    files: (modelUrl) => ({
      ".codex/config.toml": [
        'model = "gpt-5.5"',
        'model_provider = "scripted"',
        'web_search = "disabled"',
        "check_for_update_on_startup = false",
        "analytics.enabled = false",
        "feedback.enabled = false",
        "features = { plugins = false, apps = false }",
        "[model_providers.scripted]",
        'name = "scripted"',
        `base_url = "${modelUrl}/v1"`,
        'wire_api = "responses"',
        'env_key = "SCRIPTED_API_KEY"',
      ].join("\n"),
    }),
  },
  {
    name: "claude",
    speaksV2: true,
    reports: { tokens: "whole", cost: true },
    executables: [".bin/claude-agent-acp"],
    env: (modelUrl) => ({
      ANTHROPIC_BASE_URL: modelUrl,
      ANTHROPIC_API_KEY: KEY,
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
    }),
  },
  {
    name: "gemini",
    reports: { tokens: "whole", cost: false },
    executables: [".bin/gemini"],
    env: (modelUrl) => ({ GOOGLE_GEMINI_BASE_URL: modelUrl, GEMINI_API_KEY: KEY, GEMINI_CLI_TRUST_WORKSPACE: "true" }),
    files: () => ({
      ".gemini/settings.json": {
        ...noTelemetry,
        general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
        security: { auth: { selectedType: "gemini-api-key" } },
        model: { name: "gemini-2.5-pro" },
      },
    }),
  },
  {
    name: "opencode",
    reports: { tokens: "last-call", cost: true },
    // .bin/opencode works only after an install script, which we do not run.
    executables: [`opencode-${process.platform}-${process.arch}/bin/opencode`],
    env: (modelUrl) => ({
      OPENCODE_PURE: "1",
      OPENCODE_DISABLE_AUTOUPDATE: "1",
      OPENCODE_DISABLE_DEFAULT_PLUGINS: "1",
      OPENCODE_DISABLE_LSP_DOWNLOAD: "1",
      OPENCODE_DISABLE_MODELS_FETCH: "1",
      OPENCODE_CONFIG_CONTENT: JSON.stringify({
        model: "scripted/model",
        share: "disabled",
        enabled_providers: ["scripted"],
        provider: {
          scripted: {
            npm: "@ai-sdk/openai-compatible",
            options: { baseURL: `${modelUrl}/v1`, apiKey: KEY },
            models: { model: { limit: { context: 200_000, output: 8000 }, cost: { input: 10, output: 100 } } },
          },
        },
      }),
    }),
  },
  {
    name: "qwen",
    reports: { tokens: "whole", cost: false },
    executables: [".bin/qwen"],
    env: (modelUrl) => ({ OPENAI_BASE_URL: `${modelUrl}/v1`, OPENAI_API_KEY: KEY, OPENAI_MODEL: "scripted" }),
    files: () => ({
      ".qwen/settings.json": {
        ...noTelemetry,
        general: { enableAutoUpdate: false },
        security: { auth: { selectedType: "openai" } },
      },
    }),
  },
  {
    name: "pi",
    reports: { tokens: "none", cost: false },
    executables: [".bin/pi-acp", ".bin/pi"],
    env: () => ({ PI_OFFLINE: "1", PI_SKIP_VERSION_CHECK: "1", PI_TELEMETRY: "0" }),
    files: (modelUrl) => ({
      ".pi/agent/settings.json": {
        defaultProvider: "scripted",
        defaultModel: "model",
        quietStartup: true,
        enableInstallTelemetry: false,
      },
      ".pi/agent/models.json": {
        providers: {
          scripted: { baseUrl: `${modelUrl}/v1`, api: "openai-completions", apiKey: KEY, models: [{ id: "model" }] },
        },
      },
    }),
  },
];

/** No names means all of them. */
export function selectAdapters(names: string[]): Adapter[] {
  if (names.length === 0) return adapters;
  return names.map((name) => {
    const adapter = adapters.find((candidate) => candidate.name === name);
    if (adapter) return adapter;
    throw new Error(`Unknown adapter "${name}". Choose from: ${adapters.map((known) => known.name).join(", ")}`);
  });
}

/** The adapters of this run, once for each version of ACP that they speak. */
export const testedVersions = (): Adapter[] =>
  selectAdapters(process.env.TESTED_ADAPTERS?.split(",") ?? []).flatMap((adapter): Adapter[] => [
    { ...adapter, protocol: 1 },
    ...(adapter.speaksV2 ? [{ ...adapter, protocol: 2 } as const] : []),
  ]);
