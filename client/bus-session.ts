import type { Channel, Feed } from "../model/channel.ts";
import { type Command, isBeyondFirstRelease, isWork, type Work } from "../model/commands.ts";
import type { Child } from "../model/delegation.ts";
import type { LogRecord } from "../model/events.ts";
import { isFarmHome, isPool, sessionKey } from "../model/homes.ts";
import { DEFAULT_QUEUE_DEPTH } from "../model/limits.ts";
import { type Activity, activityOf, foldRecord, type SessionState, type WorktreeFate } from "../model/session.ts";
import { promptText } from "../model/transcript.ts";
import { LogFollower } from "../transport/bus/follow.ts";
import { Inbox, type InboxEntry, type PackedCommand, urgent } from "../transport/bus/inbox.ts";
import { subjects } from "../transport/bus/subjects.ts";
import { queueFull, READING_MS } from "./admission.ts";
import type { Connection } from "./connection.ts";
import { awaitAsChild, parentLink, storeAsChild } from "./parent.ts";
import { perform, Request } from "./request.ts";
import { SharedFeed } from "./shared-feed.ts";

/** With this many places left, callers that race for them are put in order by compare-and-set. */
const CONTESTED_PLACES = 1000;
export const PREVIEW_CHARS = 200;

/** One session on the bus, as a client sees it. */
export class BusSession implements Channel {
  readonly sessionId: string;
  readonly key: string;
  readonly isShared: boolean;
  readonly connection: Connection;
  /** As of the lookup, the last `refresh`, or the last record that was followed. */
  state: SessionState;
  queueLimit = DEFAULT_QUEUE_DEPTH;
  private readonly inbox: Inbox;
  /** How far this client has seen the log. */
  private seen: number;
  private reading = { at: -Infinity, size: 0 };
  private readonly shared = new SharedFeed(() => this.follow());
  private feeds = 0;
  private hasSentControl = false;
  private lastPrompt: Promise<unknown> = Promise.resolve();

  constructor(connection: Connection, state: SessionState) {
    this.connection = connection;
    this.state = state;
    this.seen = state.seq;
    this.sessionId = state.spec.id;
    this.key = sessionKey(state.spec);
    this.isShared = isFarmHome(state.spec.home);
    this.inbox = new Inbox(connection.bus, state.spec, connection.sealKey);
  }

  get activity(): Activity {
    return activityOf(this.state, (boot) => this.connection.isLive(boot));
  }

  async refresh(): Promise<SessionState> {
    const [state] = await Promise.all([this.connection.index.state(this.key), this.connection.refresh()]);
    if (state && state.seq >= this.state.seq) this.state = state;
    this.seen = Math.max(this.seen, this.state.seq);
    return this.state;
  }

  /** Like `refresh`, in one read for a caller that has been following the log. */
  async catchUp(): Promise<SessionState> {
    const { state } = await this.connection.index.catchUp(this.state);
    if (state.seq > this.state.seq) this.state = state;
    this.seen = Math.max(this.seen, state.seq);
    return this.state;
  }

  send(requestId: string, command: Command, waits = false): Promise<void> {
    if (!isWork(command) || !command.options.parent) return this.store(requestId, command);
    return storeAsChild(
      command.options,
      { ...this.asChild(requestId, waits), isPrompt: command.kind === "prompt" },
      (options) => this.store(requestId, { ...command, options }),
    );
  }

  async hasEnded(requestId: string): Promise<boolean> {
    return this.state.lastEnded === requestId || (await this.connection.index.turn(this.key, requestId)) !== undefined;
  }

  /** Like `attach`, for a caller that may be an agent's child, and is about to wait. */
  async waitFor(requestId: string): Promise<Request | undefined> {
    if (parentLink() && !(await this.hasEnded(requestId))) await awaitAsChild(this.asChild(requestId, true));
    return this.attach(requestId);
  }

  /** Keeps `state` up with the records, where they join on to it. */
  private async *folding(records: AsyncIterable<LogRecord>, after: number): AsyncGenerator<LogRecord> {
    const joins = after <= this.state.seq;
    for await (const record of records) {
      if (joins && record.seq > this.state.seq) this.state = foldRecord(this.state, record);
      yield record;
    }
  }

  private asChild(requestId: string, waits: boolean): Child {
    return { requestId, waits, key: this.key, home: this.connection.state.root, bus: this.connection.outside };
  }

  private async store(requestId: string, command: Command): Promise<void> {
    const [{ connection }, { spec }] = [this, this.state];
    if (isBeyondFirstRelease(command, spec)) connection.requireRelease?.("0.2.0");
    const dated = { at: connection.now(), seen: this.seen };
    const packed = this.inbox.pack(requestId, isWork(command) ? this.tethered(command) : command, dated);
    const store = async () => {
      if (isWork(command) && !command.caller) await connection.requireOffer(spec.home, spec);
      await (command.kind === "prompt" ? this.enqueue(packed) : this.inbox.publish(packed));
    };
    this.hasSentControl ||= !isWork(command);
    if (command.kind === "prompt") {
      // Prompts that one caller sends without waiting keep their order.
      const stored = this.lastPrompt.then(store);
      this.lastPrompt = Promise.allSettled([stored]);
      await stored;
    } else await store();
    await connection.ensureServed(spec.home);
  }

