import type { AgentFacts } from "./agent-facts.ts";
import type { Tether } from "./commands.ts";
import type { Failure } from "./errors.ts";
import { historyKey, type LogEvent, type LogRecord, type Owner, type ParentRef, type ProcessExit } from "./events.ts";
import { sessionIdOf } from "./ids.ts";
import type { Outcome } from "./outcome.ts";
import type { Settings } from "./settings.ts";
import { addTotals, costSince, NO_USAGE, totalsOf, type UsageTotals } from "./usage.ts";

const REMEMBERED_PARENTS = 100;

/** What names a session for its users. At most one open session has a given scope. */
export interface Scope {
  /** The host or pool that holds the checkout, the agent's own history and its login. */
  home: string;
  /** A built-in agent's name, or any other agent's command line. */
  agent: string;
  cwd: string;
  name?: string;
}

/** Sent to the agent whenever the conversation is opened. */
export interface SessionOptions {
  model?: string;
  allowedTools?: string[];
  maxTurns?: number;
  systemPrompt?: string | { append: string };
  /** Absolute paths that the agent may work in, beside the session's own directory. */
  directories?: string[];
}

/** A git worktree that was made for one agent. */
export interface Worktree {
  root: string;
  /** The place inside it that matches the directory it was made from. */
  cwd: string;
  /** The root of the checkout that it was made from. */
  source: string;
  commit: string;
  /** The git tree that it began with: `commit` and the uncommitted changes. */
  tree: string;
}

export interface WorktreeDiff {
  files: string[];
  insertions: number;
  deletions: number;
  patch: string;
}

/** What became of a closed session's worktree. `kept` is its root, if it holds changes. */
export interface WorktreeFate {
  kept?: string;
  diff?: WorktreeDiff;
}

export interface SessionSpec extends Scope {
  id: string;
  createdAt: number;
  options?: SessionOptions;
  /** An existing ACP session to continue. */
  resume?: string;
  /** The ACP session that this one begins as a copy of. */
  forkOf?: string;
  /** Where the agent works, if not in `cwd`. */
  worktree?: Worktree;
  /** Its owner is to make the worktree, since the caller is on another host. */
  wantsWorktree?: boolean;
  /** Made for one `exec` by this caller. It has no scope, and its turn lasts no longer than the caller. */
  oneShot?: Tether;
  /** The one-shot's log is kept for a while after its turn, for subscribers. */
  kept?: boolean;
  importedFrom?: { recordId: string; cwd: string; exportedBy?: string; exportedAt?: string };
}

/** The fold of a session's log up to record `seq`. */
export interface SessionState {
  spec: SessionSpec;
  seq: number;
  bytes: number;
  history: { entries: number; lastKey?: string };
  lastUsedAt: number;
  closedAt?: number;
  owner?: Owner;
  /** The host that owned it last. */
  lastHost?: string;
  ownerFailure?: Failure;
  agent?: { pid: number; startedAt: number; ready: boolean };
  lastExit?: ProcessExit & { at: number; startedAt?: number; expected: boolean };
  acpSessionId?: string;
  agentSessionId?: string;
  /** `tentative`: a prompt was sent but nothing came back, so the agent may have saved nothing. */
  conversation: "empty" | "tentative" | "established";
  /** A turn has run to its end here, so an agent that reports usage has done so. */
  hasCompletedTurn?: boolean;
  facts: AgentFacts;
  settings: Settings;
  openTurn?: {
    requestId: string;
    prompted: boolean;
    /** The permission questions that await an answer: where each is in the log, by its id. */
    questions?: Record<string, number>;
    /** The prompts that have joined it, or may have. */
    steered?: string[];
  };
  lastTurn?: { requestId: string; firstSeq: number; at: number; parent?: ParentRef };
  /** The requests that its turns have delegated or wait for, and that have not ended. */
  children?: Record<string, { parent: string; waits: boolean; isOwn: boolean }>;
  /** What those that have ended spent. */
  delegated?: UsageTotals;
  /** What its own turns spent for the latest sessions that delegated to it, by their ids. */
  forParents?: Record<string, UsageTotals & { agent: string }>;
  /** The request that ended last. Its inbox entry may not have been removed yet. */
  lastEnded?: string;
  /** By UTC day, as `2027-01-31`. */
  usage: Record<string, UsageTotals>;
}

