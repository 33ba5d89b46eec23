import type { PermissionOption, RequestPermissionRequest, RequestPermissionResponse } from "@agentclientprotocol/sdk";
import type { Answer } from "./commands.ts";
import { isObject } from "./wire.ts";

/** From the tightest to the loosest. */
export const PERMISSION_MODES = ["deny-all", "approve-reads", "approve-all"] as const;
export type PermissionMode = (typeof PERMISSION_MODES)[number];

export interface PermissionPolicy {
  autoDeny?: string[];
  autoApprove?: string[];
  escalate?: string[];
  defaultAction?: "approve" | "deny" | "escalate";
}

export interface Permissions {
  mode: PermissionMode;
  /** What a question comes to when nobody can be asked. */
  nonInteractive: "deny" | "fail";
  policy?: PermissionPolicy;
  /** Which requests the caller will answer: those that need a person, or every tool call before the policy sees it. */
  asks?: "undecided" | "all";
  /** The caller's process. Once that has gone, nobody can be asked. */
  asker?: { pid: number; start: string };
}

/** Something that an agent wants to do: a tool call, a file access or a terminal command. */
export interface Action {
  kind: string;
  title: string;
  input?: unknown;
}

export interface PermissionQuestion extends Action {
  id: string;
  /** Present when the agent asked, as opposed to calling a file or terminal method. */
  request?: RequestPermissionRequest;
}

export interface Decision {
  verdict: "allow" | "deny" | "ask";
  /** Set when the policy, not the mode, sent it to a person. */
  escalated?: { rule?: string };
}

export function decide(action: Action, { mode, policy = {} }: Permissions): Decision {
  const names = namesOf(action);
  const match = (rules: string[] = []) => rules.find((rule) => rule === "*" || names.has(rule.trim().toLowerCase()));
  if (match(policy.autoDeny)) return { verdict: "deny" };
  if (match(policy.autoApprove)) return { verdict: "allow" };
  const rule = match(policy.escalate);
  if (rule || policy.defaultAction === "escalate") return { verdict: "ask", escalated: { rule } };
  if (policy.defaultAction) return { verdict: policy.defaultAction === "approve" ? "allow" : "deny" };
  if (mode === "approve-reads")
    return { verdict: action.kind === "read" || action.kind === "search" ? "allow" : "ask" };
  return { verdict: mode === "approve-all" ? "allow" : "deny" };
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
