import type { Context } from "./context.ts";
import type { COMMAND_FLAGS } from "./flags.ts";

/** Gives the exit code; nothing means 0. */
export type Handler = (context: Context) => Promise<number | void>;

export interface CommandSpec {
  /** `<required>`, `[optional]`, and `...` for any number. */
  args?: string;
  flags?: (keyof typeof COMMAND_FLAGS)[];
  summary: string;
  examples?: string[];
  /** `none`: it is not about one agent. `added`: acpx has no such verb, so after an agent it may be prompt text. */
  agent?: "none" | "added";
  hidden?: true;
  /** It works even when a config file is broken. */
  withoutConfig?: true;
  /** Loaded on demand, so that each command pays only for what it uses. */
  load(): Promise<Handler>;
}

const from =
  <Name extends string>(module: () => Promise<NoInfer<Record<Name, Handler>>>, name: Name) =>
  async () =>
    (await module())[name];

const turns = () => import("./commands/prompt.ts");
const sessions = () => import("./commands/sessions.ts");
const supervisor = () => import("./commands/supervisor.ts");
const settings = () => import("./commands/set.ts");
const history = () => import("./commands/sessions-history.ts");
const archives = () => import("./commands/sessions-archive.ts");
const queue = () => import("./commands/queue.ts");
const approvals = () => import("./commands/approvals.ts");
const flowRun = () => import("./commands/flow-run.ts");
const flowRuns = () => import("./commands/flow-runs.ts");
const flowFiles = () => import("./commands/flow-check.ts");
const registry = () => import("./commands/agents-registry.ts");
const auth = () => import("./commands/auth.ts");
const edits = () => import("./commands/sessions-edit.ts");
const hub = () => import("./commands/farm-hub.ts");
const member = () => import("./commands/farm-member.ts");
const config = () => import("./commands/config.ts");

