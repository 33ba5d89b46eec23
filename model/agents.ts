import { joinCommandLine, splitCommandLine } from "./command-line.ts";
import { compareVersions } from "./version.ts";
import type { ProtocolVersion } from "./protocol/capabilities.ts";
import type { RemoteAgent } from "./remote-agent.ts";
import type { Quirks } from "./quirks.ts";

export interface AgentRow {
  title: string;
  /** The executable and its arguments. */
  argv: [string, ...string[]];
  /** npm packages, at tested versions, that acpbus installs when the executable is not on PATH. */
  packages?: Record<string, string>;
  /** The oldest Node that those packages start on, and any others that stand in for them before it. */
  minNode?: { version: string; otherwise?: Record<string, string> };
  /** Install scripts are run only for packages that are not known to work without them. */
  installScripts?: true;
  /** How to get an agent that acpbus does not install. */
  install?: string;
  /** The command under which acpx stores this agent's sessions, where that is not `argv`. */
  acpxCommand?: string;
  /** Matches the name in its `initialize` answer, so that quirks follow it through a wrapper. */
  reportedName?: RegExp;
  quirks?: Quirks;
  /** Further quirks of its releases before a version. */
  older?: { before: string; quirks: Quirks };
}

/** An agent that the user has chosen. */
export interface AgentChoice {
  /** What its sessions are stored under: a built-in agent's name, so that an upgrade does not hide them, a command line or a URL. */
  key: string;
  /** Absent for a remote agent, and for a built-in one, whose command depends on where it is installed. */
  argv?: string[];
  remote?: RemoteAgent;
  env?: Record<string, string>;
  protocol?: ProtocolVersion;
}

export const DEFAULT_AGENT = "codex";
export const DEMO_AGENT = "demo";

