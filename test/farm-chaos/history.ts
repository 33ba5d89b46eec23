// What a run leaves for the checker. Times are milliseconds on the one clock that all its hosts share.
import type { LogEvent } from "../../model/events.ts";

export interface Prompt {
  /** What the agent writes in the ledger. */
  label: string;
  session: string;
  sent: number;
  /** Both are absent when sending failed: such a prompt may run, or not. */
  acknowledged?: number;
  requestId?: string;
  /** How its client was told that it ended, in the form that `endingOf` gives. */
  told?: string;
}

export interface StoredRecord {
  seq: number;
  session: string;
  /** When the bus stored it. */
  stored: number;
  writer: string;
  host?: string;
  events: LogEvent[];
  /** What a subscriber should get for it, in the form that `nameOf` gives. */
  published: string[];
}

export interface Subscription {
  name: string;
  /** Durable: each event at least once. Otherwise exactly once, in the log's order. */
  durable: boolean;
  received: string[];
}

export interface Fault {
  kind: string;
  host: string;
  from?: string[];
  start: number;
  end: number;
  /** Whose agent was killed. */
  session?: string;
  /** Packets, by the partition's own counter. */
  dropped?: number;
}

export interface History {
  prompts: Prompt[];
  ledger: string[];
  log: StoredRecord[];
  subscriptions: Subscription[];
  faults: Fault[];
  /** Servers and supervisors that ended when nobody had killed them. */
  crashes: string[];
}

export const endingOf = ({ status, error }): string => error?.detailCode ?? error?.code ?? status;

export const nameOf = ({ eventId, type, requestId = "" }): string => `${eventId} ${type} ${requestId}`.trim();

/** An event's id is its session's, its record's sequence, and its place in the record. */
export const seqOf = (name: string): number => Number(name.split("-")[1]);
