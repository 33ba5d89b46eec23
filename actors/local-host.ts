import { once } from "node:events";
import { PassThrough } from "node:stream";
import { type Actor, createActor, toPromise } from "xstate";
import { rootMachine } from "../machines/root.ts";
import type { Channel, Feed } from "../model/channel.ts";
import { type Command, type Entry, isWork, type Job, labelOf, workEntry } from "../model/commands.ts";
import type { Failure } from "../model/errors.ts";
import { endEvent, type LogEvent, type LogRecord } from "../model/events.ts";
import { CANCELLED } from "../model/outcome.ts";
import { foldRecord, type SessionState } from "../model/session.ts";
import { homeAt } from "../transport/system/home.ts";
import { Nursery } from "../transport/system/nursery.ts";
import { randomId } from "../transport/system/random.ts";
import { newOwnerLife, type SessionBackend } from "./owner.ts";
import { type AgentHost, isOwnProcess } from "./services/scope.ts";

export const LOCAL_HOME = "local";

/** Runs the supervisor's actors inside this process, with no bus: for `exec` and the in-process runtime. */
export class LocalHost {
  private readonly sessions = new Map<string, LocalSession>();
  private readonly nursery: Nursery;
  private readonly root: Actor<typeof rootMachine>;

  constructor(
    reachChild: AgentHost["reachChild"],
    { exitGraceMs = 100, aroundSpawn }: Partial<Pick<AgentHost, "exitGraceMs" | "aroundSpawn">> = {},
  ) {
    const owner = { host: LOCAL_HOME, boot: randomId(), pid: process.pid };
    const nursery = (this.nursery = new Nursery(owner.boot));
    const host = { nursery, home: homeAt(), exitGraceMs, aroundSpawn, reachChild, isPresent: isOwnProcess };
    const port = {
      newOwner: (sessionId: string) => newOwnerLife(this.sessions.get(sessionId)!.backend(), owner, host),
      listen: () => () => {},
      onCrash() {},
      onServiceEnded() {},
      onOwnerEnded: (sessionId: string, error?: Failure) => this.sessions.get(sessionId)?.ownerEnded(error),
      withdraw: async () => false,
    };
    this.root = createActor(rootMachine, { input: { port } }).start();
  }

  open(state: SessionState): LocalSession {
    const sessionId = state.spec.id;
    const session = new LocalSession(state, () => this.root.send({ type: "wake", key: sessionId }));
    this.sessions.set(sessionId, session);
    return session;
  }

  /** For a session that has been closed. */
  forget(session: LocalSession): void {
    this.sessions.delete(session.sessionId);
  }

  /** Resolves once every agent has gone. */
  async shutdown(): Promise<void> {
    const stopped = toPromise(this.root);
    this.root.send({ type: "stop" });
    await stopped;
    for (const session of this.sessions.values()) await session.abandon();
    this.nursery.close();
  }
}

/** An inbox in memory, and a log that is passed to its followers and not kept. */
export class LocalSession implements Channel {
  state: SessionState;
  /** Sees each record before any follower does. */
  onRecord?: (record: LogRecord) => void;
  /** By request id: a check to run as the request leaves the queue. If it throws, the request fails. */
  readonly guards = new Map<string, () => void>();
  private readonly wakeOwner: () => void;
  private readonly inbox = new Map<string, { command: Command; at: number }>();
  private readonly followers = new Set<PassThrough>();

  constructor(state: SessionState, wakeOwner: () => void) {
    this.state = state;
    this.wakeOwner = wakeOwner;
  }

  get sessionId(): string {
    return this.state.spec.id;
  }

  /** The prompt that is running, or is next. */
  get firstPrompt(): string | undefined {
    return [...this.inbox].find(
      ([requestId, { command }]) => command.kind === "prompt" && requestId !== this.state.lastEnded,
    )?.[0];
  }

  async send(requestId: string, command: Command): Promise<void> {
    this.inbox.set(requestId, { command, at: Date.now() });
    this.wakeOwner();
  }

  follow(): Feed {
    const records = new PassThrough({ objectMode: true });
    this.followers.add(records);
    return {
      [Symbol.asyncIterator]: () => records.iterator({ destroyOnReturn: false }),
      close: () => {
        if (this.followers.delete(records)) records.end().resume().emit("drain");
      },
    };
  }

  /** Ends what is still queued: no other owner will come. */
  async abandon(): Promise<void> {
    const waiting = [...this.inbox].map(([requestId, { command }]) =>
      endEvent({ requestId, kind: command.kind }, CANCELLED),
    );
    this.inbox.clear();
    if (waiting.length > 0) await this.write(waiting);
  }

  ownerEnded(error?: Failure): void {
    if (error) void this.write([{ type: "owner.failed", error }]);
    else if (this.inbox.size > 0) this.wakeOwner();
  }

  backend(): SessionBackend {
    const delivered = new Set<string>();
    let deliver: ((entries: Entry[]) => void) | undefined;
    const wake = () => {
      const fresh = [...this.inbox].filter(([requestId]) => deliver && !delivered.has(requestId));
      for (const [requestId] of fresh) delivered.add(requestId);
      deliver?.(fresh.map(([requestId, { command, at }]) => entryOf(requestId, command, Date.now() - at)));
    };
    return {
      open: async () => this.state,
      write: (events) => this.write(events),
      onCommit() {},
      async flush() {},
      listen(listener) {
        deliver = listener;
        wake();
        return () => (deliver = undefined);
      },
      wake,
      load: async ({ requestId }) => {
        this.guards.get(requestId)?.();
        return { ...this.inbox.get(requestId)!.command, requestId } as Job;
      },
      remove: async (requestId) => {
        for (const held of [this.inbox, this.guards, delivered]) held.delete(requestId);
      },
      dispose() {},
    };
  }

  private async write(events: LogEvent[]): Promise<LogRecord> {
    const seq = this.state.seq + 1;
    const record = { seq, firstSeq: seq, at: Date.now(), bytes: 0, events };
    this.state = foldRecord(this.state, record);
    this.onRecord?.(record);
    // Nothing is stored, so a slow reader must slow the agent.
    for (const follower of this.followers) if (!follower.write(record)) await once(follower, "drain");
    return record;
  }
}

function entryOf(requestId: string, command: Command, ageMs: number): Entry {
  return isWork(command) ? workEntry(requestId, labelOf(command), ageMs) : { ...command, requestId };
}
