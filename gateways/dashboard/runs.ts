import type { RunCalls, RunTopics } from "../../model/dashboard/runs.ts";
import type { Live } from "./live.ts";
import type { CallHandlers, TopicHandlers } from "./socket.ts";

export interface RunOptions {}

export const runTopics = (_live: Live, _options: RunOptions): TopicHandlers<RunTopics> => ({});

export const runCalls = (_live: Live, _options: RunOptions): CallHandlers<RunCalls> => ({});
