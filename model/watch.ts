import { AcpbusError } from "./errors.ts";
import type { LogRecord, PermissionRuling } from "./events.ts";
import { publicId } from "./ids.ts";
import { failureOfOutcome, type Outcome } from "./outcome.ts";
import { messagesOf, type RpcMessage, updateOf } from "./wire.ts";

export type TurnResult =
  | { status: "completed" | "cancelled"; stopReason?: string; _meta?: Record<string, unknown> }
  | { status: "failed"; error: { message: string; code?: string; detailCode?: string; retryable?: boolean } };

/** A message with no `requestId` came between turns. */
export type WatchEvent = { cursor: string; requestId?: string } & (
  | { type: "turn_started" }
  | { type: "message"; message: RpcMessage }
  | { type: "permission_asked"; id: string; kind: string; title: string }
  | ({ type: "permission_decided" } & PermissionRuling)
  | { type: "turn_result"; result: TurnResult }
);

/** Names an event: the record that holds it, and how many of that record's events it follows or is. */
export interface Cursor {
  firstSeq: number;
  count: number;
}

export function turnResult(outcome: Outcome): TurnResult {
  const { status, stopReason, _meta } = outcome;
  const failure = failureOfOutcome(outcome);
  // A turn that was refused something still ran to its end.
  if (!failure || (failure.code === "PERMISSION_DENIED" && !outcome.error))
    return { status: status === "cancelled" ? status : "completed", stopReason, ...(_meta && { _meta }) };
  const { message, code, detailCode, retryable } = failure;
  return { status: "failed", error: { message, code, detailCode, retryable } };
}

export function watchEvents(sessionId: string, { firstSeq, events }: LogRecord): WatchEvent[] {
  const found: WatchEvent[] = [];
  const cursor = () => `${sessionId}.${firstSeq}.${found.length + 1}`;
  for (const event of events) {
    if (event.type === "turn.started")
      found.push({ cursor: cursor(), type: "turn_started", requestId: publicId(event.requestId) });
    else if (event.type === "turn.ended")
      found.push({
        cursor: cursor(),
        type: "turn_result",
        requestId: publicId(event.requestId),
        result: turnResult(event.outcome),
      });
    else if (event.type === "permission.asked") {
      const { id, kind, title } = event.question;
      found.push({ cursor: cursor(), type: "permission_asked", requestId: publicId(event.requestId), id, kind, title });
    } else if (event.type === "permission.decided") {
      // What the mode and acpx's keys decide stays out, so that a script written for acpx meets no new event.
      if (event.by.source === "mode" || event.by.source === "policy") continue;
      found.push({
        cursor: cursor(),
        ...event,
        type: "permission_decided",
        requestId: event.requestId && publicId(event.requestId),
      });
    } else if (event.type === "wire") {
      const requestId = event.requestId && publicId(event.requestId);
      // Between turns there is also the traffic of opening and configuring, which is not conversation.
      for (const message of messagesOf(event))
        if (requestId || updateOf(message)) found.push({ cursor: cursor(), type: "message", requestId, message });
    }
  }
  return found;
}

export function parseCursor(cursor: string, sessionId: string, lastSeq: number): Cursor {
  const [, owner, firstSeq, count] = /^([0-9a-f]{16})\.([1-9]\d{0,14})\.([1-9]\d{0,8})$/.exec(cursor) ?? [];
  if (!owner) throw badCursor("INVALID", "Invalid session watch cursor.");
  if (owner !== sessionId) throw badCursor("FOREIGN", "The cursor belongs to another session.");
  if (Number(firstSeq) > lastSeq) throw badCursor("FUTURE", "The cursor is past the end of this session.");
  return { firstSeq: Number(firstSeq), count: Number(count) };
}

function badCursor(fault: string, message: string): AcpbusError {
  const hint = "Pass the cursor of an event of this session, or none to start from the beginning.";
  return new AcpbusError({
    code: "USAGE",
    detailCode: `WATCH_CURSOR_${fault}`,
    origin: "runtime",
    retryable: false,
    message,
    hint,
  });
}
