import { PassThrough } from "node:stream";
import type { BusSession } from "../../client/bus-session.ts";
import { newRequestId, Request } from "../../client/request.ts";
import type { Channel } from "../../model/channel.ts";
import type { Command, Work } from "../../model/commands.ts";
import { type Failure, failureOf, runtimeError } from "../../model/errors.ts";
import { isEnd, type LogEvent, type LogRecord, requestOf } from "../../model/events.ts";
import { CANCELLED, type Outcome } from "../../model/outcome.ts";
import { Sequence } from "./sequence.ts";

/** A request of the editor's. */
export interface Call {
  /** Aborts on `$/cancel_request`, and not when the editor goes. */
  cancelled: AbortSignal;
  /** Resolves once its response has been written. */
  answered: Promise<void>;
}

interface Ticket extends Pick<Call, "answered"> {
  kind: Work["kind"];
  records: PassThrough;
  request?: Request;
}

const LEFT = runtimeError("EDITOR_LEFT", "The editor has closed the session.").failure;

/**
 * The editor's work in one session, until each piece has ended. No request reads the log itself: it hears of its end
 * from the one reader, when all that came before has been sent.
 */
export class OwnRequests {
  private readonly session: BusSession;
  private readonly tickets = new Map<string, Ticket>();
  /** A cancel must not overtake the prompt that it is for. */
  private readonly sends = new Sequence();

  constructor(session: BusSession) {
    this.session = session;
  }

  get size(): number {
    return this.tickets.size;
  }

  /** Resolves once all that has been asked for so far is stored, or has failed. */
  get stored(): Promise<unknown> {
    return this.sends.settled;
  }

  has(requestId: string | undefined): boolean {
    return this.tickets.has(requestId ?? "");
  }

  async run(kind: Work["kind"], prepare: () => Promise<Work>, { cancelled, answered }: Call): Promise<Outcome> {
    const { session } = this;
    const [id, records] = [newRequestId(session), new PassThrough({ objectMode: true })];
    const ticket: Ticket = { kind, records, answered };
    const channel: Channel = {
      sessionId: session.sessionId,
      isShared: session.isShared,
      send: (requestId, command, waits) =>
        requestId === id ? session.send(id, command, waits) : this.sends.run(() => session.send(requestId, command)),
      follow: () => ({
        [Symbol.asyncIterator]: () => records.iterator({ destroyOnReturn: false }),
        close: () => void records.end(),
      }),
    };
    const request = await this.sends.run(async () => {
      const work = await prepare();
      this.tickets.set(id, ticket);
      try {
        return (ticket.request = await Request.submit(channel, work, id));
      } catch (error) {
        this.tickets.delete(id);
        throw error;
      }
    });
    return request.follow(undefined, cancelled).catch((error) => {
      if (failureOf(error).detailCode !== LEFT.detailCode) throw error;
      return { ...CANCELLED, _meta: { acpbus: { detached: true, requestId: id } } };
    });
  }

  /** Resolves when the log may be read on: after the response, if this event calls for one. */
  async take(event: LogEvent, record: LogRecord): Promise<void> {
    const id = requestOf(event) ?? "";
    const ticket = this.tickets.get(id);
    const isHeard = isEnd(event) || event.type === "turn.prompted";
    const told = event.type === "owner.failed" ? this.tickets.values() : isHeard && ticket ? [ticket] : [];
    for (const { records } of told) if (records.writable) records.write({ ...record, events: [event] });
    if (!ticket || !isEnd(event)) return;
    this.tickets.delete(id);
    await ticket.answered;
  }

  send(command: Command): Promise<void> {
    return this.sends.run(() => this.session.send(newRequestId(this.session), command));
  }

  /** The last first, so that none starts because the one before it has stopped. */
  cancelPrompts(): Promise<void> {
    return this.sends.run(async () => {
      for (const [target, { kind }] of [...this.tickets].reverse())
        if (kind === "prompt") await this.session.send(newRequestId(this.session), { kind: "cancel", target });
    });
  }

  /** Answers the editor now, with `failure` or as cancelled. The work goes on. */
  async stopWaiting(failure: Failure = LEFT): Promise<void> {
    await this.sends.run(async () => {
      for (const { request } of this.tickets.values()) request?.detach(failure);
    });
  }
}
