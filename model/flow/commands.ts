import type { AgentChoice } from "../agents.ts";
import type { Caller, RunOptions } from "../commands.ts";
import { type Failure, usageError } from "../errors.ts";
import { PERMISSION_MODES, type PermissionMode } from "../permissions.ts";
import type { OutsideBus } from "../farm/outside-bus.ts";
import type { SessionOptions } from "../session.ts";
import type { Settings } from "../settings.ts";
import type { RunSpec, Stored } from "./events.ts";
import type { FlowPermissions } from "./types.ts";

export const DEFAULT_STEP_MS = 900_000;

/** An agent as its caller's config has it. `refusal`: the project that defines it is not trusted. */
export interface FlowAgent extends AgentChoice {
  settleMs?: number;
  refusal?: Failure;
}

/** What a caller lends to one leg of a run. It holds secrets, so it is stored only sealed, and only in the inbox. */
export interface Launch {
  caller: Omit<Caller, "argv">;
  options: RunOptions;
  /** The mode came from a flag. */
  isModeExplicit: boolean;
  session: SessionOptions;
  settings?: Settings;
  agents: Record<string, FlowAgent>;
  defaultAgent: { name: string } & FlowAgent;
  stepMs: number;
  on?: string;
  bus?: OutsideBus;
  flags?: RunSpec["flags"];
}

/** `legs` is how many the sender had seen, so that two resumes do not answer two checkpoints. */
export type FlowOrder = { legs: number; launch: Launch } & (
  | { kind: "start"; flowPath: string; cwd: string; input: Stored }
  | { kind: "resume"; answer?: Stored; force: boolean }
);

/** `sealed` holds a `FlowOrder`. */
export type FlowCommand = { kind: "flow.run"; sealed: Uint8Array } | { kind: "flow.cancel"; legs: number };

/** A run's log goes by a key that is known before its flow is loaded, and that its id can be traced back to. */
export const flowKey = (at: number, eightHexDigits: string): string => `flow-${at}-${eightHexDigits}`;
export const isFlowKey = (key: string): boolean => key.startsWith("flow-");

export function runIdOf(key: string, flowName: string): string {
  const [, at, suffix] = key.split("-");
  const slug = flowName
    .toLowerCase()
    .replaceAll(/[^a-z0-9]+/g, "-")
    .slice(0, 64)
    .replaceAll(/^-|-$/g, "");
  return `${new Date(Number(at)).toISOString().replaceAll(/[:.]/g, "")}-${slug || "flow"}-${suffix}`;
}

export function keyOfRun(runId: string): string | undefined {
  const match = /^(\d{4}-\d\d-\d\dT\d\d)(\d\d)(\d\d)(\d{3})Z-[a-z0-9-]+-([0-9a-f]{8})$/.exec(runId);
  return match ? flowKey(Date.parse(`${match[1]}:${match[2]}:${match[3]}.${match[4]}Z`), match[5]!) : undefined;
}

export function requireMode(
  name: string,
  needs: FlowPermissions | undefined,
  mode: PermissionMode,
  isExplicit: boolean,
): void {
  if (!needs) return;
  const { requiredMode, requireExplicitGrant, reason } = needs;
  const isEnough = PERMISSION_MODES.indexOf(mode) >= PERMISSION_MODES.indexOf(requiredMode);
  if (isEnough && (isExplicit || !requireExplicitGrant)) return;
  const what = requireExplicitGrant ? `an explicit ${requiredMode} grant` : `permission mode ${requiredMode}`;
  throw usageError(
    `Flow "${name}" requires ${what}. Rerun with --${requiredMode}.${reason ? ` Reason: ${reason}` : ""}`,
  );
}
