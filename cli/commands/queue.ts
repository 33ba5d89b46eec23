import { type BusSession, PREVIEW_CHARS } from "../../client/bus-session.ts";
import { usageError } from "../../model/errors.ts";
import { isoTime } from "../../model/time.ts";
import type { Context } from "../context.ts";
import { nearestSession } from "../find-session.ts";
import { clipped } from "../../model/inert.ts";
import { table } from "../render/table.ts";
import { sessionOfRequest } from "./prompt.ts";

const CANCELS_AT_ONCE = 100;

export async function list(context: Context): Promise<void> {
  const rows = await waitingIn(await nearestSession(context));
  const cells = rows.map(({ requestId, queuedAt, text }, index) => [index + 1, requestId, queuedAt, clipped(text, 60)]);
  await context.output.result({
    json: rows,
    text: rows.length > 0 ? table(["#", "request", "queued at", "prompt"], cells) : "No prompts are waiting",
    quiet: rows.map(({ requestId }) => requestId),
  });
}

export async function drop(context: Context): Promise<number> {
  const { args, flags, output } = context;
  if (args.length > 0 === (flags.all === true))
    throw usageError("Give either request ids or --all.", "`acpbus queue` lists the waiting prompts.");
  const nearest = flags.all && (await nearestSession(context));
  // From the back, so that dropping one does not let the next start.
  const wanted = nearest ? (await waitingIn(nearest)).map(({ requestId }) => requestId).reverse() : args;
  const dropped: string[] = [];
  for (let start = 0; start < wanted.length; start += CANCELS_AT_ONCE) {
    const drops = wanted.slice(start, start + CANCELS_AT_ONCE).map(async (requestId) => {
      const session = nearest || (await sessionOfRequest(context, requestId));
      if (await session?.cancel(requestId, { onlyIfQueued: true })) dropped.push(requestId);
    });
    await Promise.all(drops);
  }
  const missed = nearest ? [] : args.filter((requestId) => !dropped.includes(requestId));
  await output.result({
    json: { action: "queue_dropped", count: dropped.length, dropped, notWaiting: missed },
    text: [`dropped ${dropped.length}`, ...missed.map((requestId) => `not waiting: ${requestId}`)],
    quiet: dropped,
  });
  return missed.length > 0 ? 1 : 0;
}

async function waitingIn(session: BusSession) {
  return (await session.waiting()).map(({ requestId, queuedAt, text }) => ({
    requestId,
    queuedAt: isoTime(queuedAt),
    text: clipped(text, PREVIEW_CHARS),
  }));
}
