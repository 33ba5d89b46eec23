import { ROLES } from "../model/farm/names.ts";
import { NON_INTERACTIVE_POLICIES } from "../model/permissions.ts";

export interface Flag {
  /** How its value is shown in help. Without one, the flag is a switch. */
  value?: string;
  short?: string;
  /** Other long names for the same flag. */
  aliases?: string[];
  choices?: readonly string[];
  repeatable?: true;
  help: string;
}

/** Accepted by every command, anywhere on the line. */
export const GLOBAL_FLAGS = {
  agent: { value: "<command>", aliases: ["agent-command"], help: "Run this ACP agent command, or connect to this URL" },
  protocol: { value: "<version>", choices: ["1", "2"], help: "The ACP version to speak (default 1)" },
  cwd: { value: "<dir>", help: "The agent's directory, and the session's scope" },
  on: { value: "<host|pool>", help: "Work on this host or pool of the farm" },
  bus: { value: "<url>", help: "Use this outside NATS cluster" },
  "approve-all": { help: "Allow everything that the agent asks for" },
  "approve-reads": { help: "Allow reads and searches, and ask about the rest (default)" },
  "deny-all": { help: "Refuse everything that the agent asks for" },
  "non-interactive-permissions": {
    value: "<policy>",
    choices: NON_INTERACTIVE_POLICIES,
    help: "With no terminal to ask on; wait is for `approvals`",
  },
  "approval-timeout": { value: "<seconds>", help: "Deny a request that has waited this long (default 900)" },
  policy: { value: "<json-or-file>", aliases: ["permission-policy"], help: "Permission policy" },
  "auth-policy": {
    value: "<policy>",
    choices: ["skip", "fail"],
    help: "When the agent offers auth and no secret is set",
  },
  format: {
    value: "<format>",
    choices: ["text", "json", "quiet", "junit"],
    help: "Output format; junit is for `conformance`",
  },
  "json-strict": { help: "With --format json: print nothing on stderr" },
  "suppress-reads": { help: "Leave the contents of files that the agent reads out of the output" },
  timeout: { value: "<seconds>", help: "Cancel and exit 3 after this long, time in the queue included" },
  ttl: { value: "<seconds>", help: "Keep an idle agent up this long; 0 is forever (default 300)" },
  model: { value: "<id>", help: "The model to use" },
  "max-tokens": { value: "<count>", help: "The session's budget of tokens; exit 6 past it. `none` lifts it" },
  "max-cost": { value: "<amount>", help: "The session's budget of money, likewise" },
  delegate: { value: "<a,b>", help: "Let the session's agent give work to these agents; `none` ends that" },
  "allowed-tools": { value: "<a,b>", help: 'Tools that a new session may use; "" is none' },
  "max-turns": { value: "<count>", help: "A new session's limit of model turns" },
  "system-prompt": { value: "<text>", help: "Replace a new session's system prompt" },
  "append-system-prompt": { value: "<text>", help: "Add to a new session's system prompt" },
  "prompt-retries": { value: "<count>", help: "Retry a turn that fails before any output (default 0)" },
  "no-fs": { help: "Do not offer the agent file access" },
  "no-terminal": { help: "Do not offer the agent terminals" },
  "mcp-config": { value: "<file>", help: "Take MCP servers from this file instead of the config" },
  "trust-project": { help: "Trust the project's config file for this command" },
  verbose: { help: "Show the agent's stderr" },
  skill: { value: "<action>", choices: ["list", "show", "install"], help: "The bundled agent skill" },
  version: { short: "V", help: "Print the version" },
  help: { short: "h", help: "Print help, also for a command" },
} as const satisfies Record<string, Flag>;

