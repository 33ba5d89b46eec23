import type { LogEvent, LogRecord } from "../model/events.ts";
import { foldRecord, type SessionState } from "../model/session.ts";
import { sizeOf } from "../model/wire.ts";
import { Batcher } from "./batcher.ts";

export interface JournalOptions {
  state: SessionState;
  lingerMs?: number;
  write(events: LogEvent[]): Promise<LogRecord>;
  onCommit(before: SessionState, record: LogRecord, after: SessionState): void;
}

/** What we say to the agent is usually answered at once, and so can wait this many times longer for a write to share. */
const OWN_LINGERS = 12;

/** Writes a session's events, and folds each record once it is stored. */
export class Journal extends Batcher<LogEvent> {
  state: SessionState;

  constructor({ state, lingerMs = 0, write, onCommit }: JournalOptions) {
    super({
      lingerMs: (event) => lingerMs * (event.type === "wire" && event.from === "client" ? OWN_LINGERS : 1),
      sizeOf: (event) => (event.type === "wire" ? sizeOf(event) : 0),
      write: async (events) => {
        const record = await write(events);
        const before = this.state;
        this.state = foldRecord(before, record);
        onCommit(before, record, this.state);
      },
    });
    this.state = state;
  }
}
