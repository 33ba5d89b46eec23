/** Each code's process exit code and JSON-RPC error code, as acpx's users know them. */
export const ERROR_CODES = {
  RUNTIME: { exit: 1, rpc: -32603 },
  EXEC_DISABLED: { exit: 1, rpc: -32603 },
  USAGE: { exit: 2, rpc: -32602 },
  TIMEOUT: { exit: 3, rpc: -32070 },
  NO_SESSION: { exit: 4, rpc: -32002 },
  PERMISSION_DENIED: { exit: 5, rpc: -32071 },
  PERMISSION_PROMPT_UNAVAILABLE: { exit: 5, rpc: -32072 },
  BUDGET_EXCEEDED: { exit: 6, rpc: -32073 },
} as const;

export type ErrorCode = keyof typeof ERROR_CODES;

/** An error as plain data, so that it can be stored in a log and cross the bus. */
export interface Failure {
  code: ErrorCode;
  message: string;
  detailCode?: string;
  origin?: "cli" | "runtime" | "queue" | "acp";
  /** The next step for the user. */
  hint?: string;
  retryable?: boolean;
  /** Set when the agent itself answered with this JSON-RPC error. */
  agentError?: { code: number; message: string; data?: unknown };
}

export class AcpbusError extends Error {
  override readonly name = "AcpbusError";
  readonly failure: Failure;

  constructor(failure: Failure, options?: ErrorOptions) {
    super(failure.message, options);
    this.failure = failure;
  }

  get code(): ErrorCode {
    return this.failure.code;
  }
}

export function usageError(message: string, hint?: string, detailCode?: string): AcpbusError {
  return new AcpbusError({ code: "USAGE", origin: "cli", message, hint, detailCode });
}

export function runtimeError(detailCode: string, message: string, hint?: string): AcpbusError {
  return new AcpbusError({ code: "RUNTIME", origin: "runtime", detailCode, message, hint });
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function failureOf(error: unknown): Failure {
  return error instanceof AcpbusError
    ? error.failure
    : { code: "RUNTIME", origin: "runtime", message: messageOf(error) };
}

/** Whether a system call failed with one of these codes, such as `ENOENT`. */
export function hasErrno(error: unknown, ...codes: string[]): boolean {
  return error instanceof Error && "code" in error && codes.includes(String(error.code));
}
