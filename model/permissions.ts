import type {
  PermissionOption,
  RequestPermissionRequest,
  RequestPermissionResponse,
  ToolCallContent,
} from "@agentclientprotocol/sdk";
import type { Answer, Tether } from "./commands.ts";
import type { Elicitation } from "./elicitation.ts";
import { isObject } from "./wire.ts";

/** From the tightest to the loosest. */
export const PERMISSION_MODES = ["deny-all", "approve-reads", "approve-all"] as const;
export type PermissionMode = (typeof PERMISSION_MODES)[number];

/** ACP's tool kinds, and `*` for all of them. */
export const RULE_KINDS = [
  "read",
  "search",
  "edit",
  "delete",
  "move",
  "execute",
  "fetch",
  "think",
  "switch_mode",
  "other",
  "*",
] as const;
type Kinds = (typeof RULE_KINDS)[number] | (typeof RULE_KINDS)[number][];

export type Verdict = "allow" | "deny" | "ask";

/** Has one of `allow`, `ask` and `deny`, and at most one of `path` and `command`. */
export interface PermissionRule extends Partial<Record<Verdict, Kinds>> {
  /** Globs, relative to the session's directory. */
  path?: string | string[];
  /** Patterns for one command, where `*` is any text. */
  command?: string | string[];
}

export interface PermissionPolicy {
  rules?: PermissionRule[];
  autoDeny?: string[];
  autoApprove?: string[];
  escalate?: string[];
  defaultAction?: "approve" | "deny" | "escalate";
}

export const NON_INTERACTIVE_POLICIES = ["deny", "fail", "wait"] as const;

export interface Permissions {
  mode: PermissionMode;
  /** What a question comes to when the caller cannot be asked. `wait` leaves it on the bus for anybody to answer. */
  nonInteractive: (typeof NON_INTERACTIVE_POLICIES)[number];
  /** How long such a question waits before it is denied. */
  waitMs?: number;
  policy?: PermissionPolicy;
  /** Which requests the caller will answer: those that need a person, or every tool call that no rule denies. */
  asks?: "undecided" | "all";
  /** The caller will answer the agent's forms and links. */
  elicits?: boolean;
  /** Once the caller has gone, it cannot be asked. */
  asker?: Tether;
  /** For remote work, the host's own limits. Whatever they do not allow is denied, and nobody is asked. */
  ceiling?: Pick<Permissions, "mode" | "policy">;
  /** For delegated work, the limits of the turns above. What they would ask about is put to the parent. */
  inherited?: InheritedLimits[];
}

export interface InheritedLimits extends Pick<Permissions, "mode" | "policy"> {
  /** That turn's, its own first. On another host they mean nothing, and the child's stand in. */
  directories?: string[];
}

/** The part of `Permissions` that gives a verdict. */
export type Limits = Pick<Permissions, "mode" | "policy" | "ceiling" | "inherited">;

/** Something that an agent wants to do: a tool call, a file access or a terminal command. */
export interface Action {
  kind: string;
  title: string;
  input?: unknown;
  paths?: string[];
  /** A shell line. */
  command?: string;
  /** What relative paths start from, if not the session's directory. */
  cwd?: string;
}

export interface PermissionQuestion extends Action {
  /** Shaped like a request id, so it also names its session. */
  id: string;
  /** Present when the agent asked, as opposed to calling a file or terminal method. */
  request?: RequestPermissionRequest;
  /** Present when it is no permission that the agent wants, but an answer. */
  elicitation?: Elicitation;
  /** Only the parent turn may answer it. */
  forParent?: true;
  /** Holds the diff, if there is one. */
  preview?: ToolCallContent[] | null;
}

/** Who or what made a decision. */
export interface Decider {
  source: "guard" | "host" | "parent" | "rule" | "policy" | "mode" | "person" | "timeout" | "cancel" | "agent";
  rule?: PermissionRule;
  /** The policy key, the mode or the person; for a rule, a remark. */
  detail?: string;
  /** The path or command that it turned on. */
  subject?: string;
  /** It called for a person, and none could be asked. */
  unasked?: true;
}

export interface Decision {
  verdict: Verdict;
  by: Decider;
}

export function describeDecider({ source, rule, detail, unasked }: Decider): string {
  const names = {
    guard: `the guard on ${detail}`,
    host: `the host's ${detail}`,
    parent: `the parent turn's ${detail}`,
    rule: `rule ${JSON.stringify(rule)}${detail ? `, ${detail}` : ""}`,
    policy: `policy ${detail}`,
    mode: `mode ${detail}`,
    person: `${detail}`,
    timeout: "the time limit",
    cancel: "the end of the turn",
    agent: "the agent",
  };
  return `${names[source]}${unasked ? ", with nobody to ask" : ""}`;
}

