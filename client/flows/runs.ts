import { rmSync } from "node:fs";
import { join } from "node:path";
import { AcpbusError, runtimeError } from "../../model/errors.ts";
import { type FlowCommand, flowKey, type FlowOrder, keyOfRun } from "../../model/flow/commands.ts";
import { type FlowEvent, isFlowEvent } from "../../model/flow/events.ts";
import { Run } from "../../model/flow/run.ts";
import { forgetRun, runSummaries, type RunSummary } from "../../transport/bus/flow-index.ts";
import { LogFollower } from "../../transport/bus/follow.ts";
import { Inbox } from "../../transport/bus/inbox.ts";
import { LogReader, purgeLog } from "../../transport/bus/log.ts";
import { seal } from "../../transport/bus/seal.ts";
import { randomId } from "../../transport/system/random.ts";
import type { LocalConnection } from "../local-connection.ts";
import { storeAsChild } from "../parent.ts";

type Observer = (event: FlowEvent, run: Run) => unknown;

const TAKE_UP_MS = 2000;

/** One flow run on this host's bus, as a client sees it. */
export class RunHandle {
  /** The fold of what has been read so far. */
  readonly run = new Run();
  private readonly connection: LocalConnection;
  private readonly key: string;
  private readonly inbox: Inbox;
  private seen = 0;

  constructor(connection: LocalConnection, key = flowKey(Date.now(), randomId(4))) {
    [this.connection, this.key] = [connection, key];
    this.inbox = new Inbox(connection.bus, { home: connection.record.host, id: key }, connection.sealKey);
  }

  /** `onEvent` sees the log so far. */
  static async find(connection: LocalConnection, runId: string, onEvent?: Observer): Promise<RunHandle> {
    const key = keyOfRun(runId);
    const handle = key && new RunHandle(connection, key);
    if (handle) {
      const reader = new LogReader(connection.bus, key, 0);
      for await (const { events } of reader.toEnd()) {
        for (const event of events.filter(isFlowEvent)) {
          handle.run.apply(event);
          onEvent?.(event, handle.run);
        }
      }
      handle.seen = reader.lastRecord;
      if (handle.run.spec) return handle;
    }
    throw new AcpbusError({
      code: "NO_SESSION",
      origin: "cli",
      detailCode: "FLOW_RUN_NOT_FOUND",
      message: `No flow run has the id ${runId}.`,
      hint: "`acpbus flow list` shows them.",
    });
  }

  get directory(): string {
    return join(this.connection.state.flowRuns, this.run.state.runId);
  }

  /** Gives the id of the leg. */
  async order(order: FlowOrder): Promise<string> {
    this.connection.requireRelease("0.2.0");
    const leg = `${this.key}-${randomId()}`;
    const sealed = seal(order, this.connection.sealKey, leg);
    await this.connection.requireRoom(sealed.length);
    const send = () => this.send(leg, { kind: "flow.run", sealed });
    const { options } = order.launch;
    const child = { requestId: `${leg}-${order.legs + 1}`, waits: false, home: this.connection.state.root };
    await (options.parent ? storeAsChild(options, child, send) : send());
    return leg;
  }

  /** Returns once the leg has begun, and throws if it is refused. */
  async begin(order: FlowOrder): Promise<void> {
    const leg = await this.order(order);
    await this.follow((event) => "version" in event && event.leg === leg, undefined, leg);
  }

  /** Cancels the run as it stands, and waits for its end. Says whether there was anything to cancel. */
  async giveUp(): Promise<boolean> {
    const { state, leg } = this.run;
    const isOver = () => state.status === "completed" || state.status === "cancelled";
    if (isOver()) return false;
    await this.cancel(leg.count);
    await this.follow(() => isOver() || this.run.leg.count > leg.count);
    return state.status === "cancelled";
  }

  /** It applies to the first `legs` legs only, so that it cannot end a later resume. */
  cancel(legs: number): Promise<void> {
    return this.send(`${this.key}-${randomId()}`, { kind: "flow.cancel", legs });
  }

  /** Whether a run that the log shows as going does go on. One that was cut off ends within moments of being taken up. */
  async staysGoing(): Promise<boolean> {
    const follower = new LogFollower(this.connection.bus, this.key, this.seen);
    const timer = setTimeout(() => follower.close(), TAKE_UP_MS);
    await this.fold(follower, ({ type }) => type === "flow.ended").finally(() => clearTimeout(timer));
    return !this.run.ending;
  }

  /** Folds each new event, and passes it on, until `isLast` says so. The refusal of `leg` is thrown. */
  follow(isLast: (event: FlowEvent) => boolean, onEvent?: Observer, leg?: string): Promise<void> {
    return this.fold(this.follower(), isLast, onEvent, leg);
  }

  /** Follows it through every end and resume, until `signal` aborts. */
  watch(onEvent: Observer, signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    const follower = this.follower();
    signal.addEventListener("abort", () => follower.close());
    return this.fold(follower, () => false, onEvent);
  }

  private follower(): LogFollower {
    const { connection } = this;
    return new LogFollower(connection.bus, this.key, this.seen, { onQuiet: () => connection.ensureServed() });
  }

  private async fold(
    follower: LogFollower,
    isLast: (event: FlowEvent) => boolean,
    onEvent?: Observer,
    leg?: string,
  ): Promise<void> {
    const { connection, run } = this;
    connection.waiting++;
    try {
      for await (const { seq, events } of follower) {
        let isOver = false;
        for (const event of events) {
          if (event.type === "owner.failed")
            throw runtimeError(
              "FLOW_OWNER_FAILED",
              `The run keeps failing in the supervisor: ${event.error.message}`,
              "See `acpbus supervisor logs`.",
            );
          if (!isFlowEvent(event)) continue;
          run.apply(event);
          await onEvent?.(event, run);
          if (event.type === "flow.refused" && event.leg === leg) {
            // A run that never began leaves nothing behind.
            if (!run.spec) await purgeLog(connection.bus, this.key, 0);
            throw new AcpbusError(event.error);
          }
          isOver ||= isLast(event);
        }
        this.seen = seq;
        if (isOver) return;
      }
    } finally {
      connection.waiting--;
      follower.close();
    }
  }

  private async send(requestId: string, command: FlowCommand): Promise<void> {
    await this.inbox.publish(this.inbox.pack(requestId, command));
    await this.connection.ensureServed();
  }
}

/** A turn knows a leg that it started by the leg's id and number. */
export function legOfChild(childId: string): { key: string; leg: string; legs: number } {
  const parts = childId.split("-");
  return { key: parts.slice(0, -2).join("-"), leg: parts.slice(0, -1).join("-"), legs: Number(parts.at(-1)) };
}

/** The latest first. */
export async function listRuns({ bus }: LocalConnection): Promise<RunSummary[]> {
  const runs = [];
  for await (const summary of runSummaries(bus)) runs.push(summary);
  return runs.sort((a, b) => b.runId.localeCompare(a.runId));
}

/** For a run that has ended. */
export async function deleteRun({ bus, state }: LocalConnection, runId: string): Promise<void> {
  const key = keyOfRun(runId)!;
  await purgeLog(bus, key, 0);
  rmSync(join(state.flowRuns, runId), { recursive: true, force: true });
  await forgetRun(bus, key);
}
