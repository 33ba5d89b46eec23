import { AcpbusError } from "./errors.ts";
import type { LogEvent, LogRecord, PermissionRuling } from "./events.ts";
import { publicId } from "./ids.ts";
import { failureOfOutcome, type Outcome } from "./outcome.ts";
import { messagesOf, type RpcMessage, updateOf } from "./wire.ts";

export type TurnResult =
  | { status: "completed" | "cancelled"; stopReason?: string; _meta?: Record<string, unknown> }
  | { status: "failed"; error: { message: string; code?: string; detailCode?: string; retryable?: boolean } };

/** A message with no `requestId` came between turns. */
export type TurnEvent = { requestId?: string } & (
  | { type: "turn_started"; parentRequestId?: string }
  | { type: "message"; message: RpcMessage }
  | { type: "permission_asked"; id: string; kind: string; title: string }
  | ({ type: "permission_decided" } & PermissionRuling)
  | { type: "turn_result"; result: TurnResult }
);

export type WatchEvent = { cursor: string } & TurnEvent;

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
  return (
    events
      // What the mode and acpx's keys decide stays out, so that a script written for acpx meets no new event.
      .filter((event) => event.type !== "permission.decided" || !["mode", "policy"].includes(event.by.source))
      .flatMap(turnEventsOf)
      .map((event, index) => ({ cursor: `${sessionId}.${firstSeq}.${index + 1}`, ...event }))
  );
}

export function turnEventsOf(event: LogEvent): TurnEvent[] {
  const requestId = "requestId" in event && event.requestId ? publicId(event.requestId) : undefined;
  switch (event.type) {
    case "turn.started":
      return [
        { type: "turn_started", requestId, ...(event.parent && { parentRequestId: publicId(event.parent.requestId) }) },
      ];
    case "turn.ended":
      return [{ type: "turn_result", requestId, result: turnResult(event.outcome) }];
    case "permission.asked": {
      const { id, kind, title } = event.question;
      return [{ type: "permission_asked", requestId, id, kind, title }];
    }
    case "permission.decided":
      return [{ ...event, type: "permission_decided", requestId }];
    case "wire":
      // Between turns there is also the traffic of opening and configuring, which is not conversation.
      return messagesOf(event)
        .filter((message) => requestId || updateOf(message))
        .map((message) => ({ type: "message", requestId, message }));
    default:
      return [];
  }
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
