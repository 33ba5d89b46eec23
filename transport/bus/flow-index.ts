import type { FlowRunState } from "../../model/flow/state.ts";
import type { Bus } from "./bus.ts";
import { decode, encode, isOurs } from "./codec.ts";
import { scan } from "./scan.ts";
import { STREAMS, subjects } from "./subjects.ts";

/** Saved when a leg begins and when it ends. */
export type RunSummary = Pick<
  FlowRunState,
  | "runId"
  | "flowName"
  | "runTitle"
  | "flowPath"
  | "status"
  | "startedAt"
  | "finishedAt"
  | "waitingOn"
  | "error"
  | "usage"
>;

const entryOf = (key: string) => `flow.${key}`;

export async function saveRunSummary(bus: Bus, key: string, state: FlowRunState): Promise<void> {
  const { runId, flowName, runTitle, flowPath, status, startedAt, finishedAt, waitingOn, error, usage } = state;
  const summary = {
    runId,
    flowName,
    runTitle: runTitle?.slice(0, 1000),
    flowPath,
    status,
    startedAt,
    finishedAt,
    waitingOn,
    error: error?.slice(0, 1000),
    usage,
  };
  await bus.retry(({ index }) => index.put(entryOf(key), encode(summary)));
}

export async function runSummary(bus: Bus, key: string): Promise<RunSummary | undefined> {
  const entry = await bus.retry(({ index }) => index.get(entryOf(key)));
  return entry && isOurs(entry.value) ? decode<RunSummary>(entry.value) : undefined;
}

export async function* runSummaries(bus: Bus): AsyncGenerator<RunSummary> {
  for await (const page of scan(bus, STREAMS.index, subjects.index(entryOf("*"))))
    yield* page.filter(({ data }) => isOurs(data)).map(({ data }) => decode<RunSummary>(data));
}

/** With a marker, as in `SessionIndex.forget`. */
export async function forgetRun(bus: Bus, key: string): Promise<void> {
  await bus.retry(({ index }) => index.delete(entryOf(key)));
}
