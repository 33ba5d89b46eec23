// A run as acpx's users know it: `ctx.state`, and `projections/run.json`.
import type { UsageTotals } from "../usage.ts";

/** `interrupted`: it was cut off, and may have had side effects. */
export type StepOutcome = "ok" | "failed" | "timed_out" | "cancelled" | "interrupted";
export type RunStatus = "running" | "completed" | "waiting" | Exclude<StepOutcome, "ok">;

export interface FlowNodeResult {
  attemptId: string;
  nodeId: string;
  nodeType: string;
  outcome: StepOutcome;
  startedAt: string;
  finishedAt: string;
  durationMs: number;
  output?: unknown;
  error?: string;
  /** For a step with a worktree. `path` is there if it holds changes, and so was kept. */
  worktree?: { path?: string; files: string[]; patch: string };
}

export interface FlowSessionBinding {
  key: string;
  handle: string;
  bundleId: string;
  name: string;
  agentName: string;
  agentCommand: string;
  agentArgv?: string[];
  cwd: string;
  on?: string;
  acpxRecordId: string;
  acpSessionId: string;
}

export interface FlowStepRecord extends Omit<FlowNodeResult, "durationMs"> {
  promptText: string | null;
  rawText: string | null;
  session: FlowSessionBinding | null;
  agent: Pick<FlowSessionBinding, "agentName" | "agentCommand" | "agentArgv" | "cwd"> | null;
  usage?: UsageTotals;
}

export interface FlowRunState {
  runId: string;
  flowName: string;
  runTitle?: string;
  flowPath?: string;
  startedAt: string;
  updatedAt: string;
  finishedAt?: string;
  status: RunStatus;
  input: unknown;
  outputs: Record<string, unknown>;
  results: Record<string, FlowNodeResult>;
  steps: FlowStepRecord[];
  sessionBindings: Record<string, FlowSessionBinding>;
  currentNode?: string;
  currentAttemptId?: string;
  currentNodeType?: string;
  currentNodeStartedAt?: string;
  lastHeartbeatAt?: string;
  statusDetail?: string;
  waitingOn?: string;
  error?: string;
  usage?: UsageTotals;
}
