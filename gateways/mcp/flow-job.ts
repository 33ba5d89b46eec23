import { RunHandle } from "../../client/flows/runs.ts";
import { failureOf } from "../../model/errors.ts";
import { type FlowEvent, storedJson } from "../../model/flow/events.ts";
import type { Grant } from "./grant.ts";
import { type Job, nextFor } from "./job.ts";
import { oneLine, pageOf, type Reply } from "./reply.ts";
import { noSuchRequest } from "./sessions.ts";

export class FlowJob implements Job {
  readonly ended: Promise<unknown>;
  onProgress?: Job["onProgress"];
  private readonly handle: RunHandle;
  private isReleased = false;

  /** Resolves once the flow has been loaded, and so has its id. */
  static async start(grant: Grant, order: { file: string; input?: unknown; agent?: string }): Promise<FlowJob> {
    const { file, input = {}, agent } = order;
    const granted = await grant.flow(file, agent);
    const handle = new RunHandle(await grant.buses.local());
    const leg = await handle.order({ kind: "start", legs: 0, ...granted, cwd: grant.cwd, input: storedJson(input) });
    await handle.follow((event) => event.type === "flow.started", undefined, leg);
    return new FlowJob(handle);
  }

  static async find(grant: Grant, runId: string): Promise<FlowJob> {
    const handle = await RunHandle.find(await grant.buses.local(), runId).catch((error) =>
      failureOf(error).detailCode === "FLOW_RUN_NOT_FOUND" ? undefined : Promise.reject(error),
    );
    if (handle?.run.spec?.cwd !== grant.cwd) throw noSuchRequest(runId);
    return new FlowJob(handle);
  }

  private constructor(handle: RunHandle) {
    this.handle = handle;
    const tell = (event: FlowEvent) => event.type === "step.started" && this.onProgress?.(`step ${event.nodeId}`);
    this.ended = handle.run.ending
      ? Promise.resolve()
      : handle.follow(({ type }) => type === "flow.ended" || this.isReleased, tell);
    // A call that does not wait never looks at it.
    void Promise.allSettled([this.ended]);
  }

  report(offset?: number): Reply {
    const { ending, state } = this.handle.run;
    const { runId, status, outputs, waitingOn, usage } = state;
    const page = pageOf(JSON.stringify(outputs), offset);
    const isWhole = page.text.length === page.totalChars;
    const resume = `The user can continue it with \`acpbus flow resume ${runId}\`.`;
    const checkpoint = ending?.waitingOn && `It waits at a checkpoint: ${oneLine(ending.waitingOn.summary)} ${resume}`;
    return {
      text: `Flow run ${runId}: ${status}\n${page.text}`,
      data: { requestId: runId, runId, status, waitingOn, usage, ...(isWhole ? { outputs } : page) },
      next: nextFor(runId, ending !== undefined, page.nextOffset) ?? checkpoint,
      failure: ending?.error && { ...ending.error, hint: ending.error.hint?.replace("<runId>", runId) ?? resume },
    };
  }

  async cancel(): Promise<boolean> {
    const { handle } = this;
    if (handle.run.ending && handle.run.ending.status !== "waiting") return false;
    await handle.cancel(handle.run.leg.count);
    return true;
  }

  release(): void {
    this.onProgress = undefined;
    this.isReleased = true;
  }
}
