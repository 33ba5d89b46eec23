import type { Failure } from "./errors.ts";
import type { Cost, TokenUsage, UsageTotals } from "./usage.ts";

export interface PermissionTally {
  requested: number;
  approved: number;
  denied: number;
  /** Questions that nobody could be asked, under the `fail` policy. */
  unanswerable: number;
}

/** How a request ended. */
export interface Outcome {
  status: "completed" | "cancelled" | "failed";
  stopReason?: string;
  error?: Failure;
  usage?: TokenUsage;
  cost?: Cost;
  /** What the turns that it delegated had spent by its end. */
  delegated?: UsageTotals;
  permissions?: PermissionTally;
  _meta?: Record<string, unknown>;
  /** The turn that it joined, instead of having one of its own. */
  steeredInto?: string;
  /** What a command other than a prompt gives back. */
  value?: unknown;
}

export const completed = (value?: unknown): Outcome => ({ status: "completed", value });
export const failed = (error: Failure): Outcome => ({ status: "failed", error });

export const CANCELLED: Outcome = { status: "cancelled", stopReason: "cancelled" };

export const INTERRUPTED = failed({
  code: "RUNTIME",
  detailCode: "TURN_INTERRUPTED",
  origin: "queue",
  message: "The turn was interrupted: its supervisor stopped while the agent was working. It will not be run again.",
  hint: "Check what the agent had done, then send the prompt again if you still need it.",
});

export const SESSION_CLOSED = failed({
  code: "NO_SESSION",
  origin: "queue",
  message: "The session is closed.",
  hint: "Start another with `sessions new`.",
});

export const timedOut = (ms: number): Outcome =>
  failed({
    code: "TIMEOUT",
    origin: "cli",
    message: `Timed out after ${ms}ms`,
    hint: "Raise `--timeout <seconds>`. Time spent in the queue counts.",
  });

/** The failure that decides the caller's exit code. A turn can complete and still have been denied all it asked for. */
export function failureOfOutcome({ error, permissions }: Outcome): Failure | undefined {
  if (error) return error;
  if (permissions?.unanswerable) {
    return {
      code: "PERMISSION_PROMPT_UNAVAILABLE",
      origin: "runtime",
      message: "Permission prompt unavailable in non-interactive mode",
      hint: "Run on a terminal, or pass `--approve-all` or `--policy`.",
    };
  }
  if (permissions?.denied && !permissions.approved) {
    return { code: "PERMISSION_DENIED", origin: "runtime", message: "Permission request denied or cancelled" };
  }
  return undefined;
}