export function initialState(spec: SessionSpec): SessionState {
  return {
    spec,
    seq: 0,
    bytes: 0,
    history: { entries: 0 },
    closedAt: undefined,
    lastUsedAt: spec.createdAt,
    acpSessionId: spec.resume,
    conversation: spec.resume ? "established" : "empty",
    facts: {},
    settings: {},
    usage: {},
  };
}

/** What a log is folded onto when its summary is missing. Unless the log then says otherwise, the session is gone. */
export function unknownSession(id: string, home: string): SessionState {
  return { ...initialState({ id, home, agent: "", cwd: "", createdAt: 0 }), closedAt: 0 };
}

export const agentDirectory = (spec: SessionSpec): string => spec.worktree?.cwd ?? spec.cwd;

export function foldRecord(before: SessionState, record: LogRecord): SessionState {
  const state = { ...before, seq: record.seq, bytes: before.bytes + record.bytes };
  for (const event of record.events) Object.assign(state, changeFor(event, state, record));
  return state;
}

function changeFor(
  event: LogEvent,
  state: SessionState,
  { firstSeq, at }: LogRecord,
): Partial<SessionState> | undefined {
  switch (event.type) {
    case "session.created":
      return { ...initialState(event.spec), seq: state.seq, bytes: state.bytes };
    case "wire": {
      const lastKey = historyKey(event);
      return lastKey && lastKey !== state.history.lastKey
        ? {
            history: { entries: state.history.entries + 1, lastKey },
            ...(event.speaker === "assistant" &&
              event.requestId &&
              state.openTurn?.prompted && { conversation: "established" }),
          }
        : undefined;
    }
    case "session.configured":
      return { settings: event.settings, lastUsedAt: at };
    case "session.moved":
      return { spec: { ...state.spec, worktree: event.worktree } };
    case "session.renamed":
      return { spec: { ...state.spec, name: event.name } };
    case "session.closed":
    case "session.pruned":
      return { closedAt: state.closedAt ?? at };
    case "owner.claimed":
      return { owner: event.owner, lastHost: event.owner.host, ownerFailure: undefined, agent: undefined };
    case "owner.released":
      return { owner: undefined, agent: undefined };
    case "owner.failed":
      return { owner: undefined, agent: undefined, ownerFailure: event.error };
    case "agent.started":
      return { agent: { pid: event.pid, startedAt: at, ready: false }, lastExit: undefined };
    case "agent.opened":
      return {
        agent: state.agent && { ...state.agent, ready: true },
        acpSessionId: event.acpSessionId,
        agentSessionId: event.agentSessionId ?? state.agentSessionId,
        ...(state.spec.forkOf && { conversation: "established" }),
      };
    case "agent.reported": {
      const { cost } = event.facts;
      const spent = cost && { turns: 0, cost: { [cost.currency]: costSince(state.facts.cost, cost) } };
      return { facts: { ...state.facts, ...event.facts }, ...(spent && withUsage(state, at, spent)) };
    }
    case "agent.exited":
      return {
        agent: undefined,
        lastExit: { ...event.exit, at, startedAt: state.agent?.startedAt, expected: event.expected },
      };
    case "turn.started":
      return {
        openTurn: { requestId: event.requestId, prompted: false },
        lastTurn: { requestId: event.requestId, firstSeq, at, parent: event.parent },
        lastUsedAt: at,
      };
    case "turn.prompted":
      return {
        openTurn: { requestId: event.requestId, prompted: true },
        conversation: state.conversation === "empty" ? "tentative" : state.conversation,
      };
    case "turn.delegated": {
      const { requestId: parent, child, waits, isOwn } = event;
      return { children: { ...state.children, [child]: { parent, waits, isOwn } } };
    }
    case "delegation.ended": {
      const { [event.child]: _ended, ...children } = state.children ?? {};
      return { children, delegated: addTotals(state.delegated ?? NO_USAGE, event.spent ?? NO_USAGE) };
    }
    case "turn.steering":
      return (
        state.openTurn && {
          openTurn: { ...state.openTurn, steered: [...(state.openTurn.steered ?? []), event.requestId] },
        }
      );
    case "turn.steered":
      return event.taken ? undefined : withoutSteer(state, event.requestId);
    case "turn.ended": {
      if (state.openTurn?.requestId !== event.requestId)
        return { lastEnded: event.requestId, ...withoutSteer(state, event.requestId) };
      const { prompted } = state.openTurn;
      const { status, stopReason } = event.outcome;
      // A turn can also fail after its answer, as when it has passed its budget.
      const ranToEnd =
        status === "completed" || (stopReason === "end_turn" && event.outcome.error?.code === "BUDGET_EXCEEDED");
      return {
        ...(prompted && withParentsShare(state, event.outcome)),
        openTurn: undefined,
        lastEnded: event.requestId,
        lastUsedAt: at,
        ...(prompted && ranToEnd && { conversation: "established", hasCompletedTurn: true }),
        ...(prompted && withUsage(state, at, { turns: 1, tokens: event.outcome.usage })),
      };
    }
    case "permission.asked":
      return (
        state.openTurn && {
          openTurn: { ...state.openTurn, questions: { ...state.openTurn.questions, [event.question.id]: firstSeq } },
        }
      );
    case "permission.decided": {
      const { [event.id]: answered, ...questions } = state.openTurn?.questions ?? {};
      return answered === undefined ? undefined : { openTurn: { ...state.openTurn!, questions } };
    }
    case "command.ended":
      return { lastEnded: event.requestId };
    default:
      return undefined;
  }
}

