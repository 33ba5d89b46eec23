import { setImmediate, setTimeout as sleep } from "node:timers/promises";
import * as z from "zod/mini";
import { answerApproval } from "../../client/approvals.ts";
import type { BusSession } from "../../client/bus-session.ts";
import { newRequestId } from "../../client/request.ts";
import { checkedPrompt } from "../../client/work.ts";
import { modelsOf } from "../../model/agent-facts.ts";
import type { Work } from "../../model/commands.ts";
import type { Calls, SessionView, TimelinePatch } from "../../model/dashboard/api.ts";
import { Timeline } from "../../model/dashboard/timeline.ts";
import { AcpbusError, usageError } from "../../model/errors.ts";
import { SESSION_CLOSED } from "../../model/outcome.ts";
import { checked } from "../../model/schemas.ts";
import { objectsIn } from "../../model/wire.ts";
import type { Live } from "./live.ts";
import { previewOf } from "./preview.ts";
import { approvalRows, sessionRow } from "./rows.ts";
import type { CallHandlers } from "./socket.ts";

const QUEUE_ROWS = 100;
const FIRST_ITEMS = 100;
/** Few enough that a page takes them in between two frames. */
const PATCH_ITEMS = 250;
const PACE_MS = 40;

export const valid = <Shape extends z.core.$ZodShape>(shape: Shape, args: unknown) =>
  checked(z.object(shape), args, (problem) => usageError(`The request is not valid: ${problem}`));

async function sessionOf({ buses }: Live, id: unknown): Promise<BusSession> {
  const session = await buses.byId(String(id));
  if (session) return session;
  throw new AcpbusError({
    code: "NO_SESSION",
    message: `No session has the id ${id}.`,
    hint: "It may have been deleted or pruned.",
  });
}

export async function sessionView(live: Live, id: string): Promise<SessionView> {
  const session = await sessionOf(live, id);
  const { connection, state } = session;
  const { facts, openTurn } = state;
  const [queue, queueDepth, approvals] = await Promise.all([
    session.waiting(QUEUE_ROWS),
    session.queueDepth(),
    approvalRows(session),
  ]);
  return {
    ...sessionRow(live, connection, state, 0),
    queueDepth,
    model: modelsOf(facts).current,
    mode: facts.mode,
    context: facts.context,
    commands: objectsIn(facts.commands),
    requestId: openTurn?.requestId,
    queue,
    approvals,
  };
}

/** The log is read as fast as it comes, and the page is sent what has changed at its own pace. */
export async function* timelineOf(
  live: Live,
  { id, requestId }: { id: string; requestId?: string },
  signal: AbortSignal,
): AsyncGenerator<TimelinePatch> {
  const session = await sessionOf(live, id);
  const start = requestId === undefined ? undefined : await session.startOf(requestId);
  const preview = requestId === undefined ? await previewOf(session) : undefined;
  if (preview) yield preview;
  const [timeline, feed] = [new Timeline(), session.follow((start ?? 1) - 1)];
  signal.addEventListener("abort", feed.close);
  if (signal.aborted) feed.close();
  let isCurrent = session.state.seq < (start ?? 1);
  let wake: (() => void) | undefined;
  const reading = (async () => {
    for await (const record of feed) {
      timeline.addRecord(record, requestId);
      const hasEnded = record.events.some((event) => event.type === "turn.ended" && event.requestId === requestId);
      isCurrent ||= hasEnded || record.seq >= session.state.seq;
      if (isCurrent) wake?.();
      if (hasEnded) return;
    }
  })();
  let isOver = false;
  void Promise.allSettled([reading]).then(() => ((isOver = true), wake?.()));
  const news = () => new Promise<void>((resolve) => (wake = resolve));
  if (!isCurrent) await news();
  for (let isFirst = true; ; isFirst = false) {
    const wasOver = isOver;
    const changed = timeline.takeChanges();
    if (changed.length === 0 && !isFirst) {
      if (wasOver) return reading;
      await news();
      continue;
    }
    yield* patches(timeline, changed, isFirst ? FIRST_ITEMS : PATCH_ITEMS);
    await sleep(PACE_MS, undefined, { signal });
  }
}

/** From the end, which is what a page shows first. */
export async function* patches(
  { items }: Timeline,
  changed: number[],
  firstSize = FIRST_ITEMS,
): AsyncGenerator<TimelinePatch> {
  let size = firstSize;
  do {
    yield { length: items.length, items: changed.splice(-size).map((index) => [index, items[index]!]) };
    size = PATCH_ITEMS;
    await setImmediate();
  } while (changed.length > 0);
}

/** `workFor` says how a prompt from the page is run in that session. */
export function sessionCalls(
  live: Live,
  workFor: (session: BusSession) => Promise<Omit<Work, "kind">>,
  who: string,
): CallHandlers<Pick<Calls, "prompt" | "cancel" | "answer">> {
  return {
    async prompt(args) {
      const { id, text, steer } = valid({ id: z.string(), text: z.string(), steer: z.optional(z.boolean()) }, args);
      const session = await sessionOf(live, id);
      if (session.activity === "closed") throw new AcpbusError(SESSION_CLOSED.error!);
      if (session.state.spec.oneShot) throw usageError("This session was made for one prompt, and takes no other.");
      const requestId = newRequestId(session);
      await session.send(requestId, {
        kind: "prompt",
        prompt: checkedPrompt(text),
        steer,
        ...(await workFor(session)),
      });
      live.changed();
      return requestId;
    },
    async cancel(args) {
      const { id, requestId } = valid({ id: z.string(), requestId: z.optional(z.string()) }, args);
      const session = await sessionOf(live, id);
      return requestId === undefined ? session.cancelCurrent() : session.cancel(requestId);
    },
    answer(args) {
      const { questionId, allow, fields } = valid(
        { questionId: z.string(), allow: z.boolean(), fields: z.optional(z.record(z.string(), z.unknown())) },
        args,
      );
      return answerApproval(live.buses, questionId, { answer: allow ? "allow_once" : "reject_once", who, fields });
    },
  };
}
