import { PassThrough } from "node:stream";
import type { Feed } from "../model/channel.ts";
import { type LogRecord, requestOf } from "../model/events.ts";

/**
 * Reads a session's log once for all of a caller's waiting requests, and gives each the records that are about it. With
 * a feed each, a queue of n prompts would be decoded n times, and read again n times after every reconnect.
 */
export class SharedFeed {
  private readonly open: () => Feed;
  private readonly readers = new Map<string, PassThrough>();
  private source?: Feed;

  constructor(open: () => Feed) {
    this.open = open;
  }

  about(requestId: string): Feed {
    // Nothing waits for a slow reader, which would hold up the others. Its error is for its iteration.
    const records = new PassThrough({ objectMode: true }).on("error", () => {});
    this.readers.set(requestId, records);
    if (!this.source) void this.pass((this.source = this.open()));
    return {
      [Symbol.asyncIterator]: () => records.iterator({ destroyOnReturn: false }),
      close: () => {
        if (this.readers.get(requestId) !== records) return;
        this.readers.delete(requestId);
        records.end();
        if (this.readers.size === 0) this.stop();
      },
    };
  }

  private async pass(source: Feed): Promise<void> {
    try {
      for await (const record of source) for (const reader of this.readersOf(record)) reader?.write(record);
    } catch (error) {
      if (this.source !== source) return;
      for (const reader of this.readers.values()) reader.destroy(error as Error);
      this.readers.clear();
      this.stop();
    }
  }

  private readersOf({ events }: LogRecord): Iterable<PassThrough | undefined> {
    if (events.some(({ type }) => type === "owner.failed")) return this.readers.values();
    return new Set(events.map((event) => this.readers.get(requestOf(event) ?? "")));
  }

  private stop(): void {
    this.source?.close();
    this.source = undefined;
  }
}
