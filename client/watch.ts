import { isOpen } from "../model/session.ts";
import { parseCursor, type WatchEvent, watchEvents } from "../model/watch.ts";
import type { BusSession } from "./bus-session.ts";
import type { WatchOptions } from "./options.ts";

/** Replays a session and then follows it, a record at a time, until it is closed or `signal` aborts. */
export async function* watchSession(
  session: BusSession,
  { cursor, signal }: WatchOptions = {},
): AsyncGenerator<WatchEvent[]> {
  const state = await session.refresh();
  const from = cursor === undefined ? { firstSeq: 1, count: 0 } : parseCursor(cursor, session.sessionId, state.seq);
  if (signal?.aborted) return;
  const feed = session.follow(from.firstSeq - 1);
  signal?.addEventListener("abort", feed.close);
  try {
    for await (const record of feed) {
      if (signal?.aborted) return;
      yield watchEvents(session.sessionId, record).slice(record.firstSeq === from.firstSeq ? from.count : 0);
      if (isOpen(state) ? record.events.some(({ type }) => type === "session.closed") : record.seq >= state.seq) return;
    }
  } finally {
    signal?.removeEventListener("abort", feed.close);
    feed.close();
  }
}
