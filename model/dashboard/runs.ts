import type { FlowRunState } from "../flow/state.ts";

export type RunRow = Pick<
  FlowRunState,
  "runId" | "flowName" | "runTitle" | "status" | "startedAt" | "finishedAt" | "waitingOn" | "error" | "usage"
>;

export interface RunTopics {}

export interface RunCalls {}
