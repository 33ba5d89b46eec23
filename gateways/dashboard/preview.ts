import type { BusSession } from "../../client/bus-session.ts";
import type { TimelinePatch } from "../../model/dashboard/api.ts";
import { Timeline } from "../../model/dashboard/timeline.ts";
import { MIB } from "../../model/limits.ts";

/** A shorter log is read whole in about the time that a preview would take. */
const LONG_LOG_BYTES = 4 * MIB;
const ENOUGH_BYTES = MIB / 4;
const ITEMS = 40;

/** The end of a long log, to show while the whole of it is read. */
export async function previewOf(session: BusSession): Promise<TimelinePatch | undefined> {
  const { seq: end, bytes } = session.state;
  if (bytes < LONG_LOG_BYTES) return undefined;
  // All sessions share one sequence, so how far back this one's last records are has to be found by trial.
  for (let span = 4; span < end; span *= 4) {
    const [timeline, feed] = [new Timeline(), session.follow(end - span)];
    let read = 0;
    try {
      for await (const record of feed) {
        timeline.addRecord(record);
        read += record.bytes;
        if (record.seq >= end) break;
      }
    } finally {
      feed.close();
    }
    const items = timeline.items.slice(-ITEMS);
    if (items.length === ITEMS || read > ENOUGH_BYTES)
      return items.length > 0 ? { isPreview: true, length: items.length, items: [...items.entries()] } : undefined;
  }
  return undefined;
}
