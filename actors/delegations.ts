import { setTimeout as sleep } from "node:timers/promises";
import type { Answer } from "../model/commands.ts";
import { type Child, cycleError, inheritanceOf } from "../model/delegation.ts";
import { runtimeError } from "../model/errors.ts";
import type { Outcome } from "../model/outcome.ts";
import type { PermissionQuestion } from "../model/permissions.ts";
import { addTotals, NO_USAGE, totalsOf, type UsageTotals } from "../model/usage.ts";
import type { LinkHandlers } from "../transport/system/parent-link.ts";
import { ignoreRejection } from "./batcher.ts";
import type { Journal } from "./journal.ts";
import type { AgentHost } from "./services/scope.ts";
import type { Turn } from "./turn.ts";

/** A child as its parent's host reaches it, which is as any client would. */
export interface ChildPort {
  /** Whether it would have to wait for one of these turns to end. */
  isBehind(turns: string[]): Promise<boolean>;
  hasEnded(): Promise<boolean>;
  /** Gives nothing if it was never stored. `cancelOn` cancels it. */
  follow(
    ask?: (question: PermissionQuestion, signal: AbortSignal) => Promise<Answer>,
    cancelOn?: AbortSignal,
  ): Promise<Outcome | undefined>;
  /** Stops following, once a cancel has been stored. */
  close(): Promise<void>;
}

export type ReachChild = (child: Child) => Promise<ChildPort>;

export interface Delegator {
  journal(): Journal;
  host: AgentHost;
  /** The running turn, or else the last, whose limits still bind the agent. */
  turn(): Turn;
  environment(): Record<string, string>;
  /** A child has spent this. */
  charge(spent: UsageTotals): void;
}

interface OpenChild {
  parent: string;
  isOwn: boolean;
  cancel: AbortController;
  port: Promise<ChildPort>;
  over: Promise<void>;
}

const CLOSING_MS = 2000;
const REMEMBERED_TURNS = 100;

/** One session's children: what they inherit, their cancels, their questions and what they spend. */
export class Delegations implements LinkHandlers {
  private readonly parent: Delegator;
  private readonly open = new Map<string, OpenChild>();
  private readonly calledOff = new Set<string>();
  private disposed = false;

  constructor(parent: Delegator) {
    this.parent = parent;
  }

  inherit = () => {
    const turn = this.parent.turn();
    this.requireGoing(turn.job.requestId);
    return inheritanceOf(turn.job, this.parent.journal().state.spec, turn.meter?.remaining());
  };

  environment = () => this.parent.environment();

  adopt: LinkHandlers["adopt"] = async ({ child, parent: named }, stored) => {
    const { job } = this.parent.turn();
    const { requestId, waits, isPrompt } = child;
    const parent = named ?? job.requestId;
    this.requireGoing(parent);
    const waiting = waits && parent === job.requestId ? [...(job.options.parent?.waiting ?? []), parent] : [];
    // Somebody else's turn that is only waited for is neither cancelled with ours nor charged to it.
    const isOwn = this.open.get(requestId)?.isOwn ?? named !== undefined;
    const logged = this.parent
      .journal()
      .commit({ type: "turn.delegated", requestId: parent, child: requestId, waits, isOwn, isPrompt });
    if (!this.open.has(requestId)) this.follow(child, parent, isOwn, stored);
    // It is logged first, so that of two turns that prompt each other at once, at least one sees the other.
    await logged;
    if (waiting.length > 0 && (await (await this.open.get(requestId)?.port)?.isBehind(waiting))) throw cycleError();
    this.requireGoing(parent);
    return waiting;
  };

  /** Takes up the children that an earlier owner left. Those of a turn that was cut off are cancelled. */
  resume(): void {
    const { children = {}, openTurn } = this.parent.journal().state;
    for (const [requestId, { parent, isOwn }] of Object.entries(children))
      this.follow({ requestId, waits: false }, parent, isOwn);
    if (openTurn?.prompted) this.callOff(openTurn.requestId);
  }

  /** Cancels the children of that turn, or with none named all of them. */
  callOff(turn?: string): void {
    if (turn) this.calledOff.add(turn);
    if (this.calledOff.size > REMEMBERED_TURNS) this.calledOff.delete(this.calledOff.values().next().value!);
    for (const { parent, cancel } of this.open.values()) if (!turn || parent === turn) cancel.abort();
  }

  /** Resolves once what the children that have ended spent is counted. Nothing if there are none. */
  settled(): Promise<unknown> | undefined {
    if (this.open.size === 0) return undefined;
    return Promise.allSettled(
      [...this.open.values()].map(async ({ port, over }) => (await (await port).hasEnded()) && over),
    );
  }

  async dispose(): Promise<void> {
    this.disposed = true;
    if (this.open.size === 0) return;
    const closing = [...this.open.values()].map(async ({ port }) => (await port).close());
    await Promise.race([Promise.allSettled(closing), sleep(CLOSING_MS, undefined, { ref: false })]);
  }

  private follow(child: Child, parent: string, isOwn: boolean, stored?: Promise<unknown>): void {
    const { host, journal, turn, charge } = this.parent;
    const [{ requestId }, cancel, port] = [child, new AbortController(), host.reachChild(child)];
    const repay = host.slot?.lend(child.key);
    const ask = async (question: PermissionQuestion, signal: AbortSignal) => {
      const { id: _id, request, preview, forParent: _forParent, ...action } = question;
      return (await turn().gate.authorize(action, { request, preview: async () => preview, signal })).answer;
    };
    const follow = async () => {
      const reached = await port;
      try {
        await stored;
        return await reached.follow(isOwn ? ask : undefined, isOwn ? cancel.signal : undefined);
      } finally {
        void reached.close().catch(ignoreRejection);
      }
    };
    const end = (outcome: Outcome | undefined) => {
      const spent = outcome && isOwn ? spentBy(outcome) : undefined;
      journal().append({ type: "delegation.ended", child: requestId, spent });
      if (spent) charge(spent);
    };
    // One that cannot be followed stays in the log, for the next owner.
    const over = follow()
      .then((outcome) => (this.disposed ? undefined : end(outcome)), ignoreRejection)
      .finally(() => (this.open.delete(requestId), repay?.()));
    this.open.set(requestId, { parent, isOwn, cancel, port, over });
  }

  private requireGoing(turn: string): void {
    if (this.calledOff.has(turn))
      throw runtimeError("PARENT_CANCELLED", "The parent turn has been cancelled, so it can delegate no more.");
  }
}

const spentBy = ({ usage, cost, delegated = NO_USAGE }: Outcome): UsageTotals =>
  addTotals(delegated, totalsOf(usage, cost));
