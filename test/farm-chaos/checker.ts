// The farm's promises, as a pure function of what the clients, the agents, the log and the subscribers recorded.
import { endingOf, type History, type Prompt } from "./history.ts";
import { groupBy, type LoggedTurn, turnsOf } from "./turns.ts";

export interface Violation {
  rule: "lost" | "twice" | "unrecorded" | "failed" | "misinformed" | "order" | "stale-write" | "subscriber" | "crash";
  detail: string;
}

/** A prompt, with its turn in the log and its lines in the ledger. */
type Trace = Prompt & { turn?: LoggedTurn; ending?: string; lines: number[] };

export const INTERRUPTED = "TURN_INTERRUPTED";
export const AGENT_KILLED = "AGENT_DISCONNECTED";

export function check(history: History): Violation[] {
  const turns = turnsOf(history.log);
  const traces = trace(history, turns);
  return [
    ...noneLost(traces),
    ...noneTwice(traces, turns),
    ...noneUnrecorded(history, traces, turns),
    ...noOtherFailure(history, turns),
    ...[...groupBy(traces, ({ session }) => session).values()].flatMap((own) => [...orderKept(own)]),
    ...noStaleWrite(history),
    ...noSubscriberGap(history),
    ...history.crashes.map((detail) => ({ rule: "crash" as const, detail })),
  ];
}

function trace({ prompts, ledger }: History, turns: Map<string, LoggedTurn>): Trace[] {
  const lines = groupBy(ledger.keys(), (line) => ledger[line]);
  const byLabel = new Map([...turns.values()].map((turn) => [turn.label, turn]));
  return prompts.map((prompt) => {
    const turn = prompt.requestId ? turns.get(prompt.requestId) : byLabel.get(prompt.label);
    return { ...prompt, turn, ending: turn && firstEnding(turn), lines: lines.get(prompt.label) ?? [] };
  });
}

const firstEnding = ({ ends: [end] }: LoggedTurn) => end && endingOf(end.outcome);
const about = ({ label, session, turn, requestId = turn?.requestId }: Trace) => `${label} (${requestId ?? session})`;

function* noneLost(traces: Trace[]): Generator<Violation> {
  for (const trace of traces) {
    const { acknowledged, ending, lines, told } = trace;
    if (ending === "completed" && lines.length === 0)
      yield { rule: "lost", detail: `${about(trace)} completed, but no agent ran it` };
    if (acknowledged === undefined) continue;
    if (!ending) yield { rule: "lost", detail: `${about(trace)} was acknowledged, and never ended` };
    else if (told !== ending)
      yield { rule: "misinformed", detail: `${about(trace)} ended ${ending}; its client heard ${told ?? "nothing"}` };
  }
}

function* noneTwice(traces: Trace[], turns: Map<string, LoggedTurn>): Generator<Violation> {
  for (const trace of traces)
    if (trace.lines.length > 1) yield { rule: "twice", detail: `${about(trace)} ran ${trace.lines.length} times` };
  for (const { requestId, prompted, ends } of turns.values())
    if (prompted.length > 1 || ends.length > 1)
      yield { rule: "twice", detail: `${requestId} was prompted ${prompted.length} and ended ${ends.length} times` };
}

/** An agent gets a prompt only after `turn.prompted` is stored. */
function* noneUnrecorded({ ledger }: History, traces: Trace[], turns: Map<string, LoggedTurn>): Generator<Violation> {
  const sent = new Set(traces.map(({ label }) => label));
  for (const label of ledger) if (!sent.has(label)) yield { rule: "unrecorded", detail: `nobody sent ${label}` };
  // An unacknowledged prompt that was cut off early is in the log under an id that no client knows.
  const known = new Set(traces.map(({ turn }) => turn));
  const nameless = [...turns.values()].filter((turn) => !known.has(turn) && firstEnding(turn) === INTERRUPTED);
  const namelessIn = groupBy(nameless, ({ session }) => session);
  for (const trace of traces) {
    if (trace.lines.length === 0 || trace.turn?.prompted.length) continue;
    if (trace.requestId || !namelessIn.get(trace.session)?.pop())
      yield { rule: "unrecorded", detail: `${about(trace)} ran with no turn.prompted in the log` };
  }
}