export const COMMANDS: Record<string, CommandSpec> = {
  prompt: {
    args: "[words...]",
    flags: ["session", "file", "attach", "steer", "no-wait"],
    summary: "Prompt the session of this directory (the default command)",
    examples: ["codex 'fix the tests'", "claude -s review --no-wait 'review the last commit'", "codex -f task.md"],
    load: from(turns, "prompt"),
  },
  exec: {
    args: "[words...]",
    flags: ["file", "attach", "add-dir", "config-option"],
    summary: "Run one prompt in a session that is not saved",
    examples: ["demo exec 'echo hello'", "--format quiet --approve-all codex exec 'add a README'"],
    load: from(() => import("./commands/exec.ts"), "exec"),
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
    load: from(() => import("./commands/status.ts"), "status"),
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
    load: from(() => import("./commands/slash-commands.ts"), "commands"),
  },
  "auth status": {
    agent: "added",
    summary: "Show whether the agent is logged in, and how it can be",
    load: from(auth, "status"),
  },
  "auth login": {
    args: "[method]",
    agent: "added",
    summary: "Log the agent in",
    examples: ["codex auth login api-key"],
    load: from(auth, "login"),
  },
  "auth logout": { agent: "added", summary: "Log the agent out", load: from(auth, "logout") },
  "sessions list": {
    flags: ["local", "cursor", "filter-cwd", "all"],
    summary: "List the agent's sessions",
    load: from(() => import("./commands/sessions-list.ts"), "list"),
  },
  "sessions new": {
    flags: ["session", "resume-session", "worktree", "add-dir"],
    summary: "Start a session, closing the one that it replaces",
    examples: ["codex sessions new", "claude --model opus sessions new --name review"],
    load: from(sessions, "create"),
  },
  "sessions ensure": {
    flags: ["session", "resume-session", "add-dir"],
    summary: "Start a session unless there is one",
    load: from(sessions, "ensure"),
  },
  "sessions close": {
    args: "[name]",
    flags: ["session"],
    summary: "Close a session, cancelling its queue",
    load: from(sessions, "close"),
  },
  "sessions fork": {
    args: "[session] [new-name]",
    flags: ["session", "name"],
    summary: "Start a named session from a copy of this one's conversation",
    examples: ["codex sessions fork plan-b", "codex sessions fork -s review --name second-opinion"],
    load: from(edits, "fork"),
  },
  "sessions rename": {
    args: "[session] [new-name]",
    flags: ["session", "name"],
    summary: "Give a session another name, and the agent's conversation that title",
    load: from(edits, "rename"),
  },
  "sessions delete": {
    args: "[name-or-id]",
    flags: ["session", "local"],
    summary: "Delete a session, here and in the agent",
    load: from(edits, "remove"),
  },
  "sessions show": {
    args: "[name]",
    flags: ["session"],
    summary: "Show a session's record",
    load: from(history, "show"),
  },
  "sessions history": {
    args: "[name]",
    flags: ["session", "limit"],
    summary: "Show the last 20 entries of the conversation",
    load: from(history, "history"),
  },
  "sessions read": {
    args: "[name]",
    flags: ["session", "tail"],
    summary: "Show the whole conversation",
    load: from(history, "read"),
  },
  "sessions watch": {
    args: "[name]",
    flags: ["session", "cursor"],
    summary: "Replay a session's events, then follow them",
    examples: ["--format json codex sessions watch -s review"],
    load: from(() => import("./commands/sessions-watch.ts"), "watch"),
  },
  "sessions export": {
    args: "[name]",
    flags: ["session", "output"],
    summary: "Write a session to an archive that acpx also reads",
    examples: ["codex sessions export review --output review.json"],
    load: from(archives, "exportSession"),
  },
  "sessions import": {
    args: "[path]",
    flags: ["session", "from-acpx"],
    summary: "Read an archive, or bring over all of acpx's sessions",
    examples: ["codex sessions import review.json", "sessions import --from-acpx"],
    load: from(archives, "importSessions"),
  },
  "sessions prune": {
    flags: ["dry-run", "before", "older-than", "include-history"],
    summary: "Delete the agent's closed sessions",
    examples: ["codex sessions prune --older-than 30 --dry-run"],
    load: from(() => import("./commands/sessions-prune.ts"), "prune"),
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
    load: from(() => import("./commands/policy.ts"), "check"),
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
    load: from(() => import("./commands/compare.ts"), "compare"),
  },
  "flow list": { agent: "none", summary: "List this host's flow runs", load: from(flowRuns, "list") },
  "flow run": {
    args: "<file>",
    flags: ["input-json", "input-file", "default-agent", "no-wait"],
    agent: "none",
    summary: "Run a flow",
    examples: [`flow run triage.flow.ts --input-json '{"ticket":"It crashes"}'`],
    load: from(flowRun, "run"),
  },
  "flow resume": {
    args: "<runId>",
    flags: ["input-json", "input-file", "default-agent", "no-wait", "force"],
    agent: "none",
    summary: "Go on with a run that waits, failed or was cut off, or attach to one that is going",
    load: from(flowRun, "resume"),
  },
  "flow show": {
    args: "<runId>",
    agent: "none",
    summary: "Show a run's steps, usage and outputs",
    load: from(flowRuns, "show"),
  },
  "flow watch": {
    args: "<runId>",
    agent: "none",
    summary: "Replay a run's steps, follow it to its end, and exit with its code",
    load: from(flowRuns, "watch"),
  },
  "flow cancel": { args: "<runId>", agent: "none", summary: "Cancel a run", load: from(flowRuns, "cancel") },
  "flow prune": {
    flags: ["dry-run", "older-than"],
    agent: "none",
    summary: "Delete completed and cancelled runs",
    load: from(flowRuns, "prune"),
  },
  "flow check": {
    args: "<file>",
    agent: "none",
    summary: "Find unknown and unreachable steps and missing cases",
    load: from(flowFiles, "check"),
  },
  "flow graph": {
    args: "<file>",
    agent: "none",
    summary: "Print a flow as a Mermaid chart",
    load: from(flowFiles, "graph"),
  },
  usage: {
    flags: ["by"],
    agent: "added",
    summary: "Sum tokens and cost by agent, session or day",
    examples: ["usage --by day"],
    load: from(() => import("./commands/usage.ts"), "usage"),
  },
  ps: {
    flags: ["all"],
    agent: "added",
    summary: "List open sessions with their state and queue depth",
    load: from(() => import("./commands/ps.ts"), "ps"),
  },
  events: {
    flags: ["session", "host", "kind", "cursor", "durable", "forget", "exec"],
    agent: "added",
    summary: "Follow what happens in every session, as NDJSON",
    examples: ["events --kind turn_result", "events --durable notify --kind permission_asked --exec ./notify.sh"],
    load: from(() => import("./commands/events.ts"), "events"),
  },
  hosts: {
    agent: "none",
    summary: "List the farm's members with their offers and load",
    load: from(() => import("./commands/hosts.ts"), "hosts"),
  },
  "farm status": {
    agent: "none",
    hidden: true,
    summary: "The same as `hosts`",
    load: from(() => import("./commands/hosts.ts"), "hosts"),
  },
  "farm init": {
    flags: ["listen", "advertise", "name"],
    agent: "none",
    summary: "Open this host's bus to other hosts, over TLS",
    examples: ["farm init --listen 0.0.0.0:4222"],
    load: from(hub, "init"),
  },
  "farm invite": {
    flags: ["role"],
    agent: "none",
    summary: "On the hub: print an invite for one new member",
    examples: ["farm invite --role worker"],
    load: from(hub, "invite"),
  },
  "farm join": {
    args: "<invite>",
    flags: ["name"],
    agent: "none",
    summary: "Join a farm; - reads the invite from stdin",
    examples: ["farm join - --name build-1 < invite.txt"],
    load: from(member, "join"),
  },
  "farm revoke": {
    args: "<name>",
    agent: "none",
    summary: "On the hub: cut off a member, or withdraw an invite by its id",
    load: from(hub, "revoke"),
  },
  "farm leave": {
    flags: ["force"],
    agent: "none",
    summary: "Leave the farm, or on the hub close it",
    load: from(member, "leave"),
  },
  conformance: {
    args: "[agent]",
    flags: ["profile", "case", "cases-dir", "scripted", "permission-mode", "report", "junit", "transcripts", "list"],
    agent: "added",
    summary: "Test whether an agent speaks ACP",
    examples: ["conformance demo --profile all", "conformance --agent './my-agent --acp' --junit report.xml"],
    load: from(() => import("./commands/conformance.ts"), "conformance"),
  },
  "agents list": {
    agent: "none",
    summary: "Show which agents are installed, and how to get the rest",
    load: from(() => import("./commands/agents.ts"), "agents"),
  },
  "agents search": {
    args: "[words...]",
    flags: ["registry"],
    agent: "none",
    summary: "Search the ACP registry",
    load: from(registry, "search"),
  },
  "agents add": {
    args: "<id>",
    flags: ["registry", "as", "force"],
    agent: "none",
    summary: "Add an agent of the ACP registry to your config",
    load: from(registry, "add"),
  },
  doctor: {
    agent: "none",
    withoutConfig: true,
    summary: "Check the set-up, and say how to fix it",
    load: from(() => import("./commands/doctor.ts"), "doctor"),
  },
  completion: {
    args: "<bash|zsh|fish>",
    agent: "none",
    withoutConfig: true,
    summary: "Print a shell completion script",
    examples: ["completion bash >> ~/.bashrc"],
    load: from(() => import("./commands/completion.ts"), "completion"),
  },
  __complete: {
    args: "[words...]",
    agent: "none",
    hidden: true,
    withoutConfig: true,
    summary: "List completions",
    load: from(() => import("./commands/completion.ts"), "complete"),
  },
  "config show": { agent: "none", summary: "Print the config in effect", load: from(config, "show") },
  "config init": { agent: "none", summary: "Write a config file with the defaults", load: from(config, "init") },
  "config trust": {
    agent: "none",
    summary: "Trust this project's config file as it is now",
    load: from(config, "trust"),
  },
  "supervisor status": {
    withoutConfig: true,
    agent: "none",
    summary: "Show whether the supervisor runs, and its actors",
    load: from(supervisor, "status"),
  },
  "supervisor start": {
    withoutConfig: true,
    agent: "none",
    summary: "Start the supervisor in the background",
    load: from(supervisor, "start"),
  },
  "supervisor run": {
    withoutConfig: true,
    flags: ["on-demand"],
    agent: "none",
    summary: "Run the supervisor in the foreground",
    load: from(() => import("./commands/supervisor-run.ts"), "run"),
  },
  "supervisor stop": {
    withoutConfig: true,
    agent: "none",
    summary: "Stop the supervisor, its agents and the bus",
    load: from(supervisor, "stop"),
  },
  "supervisor drain": {
    withoutConfig: true,
    agent: "none",
    summary: "Finish the running turns, hand pooled sessions over, and stop",
    load: from(supervisor, "drain"),
  },
  "supervisor metrics": {
    withoutConfig: true,
    agent: "none",
    summary: "Print the supervisor's Prometheus metrics",
    load: from(supervisor, "metrics"),
  },
  "supervisor logs": {
    withoutConfig: true,
    flags: ["tail"],
    agent: "none",
    summary: "Print the supervisor's log",
    load: from(supervisor, "logs"),
  },
  "supervisor reap": {
    withoutConfig: true,
    args: "<marker> [groups...]",
    agent: "none",
    hidden: true,
    summary: "End the processes that a dead supervisor left",
    load: from(() => import("./commands/supervisor-run.ts"), "reap"),
  },
  "remote-agent": {
    withoutConfig: true,
    agent: "none",
    hidden: true,
    summary: "Carry ACP between stdio and a remote agent",
    load: from(() => import("./commands/remote-agent.ts"), "remoteAgent"),
  },
  "demo-agent": {
    withoutConfig: true,
    agent: "none",
    summary: "Serve the scripted demo agent on stdio, for any ACP client",
    load: async () => (await import("../conformance/demo/agent.ts")).runDemoAgent,
  },
};

/** The commands that a word stands for: itself, or a group whose first is its default. */
export const commandsUnder = (word: string): string[] =>
  Object.keys(COMMANDS).filter((name) => name.split(" ")[0] === word);