/** Accepted by the commands that list them. */
export const COMMAND_FLAGS = {
  // In a command that does not list it, it stands for `session`.
  name: { value: "<name>", help: "The new name: of the session, or of this host in the farm" },
  session: { value: "<name>", short: "s", aliases: ["name"], help: "Use the session of this name" },
  file: { value: "<path>", short: "f", aliases: ["prompt-file"], help: "Read the prompt from a file; - is stdin" },
  "no-wait": { help: "Return once the prompt is stored, or the run has begun" },
  attach: { value: "<file>", repeatable: true, help: "Send this image, audio or other file with the prompt" },
  steer: { help: "Add the prompt to the running turn if the agent can take it, else queue it" },
  "add-dir": {
    value: "<dir>",
    aliases: ["additional-directory"],
    repeatable: true,
    help: "Let the agent work in this directory too",
  },
  answer: { value: "<field=value>", repeatable: true, help: "Fill in one field of a form" },
  "config-option": { value: "<key=value>", repeatable: true, help: "Set one of the agent's options first" },
  "resume-session": { value: "<id>", help: "Continue this ACP session" },
  worktree: { help: "Give the agent a git worktree of its own" },
  local: { help: "Only acpbus's own records; the agent is not started" },
  cursor: { value: "<cursor>", help: "Continue after this cursor" },
  "filter-cwd": { value: "<dir>", help: "Only the agent's sessions in this directory" },
  limit: { value: "<count>", help: "Show this many of the latest entries" },
  tail: { value: "<count>", help: "Show only this many of the latest entries" },
  output: { value: "<path>", help: "The file to write" },
  "from-acpx": { help: "Import every session of ~/.acpx/sessions, or of the given folder" },
  "dry-run": { help: "Only show what would be removed" },
  before: { value: "<date>", help: "Only sessions closed before this date" },
  "older-than": { value: "<days>", help: "Only those that ended more than this many days ago" },
  "include-history": { help: "Has no effect: a session's history is always removed with it" },
  json: { help: "The same as --format json" },
  parallel: { help: "Run the agents at once, each in its own git worktree" },
  by: { value: "<grouping>", choices: ["agent", "session", "day"], help: "What each row sums" },
  kind: { value: "<kind>", repeatable: true, help: "The kind of tool, or of event" },
  path: { value: "<path>", repeatable: true, help: "A path that the request touches" },
  command: { value: "<line>", help: "The shell line that it runs" },
  all: { help: "Include all of them" },
  listen: { value: "<host:port>", help: "Where the bus listens" },
  advertise: { value: "<host[:port]>", help: "The address that invites carry, if it is another" },
  role: { value: "<role>", choices: ROLES, help: "What the new member may do" },
  force: { help: "Go on despite the objection" },
  "input-json": { value: "<json>", help: "A flow's input, or the answer to a checkpoint or a form" },
  "input-file": { value: "<path>", help: "The same, from a file" },
  "default-agent": { value: "<name>", help: "The agent of the steps that name none" },
  host: { value: "<host|pool>", repeatable: true, help: "Only the events of this host or pool" },
  durable: { value: "<name>", help: "Resume where this name stopped, and share the events among its copies" },
  forget: { help: "Remove the durable subscription" },
  exec: { value: "<command>", help: "Run this shell command for each event, with the event on stdin" },
  profile: { value: "<id-or-file>", repeatable: true, help: "The profile to run, or `all` (default acp-core-v1)" },
  case: { value: "<id>", repeatable: true, help: "Run only this case" },
  "cases-dir": { value: "<dir>", help: "Read the cases from this folder" },
  scripted: { help: "The agent understands the scripted prompts, so run the cases that need them" },
  "permission-mode": { value: "<mode>", choices: ["approve-all", "deny-all"], help: "For cases that name none" },
  report: { value: "<file>", help: "Also write the JSON report to this file" },
  junit: { value: "<file>", help: "Also write a JUnit report to this file" },
  transcripts: { value: "<dir>", help: "Where each failure's transcript is kept" },
  list: { help: "List the profiles and their cases, and run nothing" },
  registry: { value: "<url-or-file>", help: "Read this copy of the ACP registry" },
  as: { value: "<name>", help: "Save it under this name" },
  tree: { help: "Show each delegated session under its parent" },
  agents: { value: "<a,b>", help: "Offer only these agents" },
  "context-from": { value: "<session>", help: "Put another session's last answer before the prompt" },
  context: {
    value: "<what>",
    choices: ["answer", "transcript"],
    help: "What --context-from hands over (default answer)",
  },
  to: { value: "<agent>", help: "The agent that continues the conversation" },
  "to-host": { value: "<host|pool>", aliases: ["to-home"], help: "Where it is continued" },
  "to-cwd": { value: "<dir>", help: "The directory that it is continued in" },
  glob: { value: "<pattern>", repeatable: true, help: "Run again when a file that matches changes" },
  debounce: { value: "<ms>", help: "Wait until files have been still for this long" },
  port: { value: "<port>", help: "Listen on this port of 127.0.0.1 (default: a free one)" },
  "no-open": { help: "Only print the address" },
  "read-only": { help: "Let nothing be changed from the page" },
  "on-demand": { help: "Log only to the file, and exit when idle" },
} as const satisfies Record<string, Flag>;

export const FLAGS = { ...GLOBAL_FLAGS, ...COMMAND_FLAGS };
export type FlagName = keyof typeof FLAGS;

type ValueOf<F> = F extends { repeatable: true }
  ? string[]
  : F extends { choices: readonly (infer Choice)[] }
    ? Choice
    : F extends { value: string }
      ? string
      : true;

export type Flags = { [Name in FlagName]?: ValueOf<(typeof FLAGS)[Name]> };
