// What a flow's author writes, in both spellings.
import type { ContentBlock } from "@agentclientprotocol/sdk";
import type { PermissionMode } from "../permissions.ts";
import type { FlowNodeResult, FlowRunState } from "./state.ts";

type Awaitable<T> = T | Promise<T>;

export interface FlowNodeContext<Input = unknown> {
  input: Input;
  /** Each step's latest good output. In a branch, its own steps' come on top. */
  outputs: Record<string, unknown>;
  results: Record<string, FlowNodeResult>;
  state: FlowRunState;
  services: Record<string, unknown>;
  signal: AbortSignal;
  /** Inside a `map`. */
  item?: unknown;
  index?: number;
}

/** In the short spelling, the input's fields are beside the usual context. */
export type Context<Input> = (unknown extends Input ? unknown : Input) & FlowNodeContext<Input>;
type Callback<Input, T> = (context: Context<Input>) => Awaitable<T>;

export interface ShellActionExecution {
  command: string;
  args?: string[];
  cwd?: string;
  env?: Record<string, string | undefined>;
  stdin?: string;
  shell?: boolean | string;
  allowNonZeroExit?: boolean;
  timeoutMs?: number;
  maxBufferBytes?: number;
}

export interface ShellActionResult {
  command: string;
  args: string[];
  cwd: string;
  stdout: string;
  stderr: string;
  combinedOutput: string;
  exitCode: number | null;
  signal: string | null;
  durationMs: number;
}

export type RunShell = (spec: ShellActionExecution) => Promise<ShellActionResult & { timedOut: boolean }>;

export interface RetryPolicy {
  /** In all, the first included. */
  attempts: number;
  /** Before the second attempt; it then doubles. Default: 1000. */
  backoffMs?: number;
  /** Default: 60000. */
  maxBackoffMs?: number;
}

export interface NodeOptions {
  /** 0 is no limit. Default: `--timeout`, else 15 minutes; none for `parallel` and `map`. */
  timeoutMs?: number;
  heartbeatMs?: number;
  statusDetail?: string;
  retry?: RetryPolicy;
}

export interface AgentOptions<Input> extends NodeOptions {
  agent?: string | Callback<Input, string>;
  /** acpx's name for `agent`. */
  profile?: string;
  cwd?: string | Callback<Input, string | undefined>;
  session?: { handle?: string; isolated?: boolean };
  /** A host or pool of the farm. */
  on?: string;
  /** A git worktree of its own, in an isolated session. */
  worktree?: boolean;
}

export interface AcpOptions<Input, Output> extends AgentOptions<Input> {
  prompt: Callback<Input, string | ContentBlock[]>;
  parse?(text: string, context: Context<Input>): Awaitable<Output>;
}

export interface DecisionOptions<Input, Choice> extends AgentOptions<Input> {
  choices: readonly Choice[];
  /** The key that holds the choice in a JSON reply. Default: `route`. */
  field?: string;
  /** How often an invalid reply is asked again. Default: 2. */
  reasks?: number;
}

export type Question<Input> = string | Callback<Input, string>;

export interface ComputeOptions<Input, Output> extends NodeOptions {
  run: Callback<Input, Output>;
}

export interface ActionOptions<Input, Output> extends NodeOptions {
  run(context: Context<Input> & { runShell: RunShell }): Awaitable<Output>;
}

export interface ShellOptions<Input, Output> extends NodeOptions {
  exec: Callback<Input, ShellActionExecution>;
  parse?(result: ShellActionResult, context: Context<Input>): Awaitable<Output>;
  worktree?: boolean;
}

export interface CheckpointOptions<Input> extends NodeOptions {
  summary?: string;
  run?: Callback<Input, unknown>;
}

export interface FanOutOptions<Policy> extends NodeOptions {
  concurrency?: number;
  /** `fail` cancels the other branches at the first failure. `collect` lets all run, and gives a `Settled` for each. */
  onFailure?: Policy;
}

export type Settled<T> =
  | { outcome: "ok"; output: T }
  | { outcome: "failed" | "timed_out" | "cancelled"; error: string };
export type Gathered<T, Policy> = Policy extends "collect" ? Settled<T> : T;

export interface FlowNode<Input = unknown, Output = unknown> {
  nodeType: "acp" | "compute" | "action" | "checkpoint" | "parallel" | "map";
  /** For the types alone: TypeScript checks a call that returns a function last, when the flow's input is known. */
  (unused: never, input: Input): Output;
}

export type Steps<Input> = Record<string, FlowNode<Input>>;
export type OutputOf<Node> = Node extends FlowNode<never, infer Output> ? Output : unknown;

export type FlowEdge =
  | { from: string; to: string }
  | { from: string; switch: { on: string; cases: Record<string, string> } };

/** What TypeScript cannot know yet when it meets the function that takes it. Annotate the parameter to say more. */
// oxlint-disable-next-line typescript/no-explicit-any
export type Unseen = any;

/** A step's edges are tried in order, and the first whose condition holds is taken. */
export type ShortEdge<Input, Name = string> = readonly [
  from: Name,
  to: Name,
  when?: (output: Unseen, context: Context<Input>) => unknown,
];

/** One step, or a graph whose output is that of its last step. */
export type Branch<Input, Output = unknown> =
  | FlowNode<Input, Output>
  | { steps: Steps<Input>; edges?: readonly (FlowEdge | ShortEdge<Input>)[] };

export interface FlowPermissions {
  requiredMode: PermissionMode;
  /** The mode must come from a flag, and not from the config. */
  requireExplicitGrant?: boolean;
  reason?: string;
}

interface Common<Input> {
  run?: {
    title?:
      | string
      | ((context: { input: Input; flowName: string; flowPath?: string }) => Awaitable<string | undefined>);
  };
  permissions?: FlowPermissions;
}

export interface FlowDefinition<Input = unknown> extends Common<Input> {
  name: string;
  startAt: string;
  nodes: Steps<Input>;
  edges: readonly FlowEdge[];
}

interface FieldTypes {
  string: string;
  number: number;
  boolean: boolean;
  object: Record<string, unknown>;
  array: unknown[];
  unknown: unknown;
  "string[]": string[];
  "number[]": number[];
}

/** A `?` at the end makes a field optional. */
export type InputSpec = Record<string, keyof FieldTypes | `${keyof FieldTypes}?`>;

export type InputOf<Spec> = {
  -readonly [Field in keyof Spec]: Spec[Field] extends `${infer Type extends keyof FieldTypes}?`
    ? FieldTypes[Type] | undefined
    : FieldTypes[Spec[Field] & keyof FieldTypes];
};

export interface ShortFlowDefinition<Spec = InputSpec, Named = Steps<never>> extends Common<InputOf<Spec>> {
  id: string;
  input?: Spec;
  /** The first one starts. */
  steps: Named & Steps<InputOf<Spec>>;
  edges?: readonly (FlowEdge | ShortEdge<InputOf<Spec>, NoInfer<keyof Named>>)[];
}

export type Flow = FlowDefinition | ShortFlowDefinition;
