import * as z from "zod/mini";
import { RunHandle } from "../../client/flows/runs.ts";
import type { RunCalls, RunPatch, RunTopics, StepView } from "../../model/dashboard/runs.ts";
import { logFold } from "../../model/dashboard/runs/from-log.ts";
import { Recording, type StepRecord } from "../../model/dashboard/runs/recording.ts";
import { shown } from "../../model/dashboard/timeline.ts";
import { AcpbusError, failureOf, runtimeError, usageError } from "../../model/errors.ts";
import type { FlowOrder } from "../../model/flow/commands.ts";
import type { Run } from "../../model/flow/run.ts";
import type { Live } from "./live.ts";
import { directoryRecorder, transcriptOf } from "./runs/directory.ts";
import { type Recorder, Source } from "./runs/source.ts";
import { valid } from "./sessions.ts";
import type { CallHandlers, TopicHandlers } from "./socket.ts";

export interface RunOptions {
  /** The real path of the run directory that the command named. A page cannot name one. */
  runDirectory?: string;
  resumeOrder(run: Run, answer?: Parameters<RunCalls["resumeRun"]>[0]["answer"]): Promise<FlowOrder>;
}

const optionalText = z.optional(z.string());

export function runTopics(live: Pick<Live, "buses">, { runDirectory }: RunOptions): TopicHandlers<RunTopics> {
  const sources = new Map<string | undefined, Source>();
  function changes(args: unknown, signal: AbortSignal) {
    const { runId } = valid({ runId: optionalText }, args);
    if (runId === undefined && !runDirectory)
      throw usageError("No run directory is open.", "`acpbus ui <directory>` opens one.");
    const record = runId === undefined ? directoryRecorder(runDirectory!) : logRecorder(live, runId);
    if (!sources.has(runId)) sources.set(runId, new Source(record, () => sources.delete(runId)));
    return sources.get(runId)!.changes(signal);
  }
  return {
    run: (which, signal) => patchesOf(changes(which, signal)),
    async *runStep(which, signal) {
      let sent: string | undefined;
      for await (const recording of changes(which, signal)) {
        const step = which.attemptId === undefined ? recording.own : recording.steps.get(which.attemptId);
        // Texts are only ever added or replaced, so it takes no reading of them to see that nothing is new.
        const stamp = JSON.stringify(step, (_, value) => (typeof value === "function" ? true : value));
        if (step && stamp !== sent) yield await viewOf(step);
        sent = stamp;
      }
    },
    async *runTranscript({ attemptId }, signal) {
      for await (const { steps } of changes({}, signal))
        if (steps.get(attemptId)?.conversation)
          return yield* transcriptOf(runDirectory!, () => steps.get(attemptId)!.conversation!, signal);
    },
  };
}

const logRecorder =
  ({ buses }: Pick<Live, "buses">, runId: string): Recorder =>
  async (tell, signal) => {
    const connection = await buses.local();
    connection.bus.patienceMs = Infinity;
    const recording = new Recording();
    const fold = logFold(recording);
    const handle = await RunHandle.find(connection, runId, fold);
    tell(recording);
    await handle.watch((event, run) => (fold(event, run), tell(recording)), signal);
  };

async function* patchesOf(changes: AsyncIterable<Recording>): AsyncGenerator<RunPatch> {
  let sent: { recording: Recording; length: number; head: string; plan: unknown } | undefined;
  for await (const recording of changes) {
    const known = sent?.recording === recording ? sent : undefined;
    const { moments, head, plan } = recording;
    const from = known?.length ?? 0;
    sent = { recording, length: moments.length, head: JSON.stringify(head), plan };
    const patch = {
      from,
      moments: moments.slice(from),
      head: sent.head === known?.head ? undefined : head,
      plan: plan === known?.plan ? undefined : plan,
    };
    if (patch.moments.length > 0 || patch.head || patch.plan) yield patch;
  }
}

async function viewOf({ texts, ...rest }: StepRecord): Promise<StepView> {
  const read = Object.entries(texts).map(async ([name, text]) => [
    name,
    text && shown(typeof text === "string" ? text : await text()),
  ]);
  return { ...rest, texts: Object.fromEntries(await Promise.all(read)) };
}

export function runCalls({ buses }: Live, { resumeOrder }: RunOptions): CallHandlers<RunCalls> {
  async function handleOf(args: unknown): Promise<RunHandle> {
    const { runId, legs } = valid({ runId: z.string(), legs: z.number() }, args);
    const handle = await RunHandle.find(await buses.local(), runId);
    if (handle.run.leg.count === legs) return handle;
    throw runtimeError("FLOW_ALREADY_RESUMED", "Somebody else has resumed the run meanwhile.");
  }
  return {
    async resumeRun(args) {
      const { answer } = valid(
        { answer: z.optional(z.object({ as: z.enum(["json", "text"]), text: z.string() })) },
        args,
      );
      const handle = await handleOf(args);
      const { status, runId } = handle.run.state;
      if (status === "running" || status === "completed") throw usageError(`Nothing to resume: the run is ${status}.`);
      try {
        await handle.begin(await resumeOrder(handle.run, answer));
      } catch (error) {
        const failure = failureOf(error);
        throw new AcpbusError({ ...failure, hint: failure.hint?.replace("<runId>", runId) });
      }
    },
    cancelRun: async (args) => (await handleOf(args)).giveUp(),
  };
}
