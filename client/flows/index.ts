export {
  extractJsonObject,
  type JsonObjectParseMode,
  parseJsonObject,
  parseStrictJsonObject,
} from "../../model/flow/json.ts";
export type { FlowNodeResult, FlowRunState, FlowSessionBinding, FlowStepRecord } from "../../model/flow/state.ts";
export type {
  FlowDefinition,
  FlowEdge,
  FlowNode,
  FlowNodeContext,
  FlowPermissions,
  RetryPolicy,
  Settled,
  ShellActionExecution,
  ShellActionResult,
} from "../../model/flow/types.ts";
export { acp, action, checkpoint, compute, decision, decisionEdge, defineFlow, map, parallel, shell } from "./nodes.ts";
export { FlowRunner, type FlowRunnerOptions, type FlowRunResult, flowRunsBaseDir } from "./runner.ts";
