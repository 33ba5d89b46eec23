import { AcpbusError, messageOf } from "../../model/errors.ts";

export type AcpRuntimeErrorCode =
  | "ACP_BACKEND_UNAVAILABLE"
  | "ACP_BACKEND_UNSUPPORTED_CONTROL"
  | "ACP_INVALID_RUNTIME_OPTION"
  | "ACP_SESSION_INIT_FAILED"
  | "ACP_TURN_FAILED";

export class AcpRuntimeError extends Error {
  override readonly name = "AcpRuntimeError";
  readonly code: AcpRuntimeErrorCode;
  readonly detailCode?: string;

  constructor(code: AcpRuntimeErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
    this.detailCode = options?.cause instanceof AcpbusError ? options.cause.failure.detailCode : undefined;
  }
}

export const REQUESTED_MODEL_UNSUPPORTED_ERROR_CODE = "ACP_MODEL_UNSUPPORTED";
export const REQUESTED_MODEL_UNSUPPORTED_REASONS = ["missing-capability", "unadvertised-model"] as const;
type Reason = (typeof REQUESTED_MODEL_UNSUPPORTED_REASONS)[number];

export class RequestedModelUnsupportedError extends Error {
  override readonly name = "RequestedModelUnsupportedError";
  readonly code = REQUESTED_MODEL_UNSUPPORTED_ERROR_CODE;
  readonly reason: Reason;

  constructor(message: string, reason: Reason) {
    super(message);
    this.reason = reason;
  }
}

export const isAcpRuntimeError = (value: unknown): value is AcpRuntimeError => value instanceof AcpRuntimeError;

export const isRequestedModelUnsupportedError = (value: unknown): value is RequestedModelUnsupportedError =>
  value instanceof RequestedModelUnsupportedError;

const REASONS: Record<string, Reason> = {
  MODEL_UNSUPPORTED: "unadvertised-model",
  MODEL_SELECTION_UNSUPPORTED: "missing-capability",
};

/** For `.catch`: throws an error of ours as the one that acpx's callers test for. */
export const rethrowAs =
  (code: AcpRuntimeErrorCode) =>
  (cause: unknown): never => {
    if (isAcpRuntimeError(cause) || isRequestedModelUnsupportedError(cause)) throw cause;
    const reason = cause instanceof AcpbusError && REASONS[cause.failure.detailCode ?? ""];
    throw reason
      ? new RequestedModelUnsupportedError(cause.message, reason)
      : new AcpRuntimeError(code, messageOf(cause), { cause });
  };