export const AGENTS: Record<string, AgentRow> = {
  pi: {
    title: "Pi",
    argv: ["pi-acp"],
    packages: { "pi-acp": "0.0.34", "@earendil-works/pi-coding-agent": "1.11.0" },
    minNode: { version: "22.19" },
    acpxCommand: "npx pi-acp@^0.0.33",
    reportedName: /^pi-acp$/,
    quirks: {
      silenceIsError: true,
      neverAsks: true,
      unreported: ["tokens", "cost"],
      login: "Run `pi` and use /login, or set your provider's API key.",
    },
  },
  openclaw: { title: "OpenClaw", argv: ["openclaw", "acp"], install: "Install OpenClaw." },
  codex: {
    title: "Codex",
    argv: ["codex-acp"],
    packages: { "@agentclientprotocol/codex-acp": "2.14.1" },
    // It declares no engine, but imports zlib's Zstandard calls.
    minNode: { version: "22.15", otherwise: { "@agentclientprotocol/codex-acp": "2.13.0" } },
    acpxCommand: "npx -y @agentclientprotocol/codex-acp@^1.1.5",
    reportedName: /codex-acp$/,
    older: { before: "2.0.0", quirks: { usage: "last-call", neverAsks: true } },
    quirks: {
      preferredRejections: ["decline", "reject_permissions"],
      cancelLeavesCommands: true,
      awaitMcpMeta: { mcpStartupAwaitTimeoutMs: 20_000 },
      cleanUpMs: 1500,
      askingModes: ["read-only"],
      subagentsKeepMode: true,
      unreported: ["cost"],
      errorStatus: /"threadStatus":\{"type":"systemError"/,
      login: "Run `codex login`, or set ACPBUS_AUTH_API_KEY and OPENAI_API_KEY.",
    },
  },
  claude: {
    title: "Claude Code",
    argv: ["claude-agent-acp"],
    packages: { "@agentclientprotocol/claude-agent-acp": "0.117.1" },
    acpxCommand: "npx -y @agentclientprotocol/claude-agent-acp@^0.76.0",
    reportedName: /claude-(agent|code)-acp$/,
    older: { before: "0.77.0", quirks: { costRestarts: true } },
    quirks: {
      askingModes: ["default", "plan"],
      waitsForHiddenSubagents: true,
      acceptsAnyModel: true,
      settingSources: ["project", "local"],
      startupTimeoutVariable: "CLAUDE_ACP_SESSION_CREATE_TIMEOUT_MS",
      login: "Run `claude` and use /login, or set ANTHROPIC_API_KEY.",
    },
  },
  gemini: {
    title: "Gemini CLI",
    argv: ["gemini", "--acp"],
    packages: { "@google/gemini-cli": "0.72.0" },
    reportedName: /^gemini-cli$/,
    quirks: {
      askingModes: ["default", "plan"],
      commandInTitle: true,
      directoryNote: /^\[(?:current working directory|in) (.*?)\]/,
      unreported: ["cost"],
      missingFileReadsEmpty: true,
      renamedFlag: { flag: "--acp", was: "--experimental-acp", since: "0.33.0" },
      startupTimeoutVariable: "GEMINI_ACP_STARTUP_TIMEOUT_MS",
      login: "Run `gemini` and sign in, or set GEMINI_API_KEY.",
    },
  },
  cursor: {
    title: "Cursor",
    argv: ["cursor-agent", "acp"],
    install: "Install the Cursor CLI.",
    quirks: { modelVariants: true },
  },
  copilot: {
    title: "GitHub Copilot",
    argv: ["copilot", "--acp", "--stdio"],
    install: "Install a GitHub Copilot CLI that has --acp.",
    quirks: { lacksAcp: { stderr: /--acp/, detailCode: "COPILOT_ACP_UNSUPPORTED" } },
  },
  antigravity: {
    title: "Google Antigravity",
    argv: ["agy_acp_server.par", "--uid="],
    install: "Install Antigravity's ACP server.",
    quirks: { questionPrefix: "interaction_" },
  },
  devin: {
    title: "Devin",
    argv: ["devin", "acp"],
    install: "Install the Devin CLI.",
    quirks: { acknowledgedRequests: ["_cognition.ai/request_diagnostics"] },
  },
  droid: {
    title: "Factory Droid",
    argv: ["droid", "exec", "--output-format", "acp"],
    install: "Install Factory's Droid CLI.",
  },
  "fast-agent": {
    title: "fast-agent",
    argv: ["uvx", "fast-agent-mcp", "acp"],
    install: "Install uv, which provides uvx.",
  },
  fx: { title: "fx", argv: ["fx", "acp"], install: "Install the fx coding agent." },
  "grok-build": {
    title: "Grok Build",
    argv: ["grok", "agent", "stdio"],
    install: "Install the Grok Build CLI.",
    quirks: { implicitAuth: [{ methodId: "xai.api_key", variable: "XAI_API_KEY" }, { methodId: "cached_token" }] },
  },
  iflow: { title: "iFlow", argv: ["iflow", "--experimental-acp"], install: "Install the iFlow CLI." },
  junie: { title: "Junie", argv: ["junie", "--acp=true"], install: "Install the JetBrains Junie CLI." },
  kilocode: {
    title: "Kilo Code",
    argv: ["kilo", "acp"],
    packages: { "@kilocode/cli": "latest" },
    installScripts: true,
    acpxCommand: "npx -y @kilocode/cli acp",
  },
  kimi: { title: "Kimi Code", argv: ["kimi", "acp"], install: "Install the Kimi CLI." },
  kiro: { title: "Kiro", argv: ["kiro-cli-chat", "acp"], install: "Install the Kiro CLI." },
  mcode: { title: "MCode", argv: ["mcode", "acp"], install: "Install the mcode CLI." },
  mux: {
    title: "Mux",
    argv: ["mux", "acp"],
    packages: { mux: "^0.28.0" },
    installScripts: true,
    acpxCommand: "npx -y mux@^0.28.0 acp",
  },
  opencode: {
    title: "OpenCode",
    argv: ["opencode", "acp"],
    packages: { "opencode-ai": "1.19.5" },
    installScripts: true,
    acpxCommand: "npx -y opencode-ai acp",
    reportedName: /^opencode$/i,
    quirks: {
      askingVariables: { OPENCODE_PERMISSION: { edit: "ask", bash: "ask", webfetch: "ask" } },
      usage: "last-call",
      login: "Run `opencode auth login`.",
    },
  },
  pool: { title: "Poolside", argv: ["pool", "acp"], install: "Install Poolside's pool CLI." },
  qoder: {
    title: "Qoder",
    argv: ["qodercli", "--acp"],
    install: "Install the Qoder CLI.",
    quirks: { limitFlags: { upperCaseTools: ["bash", "glob", "grep", "ls", "read", "write"] } },
  },
  qwen: {
    title: "Qwen Code",
    argv: ["qwen", "--acp"],
    packages: { "@qwen-code/qwen-code": "0.24.4" },
    reportedName: /^qwen-code$/,
    quirks: {
      askingModes: ["default", "plan"],
      unreported: ["cost"],
      login: "Run `qwen` and sign in, or set OPENAI_API_KEY.",
    },
  },
  trae: { title: "Trae", argv: ["traecli", "acp", "serve"], install: "Install the Trae CLI." },
  zeroclaw: { title: "ZeroClaw", argv: ["zeroclaw", "acp"], install: "Install ZeroClaw." },
};

export const AGENT_ALIASES: Record<string, string> = { "factory-droid": "droid", factorydroid: "droid" };

export function canonicalAgentName(name: string): string {
  const lower = name.trim().toLowerCase();
  return Object.hasOwn(AGENT_ALIASES, lower) ? AGENT_ALIASES[lower]! : lower;
}

export const agentRow = (name: string): AgentRow | undefined =>
  Object.hasOwn(AGENTS, name) ? AGENTS[name] : undefined;

/** The built-in agent that a command line is acpx's spelling of, so that both name the same sessions. */
export function builtInNameOf(commandLine: string): string | undefined {
  const unversioned = (line: string) =>
    splitCommandLine(line)
      .join(" ")
      .replace(/(?<=\w)@\S+/, "");
  const wanted = unversioned(commandLine);
  return Object.entries(AGENTS).find(([, row]) => unversioned(row.acpxCommand ?? row.argv.join(" ")) === wanted)?.[0];
}

/** What the sessions of a command are stored under. */
export function agentKeyOf(argv: readonly string[]): string {
  const line = joinCommandLine(argv);
  return builtInNameOf(line) ?? line;
}

/** The reverse of `agentKeyOf`, in acpx's spelling. */
export function acpxCommandOf(key: string): string {
  const row = agentRow(key);
  return row ? (row.acpxCommand ?? row.argv.join(" ")) : key;
}

/** Goes by the name that the agent reports, else by the command that launched it. */
export function quirksOf(argv: readonly string[], reportedName?: string, version?: string): Quirks {
  const named = Object.values(AGENTS).find((candidate) => reportedName && candidate.reportedName?.test(reportedName));
  const row = named ?? rowOfCommand(argv);
  const isOlder = row?.older && typeof version === "string" && compareVersions(version, row.older.before) < 0;
  const quirks = { ...row?.quirks, ...(isOlder && row.older?.quirks) };
  if (named || !reportedName) return quirks;
  // Something else answers to that command, and what we know of the real agent's modes and figures does not hold for it.
  const { askingModes: _modes, neverAsks: _never, unreported: _figures, silenceIsError: _silence, ...rest } = quirks;
  return rest;
}

export function rowOfCommand(argv: readonly string[]): AgentRow | undefined {
  const programs = argv.slice(0, 3).map((word) =>
    word
      .replace(/(?<=\w)@[^/]*$/, "")
      .split(/[\\/]/)
      .at(-1),
  );
  return Object.values(AGENTS).find((candidate) => programs.includes(candidate.argv[0]));
}

/** What acpbus installs for an agent on this release of Node, if anything will do. */
export function packagesFor({ packages, minNode }: AgentRow, nodeVersion: string): AgentRow["packages"] {
  return minNode && compareVersions(nodeVersion, minNode.version) < 0 ? minNode.otherwise : packages;
}

export function howToInstall(row: AgentRow, nodeVersion: string): string {
  const specs = Object.entries(packagesFor(row, nodeVersion) ?? {}).map(([name, version]) => `${name}@${version}`);
  if (specs.length > 0) return `installs itself on first use (${specs.join(" ")})`;
  return row.minNode
    ? `Run acpbus on Node ${row.minNode.version} or later: this agent does not start on ${nodeVersion}.`
    : `${row.install} It must put ${row.argv[0]} on PATH.`;
}
