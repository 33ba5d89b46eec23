import { callOf, type Reply } from "./reply.ts";

/** One tool call. */
export interface Call {
  /** The client has cancelled it. A client that only goes away has not. */
  signal: AbortSignal;
  /** By `performance.now()`. */
  startedAt: number;
  progress(message: string): void;
}

/** Work that can outlast the call that started it: a turn, a comparison or a flow run. */
export interface Job {
  /** Rejects only if the work can no longer be followed. */
  readonly ended: Promise<unknown>;
  onProgress?: Call["progress"];
  /** How it stands now. */
  report(offset?: number): Reply;
  /** Says whether there was anything to cancel. */
  cancel(): Promise<boolean>;
  /** Nobody waits for it any more. The work goes on. */
  release(): void;
}

interface Attending {
  seconds?: number;
  offset?: number;
  /** The call started the work, so cancelling the one cancels the other. */
  isOwn: boolean;
}

/** Waits until the job ends, the time is up or the call is cancelled. */
export async function attend(job: Job, call: Call, { seconds, offset, isOwn }: Attending): Promise<Reply> {
  const { signal, startedAt, progress } = call;
  let timer: NodeJS.Timeout | undefined;
  const stopped = new Promise((stop) => {
    if (signal.aborted) stop(undefined);
    signal.addEventListener("abort", stop);
    if (seconds !== undefined) timer = setTimeout(stop, Math.max(0, startedAt + seconds * 1000 - performance.now()));
  });
  job.onProgress = progress;
  try {
    await Promise.race([job.ended, stopped]);
    if (signal.aborted && isOwn) await job.cancel();
    return job.report(offset);
  } finally {
    clearTimeout(timer);
    job.release();
  }
}

/** The next step for work that is not over, or whose text did not fit. */
export function nextFor(requestId: string, isOver: boolean, offset?: number): string | undefined {
  if (!isOver) return `It has not ended. For its result, ${callOf("wait", { requestId })}.`;
  return offset === undefined ? undefined : `For the rest, ${callOf("wait", { requestId, offset })}.`;
}
