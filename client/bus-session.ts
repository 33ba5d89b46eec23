import type { Channel, Feed } from "../model/channel.ts";
import type { Command } from "../model/commands.ts";
import { DEFAULT_QUEUE_DEPTH } from "../model/limits.ts";
import { type Activity, activityOf, type SessionState } from "../model/session.ts";
import { LogFollower } from "../transport/bus/follow.ts";
import { Inbox, type InboxEntry, type PackedCommand } from "../transport/bus/inbox.ts";
import { queueFull, requireStoreRoom } from "./admission.ts";
import type { Connection } from "./connection.ts";
import { perform, Request } from "./request.ts";

/** With this many places left, callers that race for them are put in order by compare-and-set. */
const CONTESTED_PLACES = 1000;

/** One session on the bus, as a client sees it. */
export class BusSession implements Channel {
  readonly sessionId: string;
  readonly connection: Connection;
  /** As of the lookup, or the last `refresh`. */
  state: SessionState;
  queueLimit = DEFAULT_QUEUE_DEPTH;
  private readonly inbox: Inbox;
  /** How far this client has seen the log. */
  private seen: number;
  private lastPrompt: Promise<unknown> = Promise.resolve();

  constructor(connection: Connection, state: SessionState) {
    this.connection = connection;
    this.state = state;
    this.seen = state.seq;
    this.sessionId = state.spec.id;
    this.inbox = new Inbox(connection.bus, state.spec, connection.record.sealKey);
  }

  get activity(): Activity {
    return activityOf(this.state, this.connection.record.boot);
  }

  async refresh(): Promise<SessionState> {
    this.state = (await this.connection.index.state(this.sessionId)) ?? this.state;
    this.seen = Math.max(this.seen, this.state.seq);
    return this.state;
  }

  async send(requestId: string, command: Command): Promise<void> {
    const packed = this.inbox.pack(requestId, command);
    if (command.kind === "prompt") {
      // Prompts that one caller sends without waiting keep their order.
      const stored = this.lastPrompt.then(() => this.enqueue(packed));
      this.lastPrompt = Promise.allSettled([stored]);
      await stored;
    } else await this.inbox.publish(packed);
    await this.connection.ensureServed();
  }

  /** From `after` on; without it, what is written from now on. */
  follow(after?: number): Feed {
    const { connection } = this;
    const follower = new LogFollower(connection.bus, this.sessionId, after ?? this.seen, {
      live: after === undefined,
      onQuiet: () => connection.ensureServed(),
    });
    let open = true;
    connection.waiting++;
    return {
      [Symbol.asyncIterator]: () => follower[Symbol.asyncIterator](),
      close: () => {
        if (open) connection.waiting--;
        open = false;
        this.seen = Math.max(this.seen, follower.lastRecord);
        follower.close();
      },
    };
  }

  /** Finds a queued, running or ended turn, to follow it from its start. */
  async attach(requestId: string): Promise<Request | undefined> {
    const { index } = this.connection;
    // The summary is read first: every turn that ended at or before it is indexed, and any other ends after it.
    const summary = (await index.summary(this.sessionId)) ?? this.state;
    const ended = () => index.turn(this.sessionId, requestId);
    const firstSeq =
      (summary.lastTurn?.requestId === requestId ? summary.lastTurn.firstSeq : undefined) ??
      (await ended()) ??
      // An entry leaves the inbox only once its turn is indexed.
      ((await this.findEntry((entry) => entry.requestId === requestId)) ? summary.seq + 1 : await ended());
    return firstSeq === undefined ? undefined : new Request(this, requestId, this.follow(firstSeq - 1));
  }

  /** Cancels the turn that is running, or about to. Says whether there was one. */
  async cancelCurrent(): Promise<boolean> {
    const { openTurn, lastEnded } = this.state;
    const head =
      openTurn ?? (await this.findEntry(({ kind, requestId }) => kind === "prompt" && requestId !== lastEnded));
    return head !== undefined && this.cancel(head.requestId);
  }

  async cancel(target: string, { onlyIfQueued = false } = {}): Promise<boolean> {
    return (await perform(this, { kind: "cancel", target, onlyIfQueued })) === true;
  }

  /** Its worktree goes too, unless that holds changes. */
  async close(): Promise<void> {
    await perform(this, { kind: "close" });
    const { worktree } = this.state.spec;
    if (worktree) await (await import("../transport/system/worktree.ts")).removeIfUnchanged(worktree);
  }

  /** How many requests wait behind the one that is running. */
  async queueDepth(): Promise<number> {
    const size = await this.inbox.size();
    if (size === 0) return 0;
    const first = await this.inbox.next();
    const second = first && size > 1 ? await this.inbox.next(first.seq) : undefined;
    return size - [first, second].filter((entry) => entry && this.isUnderway(entry)).length;
  }

  /** The prompts that are waiting, oldest first. */
  async *queued(): AsyncGenerator<InboxEntry> {
    for await (const page of this.inbox.read()) {
      yield* page.filter((entry) => entry.kind === "prompt" && !this.isUnderway(entry));
    }
  }

  private isUnderway({ requestId, kind }: InboxEntry): boolean {
    return kind !== "prompt" || requestId === this.state.openTurn?.requestId || requestId === this.state.lastEnded;
  }

  private async findEntry(matches: (entry: InboxEntry) => boolean): Promise<InboxEntry | undefined> {
    for await (const page of this.inbox.read()) {
      const entry = page.find(matches);
      if (entry) return entry;
    }
    return undefined;
  }

  private async enqueue(message: PackedCommand): Promise<void> {
    const [size] = await Promise.all([this.inbox.size(), requireStoreRoom(this.connection, message.whole.length)]);
    if (this.queueLimit - size >= CONTESTED_PLACES) return void (await this.inbox.publish(message));
    for (;;) {
      const lastSeq = await this.inbox.lastSeq();
      await this.refresh();
      if ((await this.queueDepth()) >= this.queueLimit) throw queueFull(this.queueLimit);
      if (await this.inbox.publish(message, lastSeq)) return;
    }
  }
}
