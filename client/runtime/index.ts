import { AcpxRuntime } from "./in-process.ts";
import type { AcpRuntimeOptions } from "./in-process-options.ts";
import { SharedAcpRuntime, type SharedAcpRuntimeOptions } from "./shared.ts";

export { type AgentRegistry as AcpAgentRegistry, createAgentRegistry, DEFAULT_AGENT_NAME } from "../agent-registry.ts";
export {
  AcpRuntimeError,
  type AcpRuntimeErrorCode,
  isAcpRuntimeError,
  isRequestedModelUnsupportedError,
  REQUESTED_MODEL_UNSUPPORTED_ERROR_CODE,
  REQUESTED_MODEL_UNSUPPORTED_REASONS,
  RequestedModelUnsupportedError,
} from "./errors.ts";
export { createFileSessionStore, createFileSessionStore as createRuntimeStore } from "./file-store.ts";
export {
  ACPX_BACKEND_ID,
  type AcpxHandleState,
  decodeAcpxRuntimeHandleState,
  encodeAcpxRuntimeHandleState,
} from "./handle-state.ts";
export type { AcpProcessLifecycle } from "./lifecycle.ts";
export { inspectAgentModels } from "./probe.ts";
export type * from "./types.ts";
export { type AcpRuntimeOptions, AcpxRuntime, SharedAcpRuntime, type SharedAcpRuntimeOptions };

export const createAcpRuntime = (options: AcpRuntimeOptions): AcpxRuntime => new AcpxRuntime(options);
export const createSharedAcpRuntime = (options: SharedAcpRuntimeOptions): SharedAcpRuntime =>
  new SharedAcpRuntime(options);
