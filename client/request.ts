import type { Channel, Feed } from "../model/channel.ts";
import { type Answer, type Command, isWork } from "../model/commands.ts";
import type { FormContent } from "../model/elicitation.ts";
import { AcpbusError, type Failure, failureOf, runtimeError } from "../model/errors.ts";
import { isEnd, type LogEvent, requestOf } from "../model/events.ts";
import { requestIdOf } from "../model/ids.ts";
import { MAX_TIMER_MS } from "../model/limits.ts";
import { type Outcome, timedOut } from "../model/outcome.ts";
import { randomId } from "../transport/system/random.ts";

/** How long past its time limit a caller waits for the owner's word: before the prompt has reached the agent, and after. */
const OWNER_GRACE_MS = { queued: 300, prompted: 5000 };

export const newRequestId = (channel: Channel): string => requestIdOf(channel.sessionId, randomId());

/** A command that has been stored, and a way to see it through. */
export class Request {
  readonly id: string;
  private readonly channel: Channel;
  private readonly feed: Feed;
  private readonly since = Date.now();
  private detachReason?: Failure;
  private prompted = false;
  private expiry?: NodeJS.Timeout;
  private expired?: Outcome;

  static async submit(channel: Channel, command: Command, id = newRequestId(channel)): Promise<Request> {
    // One that steers needs the records of the turn that it joins too.
    const steers = command.kind === "prompt" && command.steer;
    const request = new Request(channel, id, (!steers && channel.followRequest?.(id)) || channel.follow());
    try {
      await channel.send(id, command, true);
      const timeoutMs = channel.isShared && isWork(command) ? command.options.timeoutMs : undefined;
      if (timeoutMs !== undefined) request.expireAfter(timeoutMs);
      return request;
    } catch (error) {
      request.detach();
      throw error;
    }
  }

  constructor(channel: Channel, id: string, feed: Feed) {
    this.channel = channel;
    this.id = id;
    this.feed = feed;
  }

  /** Passes this request's events to `onEvents` until it has ended. A slow `onEvents` is waited for. `cancelOn` cancels it. */
  async follow(onEvents?: (events: LogEvent[]) => unknown, cancelOn?: AbortSignal): Promise<Outcome> {
    // If the cancel cannot be sent, the feed fails too, and says why.
    const cancel = () => void Promise.allSettled([this.cancel()]);
    if (cancelOn?.aborted) cancel();
    cancelOn?.addEventListener("abort", cancel);
    /** The turn that this one steers. What that says is held back until the agent has taken the prompt. */
    let joined: { into: string; held?: LogEvent[] } | undefined;
    try {
      for await (const record of this.feed) {
        const own: LogEvent[] = [];
        let outcome: Outcome | undefined;
        for (const event of record.events) {
          if (event.type === "owner.failed" && record.at >= this.since) throw ownerFailed(event.error.message);
          if (outcome) continue;
          if (event.type === "wire" && joined && event.requestId === joined.into) (joined.held ?? own).push(event);
          if (requestOf(event) !== this.id) continue;
          if (event.type === "turn.steering") joined = { into: event.into, held: [] };
          if (event.type === "turn.steered" && joined) {
            if (event.taken) own.push(...joined.held!);
            joined = event.taken ? { into: joined.into } : undefined;
          }
          this.prompted ||= event.type === "turn.prompted";
          if (isEnd(event)) outcome = event.outcome;
          else own.push(event);
        }
        if (own.length > 0) await onEvents?.(own);
        if (outcome) return outcome;
      }
      if (this.expired) return this.expired;
      throw this.detachReason
        ? new AcpbusError(this.detachReason)
        : runtimeError("DETACHED", "Stopped following the request before it ended.");
    } catch (error) {
      if (!(error instanceof AcpbusError)) throw error;
      const failure = failureOf(error);
      throw new AcpbusError({ ...failure, hint: failure.hint?.replace("<requestId>", this.id) });
    } finally {
      cancelOn?.removeEventListener("abort", cancel);
      this.detach();
    }
  }

  cancel(): Promise<void> {
    return this.channel.send(newRequestId(this.channel), { kind: "cancel", target: this.id });
  }

  answer(questionId: string, answer: Answer | undefined, who: string, content?: FormContent): Promise<void> {
    return this.channel.send(newRequestId(this.channel), { kind: "answer", questionId, answer, who, content });
  }

  /** Stops listening, and makes `follow` fail with `reason`. The request itself goes on. */
  detach(reason?: Failure): void {
    this.detachReason ??= reason;
    clearTimeout(this.expiry);
    this.feed.close();
  }

  /** A host that is down, or a pool with no free slot, ends the request only when it gets to it. */
  private expireAfter(timeoutMs: number): void {
    const expire = () => {
      this.expired = timedOut(timeoutMs);
      this.detach();
    };
    const check = () => (this.prompted ? (this.expiry = setTimeout(expire, OWNER_GRACE_MS.prompted)) : expire());
    this.expiry = setTimeout(check, Math.min(timeoutMs + OWNER_GRACE_MS.queued, MAX_TIMER_MS));
  }
}

/** Runs a command to its end, and gives its value. */
export async function perform(
  channel: Channel,
  command: Command,
  { onEvents, signal }: { onEvents?(events: LogEvent[]): unknown; signal?: AbortSignal } = {},
): Promise<unknown> {
  signal?.throwIfAborted();
  return valueOf(await (await Request.submit(channel, command)).follow(onEvents, signal));
}

export function valueOf({ error, status, value }: Outcome): unknown {
  if (error) throw new AcpbusError(error);
  if (status === "cancelled") throw runtimeError("CANCELLED", "The command was cancelled before it ran.");
  return value;
}

export function requestNotFound(requestId: string): AcpbusError {
  return new AcpbusError({
    code: "NO_SESSION",
    origin: "cli",
    detailCode: "REQUEST_NOT_FOUND",
    message: `No turn has the request id ${requestId}.`,
  });
}

function ownerFailed(cause: string): AcpbusError {
  const hint = "The request is still queued. See `acpbus supervisor logs`, then `acpbus wait <requestId>`.";
  return runtimeError("QUEUE_OWNER_FAILED", `The session's queue owner keeps failing: ${cause}`, hint);
}
