import type { Command } from "./commands.ts";
import type { LogRecord } from "./events.ts";

export interface Feed extends AsyncIterable<LogRecord> {
  close(): void;
}

/** A caller's way to one session, whether that is on the bus or in the same process. */
export interface Channel {
  readonly sessionId: string;
  /** Its owner is on a farm, and there may be none to keep a time limit. */
  readonly isShared?: boolean;
  /** Resolves once the command is stored. `waits`: the sender will wait for its end. */
  send(requestId: string, command: Command, waits?: boolean): Promise<void>;
  /** Misses nothing that is written after this call. */
  follow(): Feed;
  /** The same for one request, where that can be had for less. */
  followRequest?(requestId: string): Feed;
}
