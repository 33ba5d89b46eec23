// What the dashboard's page and its server say to each other, over one WebSocket.
import type { Failure } from "../errors.ts";
import type { HostInfo } from "../farm/host-info.ts";
import { MIB } from "../limits.ts";
import type { PermissionQuestion } from "../permissions.ts";
import type { Activity } from "../session.ts";
import type { ActorNode } from "../supervision.ts";
import type { UsageTotals } from "../usage.ts";
import type { RunCalls, RunRow, RunTopics } from "./runs.ts";
import type { TimelineItem } from "./timeline.ts";

export const SOCKET_PATH = "/api";
/** The page offers this subprotocol, and beside it `key.<secret>`. */
export const SOCKET_PROTOCOL = "acpbus";

/** From the page. */
export const MAX_MESSAGE_BYTES = 4 * MIB;
export const MAX_SESSION_ROWS = 1000;

export interface SessionRow {
  id: string;
  agent: string;
  name?: string;
  title?: string;
  cwd: string;
  /** Its host or pool, on a farm. */
  on?: string;
  state: Activity;
  queueDepth: number;
  lastUsedAt: number;
  usage: UsageTotals;
  /** The session that sent its last turn. */
  parent?: string;
}

export interface ApprovalRow {
  question: PermissionQuestion;
  session: Pick<SessionRow, "id" | "name" | "title" | "cwd">;
  askedAt: number;
}

export interface SessionQuery {
  /** Words that must all be in the id, agent, name, title, directory or host. */
  search?: string;
  /** Default: all but `closed`. */
  states?: Activity[];
  agent?: string;
  on?: string;
  limit?: number;
}

/** Gives the test of whether some fields hold every word of a search, in any case. */
export function matchesSearch(search = ""): (...fields: (string | null | undefined)[]) => boolean {
  const words = search.toLowerCase().split(/\s+/).filter(Boolean);
  if (words.length === 0) return () => true;
  return (...fields) => {
    const text = fields.join(" ").toLowerCase();
    return words.every((word) => text.includes(word));
  };
}

export interface Overview {
  /** This host alone, where there is no farm. */
  hosts: HostInfo[];
  /** Those that match: the busy ones first, then by last use. */
  sessions: SessionRow[];
  matching: number;
  /** Of all sessions. */
  counts: Partial<Record<Activity, number>>;
  queued: number;
  agents: string[];
  homes: string[];
  /** Not every session has been read yet. */
  isLoading: boolean;
  runs: RunRow[];
  approvals: ApprovalRow[];
  /** By UTC day, the earliest first, each by agent. */
  usage: { day: string; agents: Record<string, UsageTotals> }[];
}

export interface SessionView extends SessionRow {
  model?: string;
  mode?: string;
  context?: { used: number; size: number };
  commands: { name: string; description: string }[];
  /** The running turn. */
  requestId?: string;
  /** The first 100. */
  queue: { requestId: string; queuedAt: number; text: string }[];
  approvals: ApprovalRow[];
}

/** Items by their places, which never change. The latest come first; after a reconnect all come again. */
export interface TimelinePatch {
  /** The last few items of a long log, in places of their own. The next patch replaces them. */
  isPreview?: true;
  length: number;
  items: [index: number, item: TimelineItem][];
}

export interface HostActors {
  host: string;
  /** Absent if the host does not answer. */
  tree?: ActorNode;
  /** By the id of the actor that keeps each. */
  sessions: Record<string, ApprovalRow["session"]>;
}

/** Each value that a topic sends replaces the one before, except for a `timeline`'s patches. */
export interface Topics extends RunTopics {
  overview(query: SessionQuery): Overview;
  session(which: { id: string }): SessionView;
  /** With `requestId`, only that turn. */
  timeline(which: { id: string; requestId?: string }): TimelinePatch;
  actors(nothing: object): HostActors[];
}

/** Each of these changes something. */
export interface Calls extends RunCalls {
  /** Gives the request id. */
  prompt(request: { id: string; text: string; steer?: boolean }): string;
  /** With no `requestId`, the running turn. Says whether there was anything to cancel. */
  cancel(request: { id: string; requestId?: string }): boolean;
  answer(request: { questionId: string; allow: boolean; fields?: Record<string, unknown> }): void;
}

export type PageMessage =
  | { id: number; subscribe: keyof Topics; args: object }
  | { id: number; unsubscribe: true }
  | { id: number; call: keyof Calls; args: object };

export type ServerMessage =
  /** First on each connection. `key` is for the next ones, since a browser that we opened was given one that works once. */
  | { hello: { key: string; version: string; readOnly: boolean; permissions: string } }
  /** Whether the bus answers. While it does not, topics are silent; they catch up by themselves. */
  | { bus: "up" | "down" }
  | { id: number; value?: unknown }
  /** It ends a subscription. */
  | { id: number; failure: Failure };
