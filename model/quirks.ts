/** How an agent departs from the plain reading of ACP. Code asks about a quirk, never about a vendor. */
export interface Quirks {
  /** Its modes that ask before acting. A restricted turn is put in the first, unless it is in another of them. */
  askingModes?: string[];
  /** Variables, each holding JSON, that make it ask. */
  askingVariables?: Record<string, Record<string, string>>;
  /** A subagent stays in the mode that it began in, until the agent is restarted. */
  subagentsKeepMode?: true;
  /** In v1 a turn waits for its background subagents only if the client does not advertise `subagents`. */
  waitsForHiddenSubagents?: true;
  /** Nothing makes it ask. */
  neverAsks?: true;
  /** A command's permission request has the command line only as its title. */
  commandInTitle?: true;
  /** Finds a command's directory in the text of its permission request. */
  directoryNote?: RegExp;
  /** Figures that it never reports. */
  unreported?: ("tokens" | "cost")[];
  /** Takes model ids that it does not advertise. */
  acceptsAnyModel?: true;
  /** Advertises models as `name[variant]`. */
  modelVariants?: true;
  /** Loads the user's own settings unless it is told which sources to read. */
  settingSources?: string[];
  /** Starts a turn without the MCP servers that are not up yet, unless the session is opened with this `_meta`. */
  awaitMcpMeta?: Record<string, unknown>;
  /** Option ids that refuse a tool call without ending the turn. */
  preferredRejections?: string[];
  /** Permission requests whose tool id starts with this are questions for a person, and are cancelled. */
  questionPrefix?: string;
  /** Reads a file before creating it, and gives up on a not-found error. */
  missingFileReadsEmpty?: true;
  /** Auth methods that need no `ACPBUS_AUTH_*` variable: each with the variable that it needs instead, if any. */
  implicitAuth?: { methodId: string; variable?: string }[];
  /** Takes its turn limit and tool list as flags, with these tool names in upper case. */
  limitFlags?: { upperCaseTools: string[] };
  /** Requests of its own that it expects an empty answer to. */
  acknowledgedRequests?: string[];
  /** Leaves a running command alive after a cancel; only ending the agent ends it. */
  cancelLeavesCommands?: true;
  /** Its sandbox leaves empty folders in the project if it exits during a command. This long is spent on ending those first. */
  cleanUpMs?: number;
  /** Its prompt response counts only the last model call of the turn. */
  usage?: "last-call";
  /** It ends a turn normally after a model error. This matches the `_meta` of its last status update when it does. */
  errorStatus?: RegExp;
  /** It reports a model error only by ending the turn with no output at all. */
  silenceIsError?: true;
  /** A flag that its releases before `since` spell differently. */
  renamedFlag?: { flag: string; was: string; since: string };
  /** Recognises, in the stderr of a failed start, a release that has no ACP mode. */
  lacksAcp?: { stderr: RegExp; detailCode: string };
  /** The variable, after `ACPBUS_` or `ACPX_`, that overrides its start-up time limit. */
  startupTimeoutVariable?: string;
  /** Its running total of cost starts again from zero after a reload. */
  costRestarts?: true;
  login?: string;
}
