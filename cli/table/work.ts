import { type CommandSpec, from } from "./spec.ts";

const turns = () => import("../commands/prompt.ts");
const settings = () => import("../commands/set.ts");
const queue = () => import("../commands/queue.ts");
const approvals = () => import("../commands/approvals.ts");

export const WORK_COMMANDS: Record<string, CommandSpec> = {
  prompt: {
    args: "[words...]",
    flags: ["session", "file", "attach", "context-from", "context", "steer", "no-wait"],
    summary: "Prompt the session of this directory (the default command)",
    examples: ["codex 'fix the tests'", "claude -s review --no-wait 'review the last commit'", "codex -f task.md"],
    load: from(turns, "prompt"),
  },
  exec: {
    args: "[words...]",
    flags: ["file", "attach", "context-from", "context", "add-dir", "config-option"],
    summary: "Run one prompt in a session that is not saved",
    examples: ["demo exec 'echo hello'", "--format quiet --approve-all codex exec 'add a README'"],
    load: from(() => import("../commands/exec.ts"), "exec"),
  },
  cancel: { flags: ["session"], summary: "Cancel the running turn", load: from(turns, "cancel") },
  wait: {
    args: "<requestId>",
    agent: "added",
    summary: "Replay a queued, running or finished turn, and exit with its code",
    load: from(turns, "wait"),
  },
  status: {
    flags: ["session"],
    summary: "Show the session's state",
    load: from(() => import("../commands/status.ts"), "status"),
  },
  "set-mode": {
    args: "<mode>",
    flags: ["session"],
    summary: "Set the session's mode",
    examples: ["claude set-mode plan"],
    load: from(settings, "setMode"),
  },
  set: {
    args: "<key> <value>",
    flags: ["session"],
    summary: "Set the session's model, or another of the agent's options",
    examples: ["codex set reasoning_effort high"],
    load: from(settings, "set"),
  },
  commands: {
    flags: ["session"],
    agent: "added",
    summary: "List the agent's slash commands; send one as a prompt",
    load: from(() => import("../commands/slash-commands.ts"), "commands"),
  },
  "queue list": {
    flags: ["session"],
    agent: "added",
    summary: "List the prompts that are waiting",
    load: from(queue, "list"),
  },
  "queue drop": {
    args: "[requestId...]",
    flags: ["session", "all"],
    agent: "added",
    summary: "Cancel waiting prompts",
    examples: ["codex queue drop --all"],
    load: from(queue, "drop"),
  },
  "approvals list": {
    agent: "added",
    summary: "List the permission requests that wait for an answer",
    load: from(approvals, "list"),
  },
  "approvals allow": {
    args: "<id>",
    agent: "added",
    flags: ["answer", "input-json", "input-file"],
    summary: "Allow a waiting request once, or fill in a waiting form",
    load: from(approvals, "allow"),
  },
  "approvals deny": {
    args: "<id>",
    agent: "added",
    summary: "Refuse a waiting request",
    load: from(approvals, "deny"),
  },
  "approvals log": {
    flags: ["session"],
    agent: "added",
    summary: "Show a session's permission decisions, and who made each",
    load: from(approvals, "log"),
  },
  "policy check": {
    args: "[kind] [paths-or-command...]",
    flags: ["kind", "path", "command"],
    agent: "none",
    summary: "Say how a request would be decided, and by which rule",
    examples: [
      "policy check edit src/main.ts .env",
      "--policy policy.json policy check execute 'npm test && git push'",
    ],
    load: from(() => import("../commands/policy.ts"), "check"),
  },
  compare: {
    args: "<agent...> [prompt]",
    flags: ["file", "attach", "json", "parallel"],
    agent: "none",
    summary: "Run one prompt on several agents",
    examples: [
      "compare codex claude 'explain this repository'",
      "compare --parallel --approve-all codex claude -- fix the failing test",
    ],
    load: from(() => import("../commands/compare.ts"), "compare"),
  },
  usage: {
    flags: ["by"],
    agent: "added",
    summary: "Sum tokens and cost by agent, session or day",
    examples: ["usage --by day"],
    load: from(() => import("../commands/usage.ts"), "usage"),
  },
  watch: {
    args: "[words...]",
    flags: ["glob", "debounce", "session", "file", "attach"],
    agent: "added",
    marker: "glob",
    summary: "Prompt now, and again whenever matching files change",
    examples: ["codex watch --glob 'src/**/*.ts' 'fix the type errors'"],
    load: from(() => import("../commands/watch.ts"), "watch"),
  },
  mcp: {
    flags: ["agents"],
    agent: "none",
    summary: "Serve MCP on stdio, so that an agent can drive sessions",
    examples: ["--approve-all mcp --agents codex,gemini"],
    load: from(() => import("../commands/mcp.ts"), "mcp"),
  },
  serve: {
    flags: ["session"],
    agent: "added",
    summary: "Serve ACP on stdio, so that an editor can work in a session",
    examples: ["codex serve -s review"],
    load: from(() => import("../commands/serve.ts"), "serve"),
  },
  ps: {
    flags: ["all", "tree"],
    agent: "added",
    summary: "List open sessions with their state and queue depth",
    load: from(() => import("../commands/ps.ts"), "ps"),
  },
};