/** acpx's keys. They name the whole action; `part` is the piece of it in question, such as one command of a line. */
export function decideByKeys(
  action: Action,
  part: Pick<Action, "kind" | "command">,
  policy: PermissionPolicy = {},
): Decision | undefined {
  const all = namesOf(action).add(part.kind);
  // Where the title is the shell line, its first word names only the first command, and must not approve the rest.
  const isLine =
    action.command !== undefined &&
    (firstWord(action.title) === firstWord(action.command) || action.command.includes(action.title));
  const approving = isLine
    ? namesOf({ ...action, title: part.command ?? "" })
        .add(part.kind)
        .add(action.title.trim().toLowerCase())
    : all;
  const lists = [
    ["autoDeny", "deny"],
    ["autoApprove", "allow"],
    ["escalate", "ask"],
  ] as const;
  for (const [key, verdict] of lists) {
    const names = verdict === "allow" ? approving : all;
    const entry = policy[key]?.find((name) => name === "*" || names.has(name.trim().toLowerCase()));
    if (entry) return { verdict, by: { source: "policy", detail: `${key}: ${entry}` } };
  }
  const { defaultAction } = policy;
  const verdict = defaultAction && ({ approve: "allow", deny: "deny", escalate: "ask" } as const)[defaultAction];
  return verdict && { verdict, by: { source: "policy", detail: `defaultAction: ${defaultAction}` } };
}

/** `outside`: it is about something that is not known to be in the session's directory. */
export function decideByMode(kind: string, mode: PermissionMode, outside: boolean): Decision {
  const isHarmless = (kind === "read" || kind === "search") && !outside;
  const verdict = mode === "deny-all" ? "deny" : mode === "approve-all" || isHarmless ? "allow" : "ask";
  return { verdict, by: { source: "mode", detail: mode } };
}

/** Later policies add to earlier ones, so none can take away another's deny rule. */
export function combinePolicies(...all: (PermissionPolicy | undefined)[]): PermissionPolicy | undefined {
  const policies = all.filter((policy) => policy !== undefined);
  if (policies.length < 2) return policies[0];
  const names = (key: "autoDeny" | "autoApprove" | "escalate") => policies.flatMap((policy) => policy[key] ?? []);
  return {
    rules: policies.flatMap(({ rules = [] }) => rules),
    autoDeny: names("autoDeny"),
    autoApprove: names("autoApprove"),
    escalate: names("escalate"),
    defaultAction: policies.findLast(({ defaultAction }) => defaultAction)?.defaultAction,
  };
}

const firstWord = (title: string) => title.trim().split(/[\s:]/, 1)[0]!.toLowerCase();

export function toolNameOf({ title, input }: Action): string {
  const named = isObject(input) ? [input.name, input.tool, input.toolName] : [];
  return named.find((name) => typeof name === "string") ?? firstWord(title);
}

function namesOf(action: Action): Set<string> {
  const names = [action.kind, action.title, firstWord(action.title), toolNameOf(action)];
  return new Set(names.map((name) => name.trim().toLowerCase()));
}

const WORDS_BY_KIND = {
  read: ["read", "cat"],
  search: ["search", "find", "grep"],
  edit: ["write", "edit", "patch"],
  delete: ["delete", "remove"],
  move: ["move", "rename"],
  execute: ["run", "execute", "bash"],
  fetch: ["fetch", "http", "url"],
  think: ["think"],
};

export function kindFromTitle(title: string): string {
  const word = firstWord(title);
  return Object.entries(WORDS_BY_KIND).find(([, words]) => words.includes(word))?.[0] ?? "other";
}

export const allows = (answer: Answer): boolean => answer.startsWith("allow");

/** Picks the option that means `answer`. With none, it cancels: it never picks one that means the opposite. */
export function responseFor(
  answer: Answer,
  options: PermissionOption[],
  preferredRejections: string[] = [],
): RequestPermissionResponse {
  const family = answer.split("_")[0]!;
  const candidates = options.filter(({ kind }) => kind.startsWith(family));
  const option =
    (answer === "reject_once"
      ? candidates.find(({ optionId }) => preferredRejections.includes(optionId))
      : undefined) ??
    candidates.find(({ kind }) => kind === answer) ??
    candidates[0];
  return { outcome: option ? { outcome: "selected", optionId: option.optionId } : { outcome: "cancelled" } };
}
