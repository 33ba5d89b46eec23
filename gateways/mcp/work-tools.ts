// The tools that start work, wait for it and cancel it.
import * as z from "zod/mini";
import { usageError } from "../../model/errors.ts";
import { keyOfRun } from "../../model/flow/commands.ts";
import { described, text } from "../../model/schemas.ts";
import { Comparison } from "./comparison.ts";
import { FlowJob } from "./flow-job.ts";
import type { Grant } from "./grant.ts";
import { attend, type Call, type Job, nextFor } from "./job.ts";
import { SessionPrompts, startOneShot } from "./prompts.ts";
import type { Reply } from "./reply.ts";
import { noSuchRequest, sessionAt, sessionOfRequest } from "./sessions.ts";
import { ADDRESS, count, name, tool } from "./tool.ts";
import { TurnJob } from "./turn-job.ts";

const MAX_WAIT_SECONDS = 86_400;
const MAX_ENTRANTS = 8;
const KEPT_COMPARISONS = 100;
/** Reading the log of a turn that has ended is not waiting for it. */
const UNLIMITED = undefined;

export function workTools(grant: Grant) {
  const prompts = new SessionPrompts(grant);
  const comparisons = new Map<string, Comparison>();
  const promptText = text.check(z.describe("The prompt. The agent sees nothing of your own conversation"));
  const requestId = name.check(z.describe("From prompt, compare or run_flow"));
  const wait = described("false returns a requestId at once. Default: true", z.boolean());
  const waitSeconds = described(
    `After this long, return "running" and a requestId. The work goes on. Default: ${grant.waitSeconds ?? "no limit"}`,
    z.number().check(z.minimum(0), z.maximum(MAX_WAIT_SECONDS)),
  );
  const attendOwn = (job: Job, call: Call, seconds = grant.waitSeconds) => attend(job, call, { seconds, isOwn: true });

  /** Nothing if the id is not that of a comparison or a flow run. */
  async function jobOf(id: string): Promise<Job | undefined> {
    if (keyOfRun(id)) return FlowJob.find(grant, id);
    if (id.startsWith("compare-") && !comparisons.has(id)) throw noSuchRequest(id);
    return comparisons.get(id);
  }

  return {
    prompt: tool(
      { description: `Give a task to a coding agent that works in ${grant.cwd}, and get its answer.` },
      {
        ...ADDRESS,
        text: promptText,
        session: described("Names a lasting conversation, which is made if need be. Default: a one-shot", name),
        wait,
        waitSeconds,
      },
      async ({ wait: waits = true, waitSeconds: seconds, ...prompt }, call) => {
        const { signal } = call;
        call.progress("starting");
        if (prompt.session !== undefined)
          return waits
            ? attendOwn(await prompts.submit(prompt, signal), call, seconds)
            : queued(await prompts.send(prompt, signal));
        const started = await startOneShot(grant, prompt, { signal, waits });
        return waits ? attendOwn(started.job, call, seconds) : queued(started.requestId);
      },
    ),

    wait: tool(
      { description: "Get the result of a prompt, comparison or flow run, or more of a long one.", isReadOnly: true },
      { requestId, waitSeconds, offset: described("Where in the text to go on: a result's nextOffset", count) },
      async ({ requestId: id, waitSeconds: seconds = grant.waitSeconds, offset }, call) => {
        const job = await jobOf(id);
        if (job) return attend(job, call, { seconds, offset, isOwn: false });
        const session = await sessionOfRequest(grant, id);
        const limit = (await session.hasEnded(id)) ? UNLIMITED : seconds;
        const request = await session.waitFor(id);
        if (!request) throw noSuchRequest(id);
        return attend(new TurnJob(request), call, { seconds: limit, offset, isOwn: false });
      },
    ),

    cancel: tool(
      { description: "Cancel the work that has this requestId, or the running turn of an agent's session." },
      { requestId: z.optional(requestId), ...ADDRESS, agent: z.optional(ADDRESS.agent) },
      async ({ requestId: id, agent, ...address }) => {
        if (agent !== undefined && id === undefined)
          return cancelled(await (await sessionAt(grant, { agent, ...address })).cancelCurrent());
        if (id === undefined || (agent ?? address.session ?? address.on) !== undefined)
          throw usageError("It is not clear what to cancel.", "Give either `requestId`, or `agent` and `session`.");
        const job = await jobOf(id);
        job?.release();
        return cancelled(await (job ? job.cancel() : (await sessionOfRequest(grant, id)).cancel(id)));
      },
    ),

    compare: tool(
      { description: "Give one prompt to several agents, one after another, and get each one's answer." },
      {
        agents: z.array(name).check(z.minLength(1), z.maxLength(MAX_ENTRANTS)),
        text: promptText,
        on: ADDRESS.on,
        parallel: described("Run them at once, each in a git worktree of its own", z.boolean()),
        waitSeconds,
      },
      async ({ waitSeconds: seconds, ...contest }, call) => {
        const comparison = new Comparison(grant, contest);
        comparisons.set(comparison.id, comparison);
        for (const { id, isOver } of comparisons.values())
          if (isOver && comparisons.size > KEPT_COMPARISONS) comparisons.delete(id);
        call.progress("starting");
        return attendOwn(comparison, call, seconds);
      },
    ),

    run_flow: tool(
      { description: "Run an acpbus flow, a workflow of agents and commands, and get its outputs." },
      {
        file: text.check(z.describe(`The flow's file, in ${grant.cwd}`)),
        input: described("The flow's input", z.record(z.string(), z.unknown())),
        agent: described("The agent of the steps that name none", name),
        wait,
        waitSeconds,
      },
      async ({ wait: waits = true, waitSeconds: seconds, ...order }, call) => {
        call.progress("starting");
        return attendOwn(await FlowJob.start(grant, order), call, waits ? seconds : 0);
      },
    ),
  };
}

const queued = (requestId: string): Reply => ({
  text: "[queued]",
  data: { requestId, status: "queued" },
  next: nextFor(requestId, false),
});

const cancelled = (was: boolean): Reply => ({
  text: was ? "cancel requested" : "nothing to cancel",
  data: { cancelled: was },
});
