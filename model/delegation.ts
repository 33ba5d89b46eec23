import type { RequestPermissionRequest, ToolCallUpdate } from "@agentclientprotocol/sdk";
import type { Budget } from "./budget.ts";
import type { Job, RunOptions } from "./commands.ts";
import { type AcpbusError, type Failure, runtimeError, usageError } from "./errors.ts";
import type { OutsideBus } from "./farm/outside-bus.ts";
import type { InheritedLimits } from "./permissions.ts";
import { offers } from "./protocol/capabilities.ts";
import { isRestricted } from "./rules/binding.ts";
import { agentDirectory, type SessionSpec } from "./session.ts";
import { isObject } from "./wire.ts";

/** In every agent's environment: where an `acpbus` that the agent runs finds the turn that it is a child of. */
export const PARENT_VARIABLE = "ACPBUS_PARENT";

/** The name that `--delegate` gives its MCP server. */
export const DELEGATE_SERVER = "acpbus";

export const DELEGATE_TOOLS = [
  "prompt",
  "wait",
  "cancel",
  "status",
  "history",
  "list_agents",
  "list_sessions",
  "compare",
  "run_flow",
] as const;

/** How many turns may stand above a child. */
export const MAX_DEPTH = 4;

/** The turn that some work was delegated by. */
export interface Parent {
  requestId: string;
  agent: string;
  depth: number;
  /** What was left of its budgets. */
  budget?: Budget;
  /** It has somebody to put a child's questions to. */
  canAsk: boolean;
  /** The turns above that are held up until this work ends. Absent until the parent has adopted it. */
  waiting?: string[];
  /** It goes no further than the caller. */
  link?: string;
}

export interface Inheritance extends Pick<RunOptions, "fs" | "terminal"> {
  parent: Parent;
  limits: InheritedLimits[];
}

export interface Child {
  requestId: string;
  /** Its sender waits for it. */
  waits: boolean;
  isPrompt?: boolean;
  /** Of its session. */
  key?: string;
  /** The state folder and bus that its sender used. */
  home?: string;
  bus?: OutsideBus;
}

/** What a child can ask of its parent's host, and the answers. */
export interface ParentCalls {
  inherit(): Inheritance;
  /** For the MCP server, which an agent starts with few of its own variables. */
  environment(): Record<string, string>;
  /** Before the child is stored, or before a stored one is waited for. Gives `Parent.waiting`. */
  adopt(request: { child: Child; parent?: string }): string[];
}

export function inheritanceOf(job: Job, spec: SessionSpec, budget: Budget | undefined): Inheritance {
  const { permissions, parent } = job.options;
  const { mode, policy, ceiling, inherited = [], asks, nonInteractive } = permissions;
  const depth = (parent?.depth ?? 0) + 1;
  if (depth > MAX_DEPTH)
    throw runtimeError(
      "DELEGATION_TOO_DEEP",
      `Delegation is limited to ${MAX_DEPTH} levels.`,
      "Do this part of the work yourself.",
    );
  // A caller that decides each tool call must see the child's too.
  const own = [
    { mode, policy },
    ...(ceiling ? [ceiling] : []),
    ...(asks === "all" ? [{ mode: "approve-reads" } as const] : []),
  ];
  const directories = [agentDirectory(spec), ...(spec.options?.directories ?? [])];
  return {
    parent: {
      requestId: job.requestId,
      agent: spec.agent,
      depth,
      budget,
      canAsk: asks !== undefined || nonInteractive === "wait" || parent?.canAsk === true,
    },
    limits: [...inherited, ...own.filter(isRestricted).map((limits) => ({ ...limits, directories }))],
    fs: offers(job, "fs"),
    terminal: offers(job, "terminal"),
  };
}

export function asChild(options: RunOptions, { parent, limits, fs, terminal }: Inheritance): RunOptions {
  return {
    ...options,
    parent,
    fs: options.fs && fs,
    terminal: options.terminal && terminal,
    permissions: { ...options.permissions, inherited: limits.length > 0 ? limits : undefined },
  };
}

/**
 * Whether a permission request is for a tool of our own server. It reads only what an adapter sets: a model chooses
 * titles, and the whole input of a call that is not marked.
 */
export function callsDelegateServer(
  { toolCall, _meta: requestMeta }: Pick<RequestPermissionRequest, "toolCall" | "_meta">,
  announced?: ToolCallUpdate,
): boolean {
  const { name, rawInput, _meta } = { ...announced, ...toolCall };
  // Claude names the tool after its server.
  if (DELEGATE_TOOLS.some((tool) => name === `mcp__${DELEGATE_SERVER}__${tool}`)) return true;
  if (requestMeta?.is_mcp_tool_approval !== true || !isObject(rawInput)) return false;
  // Codex refers to the call that it has announced. Of several at once it cannot tell which, and names only the server.
  return (_meta?.is_mcp_tool_call ? rawInput.server : rawInput.serverName) === DELEGATE_SERVER;
}

export const cycleError = (): AcpbusError =>
  runtimeError(
    "DELEGATION_CYCLE",
    "This would wait for ever: the session's running turn is itself waiting for this one, which is a cycle.",
    "Use another session, or send the prompt without waiting for it.",
  );

/** An agent does not ask about the tools that its session was told to allow. */
export function refusalOfChild({ options: { permissions } }: Job, { options }: SessionSpec): Failure | undefined {
  if (!permissions.inherited || !options?.allowedTools?.length) return undefined;
  const message =
    "The parent turn is restricted, and this session has --allowed-tools, which its agent does not ask about.";
  return {
    code: "PERMISSION_DENIED",
    detailCode: "DELEGATION_RESTRICTED",
    origin: "runtime",
    message,
    hint: "Use another session.",
  };
}

/** `none` takes delegation away. */
export function checkedDelegates(names: readonly string[]): string[] {
  const bad = names.find((name) => typeof name !== "string" || !/^\w[\w.-]*$/.test(name));
  if (bad === undefined) return names.filter((name) => name !== "none");
  throw usageError(
    `"${bad}" is not the name of an agent to delegate to.`,
    "Give names such as codex,gemini. `acpbus agents` lists them.",
  );
}
