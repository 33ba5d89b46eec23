import { usageError } from "./errors.ts";
import type { LogEvent, LogRecord, ProcessExit } from "./events.ts";
import { type FlowEvent, isFlowEvent, jsonOf, type RunSpec } from "./flow/events.ts";
import type { RunStatus, StepOutcome } from "./flow/state.ts";
import { poolOf } from "./homes.ts";
import type { Outcome } from "./outcome.ts";
import type { SessionSpec } from "./session.ts";
import { isoTime } from "./time.ts";
import { type TurnEvent, turnEventsOf } from "./watch.ts";

export const EVENT_KINDS = [
  "session_created",
  "session_closed",
  "owner_claimed",
  "owner_released",
  "agent_started",
  "agent_exited",
  "turn_started",
  "message",
  "permission_asked",
  "permission_decided",
  "turn_result",
  "flow_started",
  "step_started",
  "step_result",
  "flow_result",
] as const;
export type EventKind = (typeof EVENT_KINDS)[number];

type Happening =
  | (TurnEvent & Pick<Outcome, "usage" | "cost">)
  | { type: "session_created" | "session_closed" | "owner_claimed" | "owner_released" }
  | { type: "agent_started"; pid: number }
  | ({ type: "agent_exited"; expected: boolean } & ProcessExit)
  | { type: "flow_started"; resumed: boolean }
  | { type: "step_started"; nodeId: string; attemptId: string; nodeType: string }
  | { type: "step_result"; nodeId: string; attemptId: string; outcome: StepOutcome; output?: unknown; error?: string }
  | { type: "flow_result"; status: RunStatus; waitingOn?: string; error?: string };

/** Something that happened in any session. */
export type BusEvent = Happening & {
  /** The same whenever this event is delivered. */
  eventId: string;
  /** Continues after this event. */
  cursor: string;
  at: string;
  /** For the events of a flow run, the key of its log. */
  sessionId: string;
  runId?: string;
  flowName?: string;
  sessionName?: string;
  agent?: string;
  cwd?: string;
  /** The host that ran it. */
  host?: string;
  pool?: string;
  requestId?: string;
};

/** Each list that is given must match. */
export interface EventFilter {
  /** Ids or names. */
  sessions?: string[];
  agents?: string[];
  /** Hosts or pools. */
  hosts?: string[];
  kinds?: EventKind[];
}

/** The session of a record. Only its id and home are known once it has been pruned. */
export type EventSession = Pick<SessionSpec, "id" | "home"> &
  Partial<SessionSpec & Pick<RunSpec, "runId" | "flowName">>;

/** A place in one bus's log: a record, one of its events, and one of that event's lines. */
export type Position = [seq: number, event: number, line: number];

/** Positions by bus. A host follows its own bus, and its farm's. */
export type Positions = Record<string, Position>;

const END = 999_999_999;

export const afterRecord = (seq: number): Position => [seq, END, END];

export const isAfter = (a: Position, b: Position): boolean => (a[0] - b[0] || a[1] - b[1] || a[2] - b[2]) > 0;

export type PlacedEvent = { position: Position; event: BusEvent };

/** The events of a record that pass the filter. Their `cursor` is left for the reader to fill in. */
export function busEvents(record: LogRecord, session: EventSession, filter: EventFilter): PlacedEvent[] {
  const { id: sessionId, name: sessionName, agent, cwd, home, runId, flowName } = session;
  const [host, pool] = [record.host, poolOf(home)];
  const passes = (wanted: string[] | undefined, ...own: (string | undefined)[]) =>
    !wanted || own.some((value) => value !== undefined && wanted.includes(value));
  if (
    !passes(filter.sessions, sessionId, sessionName, runId) ||
    !passes(filter.agents, agent) ||
    !passes(filter.hosts, host, pool)
  )
    return [];
  const about = { at: isoTime(record.at), sessionId, sessionName, runId, flowName, agent, cwd, host, pool };
  const found: PlacedEvent[] = [];
  for (const [index, logged] of record.events.entries()) {
    // Parsing the agent's lines is most of the cost.
    if (logged.type === "wire" && !passes(filter.kinds, "message")) continue;
    for (const [line, happening] of happeningsOf(logged).entries()) {
      if (!passes(filter.kinds, happening.type)) continue;
      const eventId = `${sessionId}-${record.seq}-${index}-${line}`;
      found.push({ position: [record.seq, index, line], event: { eventId, cursor: "", ...about, ...happening } });
    }
  }
  return found;
}

function happeningsOf(event: LogEvent): Happening[] {
  switch (event.type) {
    case "session.created":
    case "session.closed":
    case "owner.claimed":
    case "owner.released":
      return [{ type: event.type.replace(".", "_") as "session_created" }];
    case "agent.started":
      return [{ type: "agent_started", pid: event.pid }];
    case "agent.exited":
      return [{ type: "agent_exited", ...event.exit, expected: event.expected }];
    case "turn.ended":
      return turnEventsOf(event).map((ended) => ({ ...ended, usage: event.outcome.usage, cost: event.outcome.cost }));
    default:
      return isFlowEvent(event) ? flowHappenings(event) : turnEventsOf(event);
  }
}

export function flowHappenings(event: FlowEvent): Happening[] {
  switch (event.type) {
    case "flow.started":
    case "flow.resumed":
      return [{ type: "flow_started", resumed: event.type === "flow.resumed" }];
    case "step.started":
      return [{ type: "step_started", nodeId: event.nodeId, attemptId: event.attemptId, nodeType: event.nodeType }];
    case "step.ended": {
      const {
        nodeId,
        attemptId,
        ending: { outcome, output, error },
      } = event;
      return [
        { type: "step_result", nodeId, attemptId, outcome, output: output && jsonOf(output), error: error?.message },
      ];
    }
    case "flow.ended":
      return [
        { type: "flow_result", status: event.status, waitingOn: event.waitingOn?.nodeId, error: event.error?.message },
      ];
    default:
      return [];
  }
}

export function checkedKinds(kinds: string[] | undefined): EventKind[] | undefined {
  const unknown = kinds?.find((kind) => !EVENT_KINDS.includes(kind as EventKind));
  if (unknown === undefined) return kinds as EventKind[] | undefined;
  throw usageError(`There is no event kind "${unknown}".`, `The kinds are ${EVENT_KINDS.join(", ")}.`);
}

export const formatCursor = (positions: Positions): string =>
  Object.entries(positions)
    .map(([bus, [seq, event, line]]) => (event === END ? `${bus}.${seq}` : `${bus}.${seq}.${event}.${line}`))
    .join("_");

export function parseBusCursor(cursor: string): Positions {
  const parts = cursor.trim().split("_");
  return Object.fromEntries(
    parts.map((part) => {
      const [, bus, seq, event = END, line = END] =
        /^([0-9a-z]{1,16})\.(\d{1,15})(?:\.(\d{1,8})\.(\d{1,8}))?$/.exec(part) ?? [];
      if (!bus) throw badBusCursor("INVALID", "That is not the cursor of an event.");
      return [bus, [Number(seq), Number(event), Number(line)]];
    }),
  );
}

export const badBusCursor = (fault: string, message: string) =>
  usageError(message, "Pass the `cursor` of an event that `events` gave, or `start`.", `EVENTS_CURSOR_${fault}`);