function* noOtherFailure({ faults }: History, turns: Map<string, LoggedTurn>): Generator<Violation> {
  const kills = groupBy(faults, ({ session = "" }) => session);
  for (const { requestId, session, prompted, ends } of turns.values()) {
    for (const { seq, outcome } of ends) {
      const ending = endingOf(outcome);
      if (ending === "completed" || (ending === INTERRUPTED && prompted.length > 0)) continue;
      // Each killed agent excuses one turn of its session.
      if (ending === AGENT_KILLED && kills.get(session)?.pop()) continue;
      yield { rule: "failed", detail: `${requestId} ended ${ending} in record ${seq}: ${outcome.error?.message}` };
    }
  }
}

function* orderKept(session: Trace[]): Generator<Violation> {
  const inLogOrder = session
    .filter(({ turn }) => turn?.prompted.length)
    .sort((a, b) => a.turn!.prompted[0] - b.turn!.prompted[0]);
  let [lastSent, lastRun]: (Trace | undefined)[] = [];
  for (const trace of inLogOrder) {
    // Prompts that were on their way at the same time may run in either order.
    if (lastSent && (trace.acknowledged ?? Infinity) < lastSent.sent)
      yield { rule: "order", detail: `${about(lastSent)} overtook ${about(trace)}, acknowledged before it was sent` };
    if (!lastSent || trace.sent > lastSent.sent) lastSent = trace;
    // A host that was frozen may still take the first step of a turn that its successor has given up.
    if (trace.lines.length === 0 || trace.ending === INTERRUPTED) continue;
    if (lastRun && trace.lines[0] < lastRun.lines[0])
      yield { rule: "order", detail: `${about(trace)} ran before ${about(lastRun)}, against the log's order` };
    lastRun = trace;
  }
}

function* noStaleWrite({ log }: History): Generator<Violation> {
  const owners = new Map<string, string>();
  const writers = new Set<string>();
  for (const { seq, session, writer, host, events } of log) {
    const isFresh = !writers.has(writer);
    writers.add(writer);
    // Only a writer that has just read the log may claim it, or say that its owner failed.
    if (isFresh && events.some(({ type }) => type === "owner.claimed")) owners.set(session, writer);
    if (owners.get(session) === writer || (isFresh && events.every(({ type }) => type === "owner.failed"))) continue;
    const types = events.map(({ type }) => type).join(", ");
    const detail = `record ${seq} of ${session} (${types}) is from ${writer} on ${host}, not ${owners.get(session)}`;
    yield { rule: "stale-write", detail };
  }
}

function* noSubscriberGap({ log, subscriptions }: History): Generator<Violation> {
  const published = log.flatMap((record) => record.published);
  const known = new Set(published);
  for (const { name, durable, received } of subscriptions) {
    const got = new Set(received);
    const problems = {
      missed: published.filter((event) => !got.has(event)),
      "got, though the log lacks them,": received.filter((event) => !known.has(event)),
      "got again or out of order": durable ? [] : backwards(received, published),
    };
    for (const [problem, events] of Object.entries(problems))
      if (events.length > 0)
        yield { rule: "subscriber", detail: `${name} ${problem} ${events.length} events, first ${events[0]}` };
  }
}

/** The events that do not come later in the log than the one received before them. */
function backwards(received: string[], published: string[]): string[] {
  const places = new Map(published.map((event, place) => [event, place]));
  const known = received.filter((event) => places.has(event));
  return known.filter((event, index) => index > 0 && places.get(event)! <= places.get(known[index - 1])!);
}