function withParentsShare(
  { lastTurn, forParents }: SessionState,
  { usage, cost }: Outcome,
): Partial<SessionState> | undefined {
  if (!lastTurn?.parent) return undefined;
  const id = sessionIdOf(lastTurn.parent.requestId) ?? "";
  const share = { ...addTotals(forParents?.[id] ?? NO_USAGE, totalsOf(usage, cost)), agent: lastTurn.parent.agent };
  const others = Object.entries(forParents ?? {}).filter(([other]) => other !== id);
  return { forParents: Object.fromEntries([...others.slice(1 - REMEMBERED_PARENTS), [id, share]]) };
}

function withoutSteer({ openTurn }: SessionState, requestId: string): Partial<SessionState> | undefined {
  return openTurn?.steered && { openTurn: { ...openTurn, steered: openTurn.steered.filter((id) => id !== requestId) } };
}

function withUsage({ usage }: SessionState, at: number, spent: UsageTotals): Pick<SessionState, "usage"> {
  const day = new Date(at).toISOString().slice(0, 10);
  return { usage: { ...usage, [day]: addTotals(usage[day] ?? NO_USAGE, spent) } };
}

export const totalUsage = (state: SessionState): UsageTotals => Object.values(state.usage).reduce(addTotals, NO_USAGE);

export const isOpen = (state: SessionState): boolean => state.closedAt === undefined;

export type Activity = "closed" | "failed" | "dormant" | "starting" | "asking" | "working" | "ready";

/** Whatever a supervisor that is not live left in the log is no longer running. */
export function activityOf(state: SessionState, isLive: (boot: string) => boolean): Activity {
  if (!isOpen(state)) return "closed";
  if (state.ownerFailure) return "failed";
  if (!state.owner || !isLive(state.owner.boot)) return "dormant";
  if (state.agent && !state.agent.ready) return "starting";
  if (Object.keys(state.openTurn?.questions ?? {}).length > 0) return "asking";
  if (state.openTurn) return state.agent ? "working" : "starting";
  return state.agent ? "ready" : "dormant";
}