  /** From `after` on; without it, what is written from now on. */
  follow(after?: number): Feed {
    const { connection } = this;
    const from = after ?? this.seen;
    const follower = new LogFollower(connection.bus, this.key, from, {
      live: after === undefined,
      onQuiet: () => this.nudge(),
    });
    let open = true;
    connection.waiting++;
    this.feeds++;
    return {
      [Symbol.asyncIterator]: () => this.folding(follower, from),
      close: () => {
        if (!open) return;
        open = false;
        connection.waiting--;
        this.feeds--;
        this.seen = Math.max(this.seen, follower.lastRecord);
        follower.close();
      },
    };
  }

  /** The first has a feed of its own, which a slow reader can hold back. */
  followRequest(requestId: string): Feed {
    return this.feeds === 0 ? this.follow() : this.shared.about(requestId);
  }

  /** Finds a queued, running or ended turn, to follow it from its start. */
  async attach(requestId: string): Promise<Request | undefined> {
    const firstSeq = await this.startOf(requestId);
    return firstSeq === undefined ? undefined : new Request(this, requestId, this.follow(firstSeq - 1));
  }

  /** Where in the log it begins, or will. */
  async startOf(requestId: string): Promise<number | undefined> {
    const { index } = this.connection;
    // The summary is read first: every turn that ended at or before it is indexed, and any other ends after it.
    const summary = (await index.summary(this.key)) ?? this.state;
    const ended = () => index.turn(this.key, requestId);
    return (
      (summary.lastTurn?.requestId === requestId || summary.openTurn?.steered?.includes(requestId)
        ? summary.lastTurn?.firstSeq
        : undefined) ??
      (await ended()) ??
      // An entry leaves the inbox only once its turn is indexed.
      ((await this.findEntry((entry) => entry.requestId === requestId)) ? summary.seq + 1 : await ended())
    );
  }

  /** For a request that may not have been sent yet. If it has begun, it is followed from its start. */
  request(requestId: string): Request {
    const { lastTurn, seq } = this.state;
    return new Request(this, requestId, this.follow(lastTurn?.requestId === requestId ? lastTurn.firstSeq - 1 : seq));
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
  async close({ diff = false } = {}): Promise<WorktreeFate> {
    const told = (await perform(this, { kind: "close", diff })) as WorktreeFate | undefined;
    const { worktree, wantsWorktree } = this.state.spec;
    if (!worktree || wantsWorktree) return told ?? {};
    return (await import("../transport/system/worktree.ts")).dismissWorktree(worktree, { diff });
  }

  /** How many requests wait behind the one that is running. */
  async queueDepth(): Promise<number> {
    const size = await this.inbox.size();
    if (size === 0) return 0;
    const first = await this.inbox.next();
    const second = first && size > 1 ? await this.inbox.next(first.seq) : undefined;
    const { steered = [] } = this.state.openTurn ?? {};
    const isApart = (entry?: InboxEntry) => entry && this.isUnderway(entry) && !steered.includes(entry.requestId);
    return Math.max(0, size - steered.length - [first, second].filter(isApart).length);
  }

  /** The prompts that are waiting, oldest first. */
  async waiting(limit = Infinity): Promise<{ requestId: string; queuedAt: number; text: string }[]> {
    const rows = [];
    for await (const page of this.inbox.read()) {
      for (const { requestId, at, command } of page.filter((entry) => !this.isUnderway(entry))) {
        const text = command?.kind === "prompt" ? promptText(command.prompt) : "(a large prompt)";
        if (rows.push({ requestId, queuedAt: at, text: text.slice(0, PREVIEW_CHARS + 1) }) >= limit) return rows;
      }
    }
    return rows;
  }

  private tethered(work: Work): Work {
    const { options } = work;
    if (!options.permissions.asker) return work;
    const asker = this.connection.tether(this.state.spec.home);
    return { ...work, options: { ...options, permissions: { ...options.permissions, asker } } };
  }

  private async nudge(): Promise<void> {
    const { home, id } = this.state.spec;
    // A pooled session that waits for a slot has no owner, and gets one for a cancel only on this hint.
    if (this.hasSentControl && isPool(home)) this.connection.bus.hint(subjects.wake(home, id), undefined, urgent());
    await this.connection.ensureServed(home, { quiet: true });
  }

  /** An estimate, which is good enough only far from the limit. */
  private async roughSize(): Promise<number> {
    const { at, size } = this.reading;
    if (performance.now() - at > READING_MS || this.queueLimit - size < 2 * CONTESTED_PLACES)
      this.reading = { at: performance.now(), size: await this.inbox.size() };
    return this.reading.size++;
  }

  private isUnderway({ requestId, kind }: InboxEntry): boolean {
    const { openTurn, lastEnded } = this.state;
    return kind !== "prompt" || [openTurn?.requestId, lastEnded, ...(openTurn?.steered ?? [])].includes(requestId);
  }

  private async findEntry(matches: (entry: InboxEntry) => boolean): Promise<InboxEntry | undefined> {
    for await (const page of this.inbox.read()) {
      const entry = page.find(matches);
      if (entry) return entry;
    }
    return undefined;
  }

  private async enqueue(message: PackedCommand): Promise<void> {
    const [size] = await Promise.all([this.roughSize(), this.connection.requireRoom(message.whole.length)]);
    if (this.queueLimit - size >= CONTESTED_PLACES) return void (await this.inbox.publish(message));
    for (;;) {
      const lastSeq = await this.inbox.lastSeq();
      await this.refresh();
      if ((await this.queueDepth()) >= this.queueLimit) throw queueFull(this.queueLimit);
      if (await this.inbox.publish(message, lastSeq)) return;
    }
  }
}
