import { assign, enqueueActions, sendTo, setup } from "xstate";
import { type AnswerCommand, type Entry, isWork, type Job, type WorkEntry } from "../model/commands.ts";
import { failureOf } from "../model/errors.ts";
import type { ParentRef } from "../model/events.ts";
import { CANCELLED, completed, failed, INTERRUPTED, type Outcome, SESSION_CLOSED, timedOut } from "../model/outcome.ts";
import { isOpen, type SessionState } from "../model/session.ts";
import { effect, listener } from "./effect.ts";
import type { Exit } from "./keeper.ts";
import { sessionMachine, type SessionNotice, type SessionPort } from "./session.ts";

/** One session's inbox and log. */
export interface OwnerPort {
  /** Makes this the log's only writer, and gives the state that the last one left. Nothing if that one is alive. */
  claim(): Promise<SessionState | undefined>;
  /** Delivers each request that has not ended, once, in inbox order. */
  listen(listener: (event: InboxEvent) => void): () => void;
  /** Looks for new entries. `upTo` is the newest one's position, where that is known. */
  wake(upTo?: number): void;
  load(entry: WorkEntry): Promise<Job>;
  startTurn(requestId: string, parent?: ParentRef): void;
  /** Offers a queued prompt to the running turn. It keeps its place in the queue, in case that does not take it. */
  steer(entry: WorkEntry): void;
  /** The prompts that have joined this turn. They end with it. */
  joinedTo(requestId: string): string[];
  /** Stores the outcome, then removes the request from the inbox. */
  end(request: Pick<Entry, "kind" | "requestId">, outcome: Outcome): Promise<void>;
  answer(command: AnswerCommand): boolean;
  rename(name: string): void;
  /** Gives the value of the `close` commands. */
  close(options: { diff: boolean }): Promise<unknown>;
  suspend(): void;
  /** The agent goes on only if the log still takes this owner's writes. */
  resume(): void;
  release(): Promise<void>;
}

/** `broken`: the log or inbox can no longer be used, as when another owner has claimed it. */
export type InboxEvent = { type: "entries"; entries: Entry[] } | { type: "broken"; error: unknown };

export interface OwnerInput {
  port: OwnerPort;
  session: SessionPort;
  /** `whenIdle` lets the queue drain first. */
  leaving?: "now" | "whenIdle";
}

export interface OwnerContext extends OwnerInput, Exit {
  cutOff?: string;
  queue: WorkEntry[];
  /** Those of the queue that want to join a running turn, and have not been offered to one. */
  steers: WorkEntry[];
  current?: WorkEntry;
  outcome?: Outcome;
  /** The current turn can no longer be run by another owner. */
  prompted: boolean;
  /** Cancels of a current job that could. They stay in the inbox until it has ended, so that no crash forgets them. */
  cancels: Entry[];
  /** `close` and `retire` commands, which end once the agent has gone. */
  awaitingExit: Entry[];
  phase: "open" | "closing" | "closed";
  closedWith?: unknown;
  agentLive: boolean;
}

export type OwnerEvent =
  | InboxEvent
  | SessionNotice
  | { type: "wake"; upTo?: number }
  | { type: "stop" }
  | { type: "yield" }
  /** Like `stop`, but a turn that has its agent runs to its end. */
  | { type: "drain" }
  | { type: "suspend" }
  | { type: "resume" }
  | { type: "withdraw"; requestId: string; outcome: Outcome }
  | { type: "abort"; outcome: Outcome };

/** How long an owner with no agent waits for more work before it lets the session go. */
const LINGER_MS = 500;

/** Owns one session's queue: runs its work in inbox order, each piece at most once, and records how each ended. */
export const queueOwnerMachine = setup({
  types: { input: {} as OwnerInput, context: {} as OwnerContext, events: {} as OwnerEvent, output: {} as Exit },
  actors: {
    session: sessionMachine,
    claim: effect<SessionState | undefined>(),
    load: effect<Job>(),
    call: effect(),
    inbox: listener<InboxEvent>(),
  },
  actions: {
    admit: enqueueActions(({ context, enqueue }, entries: Entry[]) => {
      let { queue, phase } = context;
      queue = [...queue];
      const end = (entry: Entry, outcome: Outcome) => enqueue(() => void context.port.end(entry, outcome));
      const withdraw = (requestId: string, outcome: Outcome, delay?: number) =>
        enqueue.raise({ type: "withdraw", requestId, outcome }, delay === undefined ? {} : { delay, id: requestId });
      const [awaitingExit, cancels, steers] = [[...context.awaitingExit], [...context.cancels], [...context.steers]];
      for (const entry of entries) {
        if (isWork(entry)) {
          if (phase !== "open") end(entry, SESSION_CLOSED);
          else if (entry.timeout && entry.timeout.remainingMs <= 0) end(entry, timedOut(entry.timeout.totalMs));
          else {
            queue.push(entry);
            if (entry.steer) steers.push(entry);
            if (entry.timeout) withdraw(entry.requestId, timedOut(entry.timeout.totalMs), entry.timeout.remainingMs);
          }
        } else if (entry.kind === "cancel") {
          const queued = queue.find(({ requestId }) => requestId === entry.target);
          const running = !entry.onlyIfQueued && context.current?.requestId === entry.target;
          if (queued) {
            queue = queue.filter((other) => other !== queued);
            end(queued, CANCELLED);
          } else if (running) withdraw(entry.target, CANCELLED);
          if (running && !context.prompted) cancels.push(entry);
          else end(entry, completed(running || queued !== undefined));
        } else if (entry.kind === "answer") {
          enqueue(() => void context.port.end(entry, completed(context.port.answer(entry))));
        } else if (entry.kind === "rename") {
          enqueue(() => context.port.rename(entry.name));
          end(entry, completed());
        } else {
          awaitingExit.push(entry);
          if (entry.kind === "retire" || phase !== "open") continue;
          phase = "closing";
          for (const queued of queue.splice(0)) end(queued, CANCELLED);
          if (context.current) withdraw(context.current.requestId, CANCELLED);
        }
      }
      enqueue.assign({ queue, phase, awaitingExit, cancels, steers });
    }),
    withdraw: enqueueActions(
      ({ context, enqueue }, { requestId, outcome }: { requestId: string; outcome: Outcome }) => {
        if (context.current?.requestId === requestId) return enqueue.raise({ type: "abort", outcome });
        const queued = context.queue.find((entry) => entry.requestId === requestId);
        if (!queued) return;
        enqueue.assign({ queue: context.queue.filter((entry) => entry !== queued) });
        enqueue(() => void context.port.end(queued, outcome));
      },
    ),
    dispatch: enqueueActions(({ context, enqueue }, job: Job) => {
      if (job.kind === "prompt") enqueue(() => context.port.startTurn(job.requestId, job.options.parent));
      enqueue.sendTo("session", { type: "job", job });
    }),
    offerSteers: enqueueActions(({ context: { steers, queue, port }, enqueue }) => {
      for (const entry of steers) if (queue.includes(entry)) enqueue(() => port.steer(entry));
      enqueue.assign({ steers: [] });
    }),
    // Before their end is stored, or a cancel or time limit in between would end them a second time.
    dropJoined: assign(({ context: { queue, port, current } }) => {
      const joined = port.joinedTo(current!.requestId);
      return { queue: joined.length > 0 ? queue.filter(({ requestId }) => !joined.includes(requestId)) : queue };
    }),
    clearCurrent: enqueueActions(({ context, enqueue }) => {
      enqueue.cancel(context.current!.requestId);
      for (const cancel of context.cancels) enqueue(() => void context.port.end(cancel, completed(true)));
      enqueue.assign({ current: undefined, outcome: undefined, prompted: false, cancels: [] });
    }),
  },
  guards: {
    stoppedUnprompted: (_, job: { prompted: boolean; outcome: Outcome }) =>
      !job.prompted && job.outcome.error === INTERRUPTED.error,
    cancelledUnprompted: ({ context }, job: { prompted: boolean }) => !job.prompted && context.cancels.length > 0,
    isHeldByAnother: (_, state?: SessionState) => !state,
    hasCutOffTurn: ({ context }) => context.cutOff !== undefined,
    isReadyToClose: ({ context }) => !context.agentLive && context.phase === "closing",
    mustLeave: ({ context }) => context.leaving === "now",
    canSteer: ({ context }) => context.prompted && context.steers.length > 0,
    hasWork: ({ context }) => context.queue.length > 0,
    wantsAgentGone: ({ context }) => context.awaitingExit.length > 0 || context.leaving !== undefined,
    isClosed: ({ context }) => context.phase === "closed",
    agentIsGone: ({ context }) => !context.agentLive,
  },
  delays: { linger: LINGER_MS },
}).createMachine({
  id: "owner",
  context: ({ input }) => ({
    ...input,
    queue: [],
    steers: [],
    awaitingExit: [],
    cancels: [],
    prompted: false,
    phase: "open",
    agentLive: false,
  }),
  on: {
    stop: { actions: assign({ leaving: "now" }) },
    drain: { actions: assign({ leaving: "now" }) },
    yield: { actions: assign({ leaving: ({ context }) => context.leaving ?? "whenIdle" }) },
  },
  initial: "claiming",
  states: {
    claiming: {
      invoke: {
        src: "claim",
        input: ({ context }) => context.port.claim,
        onDone: [
          { guard: { type: "isHeldByAnother", params: ({ event }) => event.output }, target: "released" },
          {
            target: "claimed",
            actions: assign(({ event: { output: state } }) => ({
              phase: isOpen(state!) ? "open" : "closed",
              cutOff: state!.openTurn?.prompted ? state!.openTurn.requestId : undefined,
            })),
          },
        ],
      },
    },
    claimed: {
      always: [{ guard: "hasCutOffTurn", target: "recovering" }, { target: "owning" }],
    },
    recovering: {
      invoke: {
        src: "call",
        input:
          ({ context }) =>
          () =>
            context.port.end({ kind: "prompt", requestId: context.cutOff! }, INTERRUPTED),
        onDone: "owning",
      },
    },
    owning: {
      invoke: [
        { src: "inbox", input: ({ context }: { context: OwnerContext }) => context.port.listen },
        {
          id: "session",
          src: "session",
          input: ({ context, self }) => ({
            port: context.session,
            notify: (notice: SessionNotice) => self.send(notice),
          }),
        },
      ],
      on: {
        wake: { actions: ({ context, event }) => context.port.wake(event.upTo) },
        entries: { actions: { type: "admit", params: ({ event }) => event.entries } },
        withdraw: { actions: { type: "withdraw", params: ({ event }) => event } },
        suspend: { actions: ({ context }) => context.port.suspend() },
        resume: { actions: ({ context }) => context.port.resume() },
        "session.dormant": { actions: assign({ agentLive: false }) },
        broken: {
          target: "released",
          actions: assign(({ event }) => ({ failure: failureOf(event.error), crashed: true })),
        },
      },
      initial: "reading",
      states: {
        reading: {
          always: { guard: "mustLeave", target: "#owner.releasing" },
          on: { entries: { target: "waiting", actions: { type: "admit", params: ({ event }) => event.entries } } },
        },
        waiting: {
          always: [
            { guard: "mustLeave", target: "retiring" },
            { guard: "hasWork", target: "loading" },
            { guard: "wantsAgentGone", target: "retiring" },
          ],
          initial: "warm",
          states: {
            warm: { always: { guard: "agentIsGone", target: "cold" } },
            cold: { after: { linger: "#owner.releasing" } },
          },
        },
        loading: {
          entry: assign(({ context: { queue } }) => ({ current: queue[0], queue: queue.slice(1) })),
          invoke: {
            src: "load",
            input:
              ({ context }) =>
              () =>
                context.port.load(context.current!),
            onDone: [
              { guard: "mustLeave", target: "waiting", actions: "clearCurrent" },
              { target: "running", actions: { type: "dispatch", params: ({ event }) => event.output } },
            ],
            onError: {
              target: "recording",
              actions: assign({ outcome: ({ event }) => failed(failureOf(event.error)) }),
            },
          },
          on: { abort: { target: "recording", actions: assign({ outcome: ({ event }) => event.outcome }) } },
        },
        running: {
          entry: assign({ agentLive: true }),
          always: { guard: "canSteer", actions: "offerSteers" },
          on: {
            abort: { actions: sendTo("session", ({ event }) => event) },
            stop: { actions: [assign({ leaving: "now" }), sendTo("session", { type: "abort", outcome: INTERRUPTED })] },
            drain: { actions: [assign({ leaving: "now" }), sendTo("session", { type: "drain" })] },
            "job.prompted": { actions: assign({ prompted: true }) },
            "job.finished": [
              {
                guard: { type: "cancelledUnprompted", params: ({ event }) => event },
                target: "recording",
                actions: assign({ outcome: CANCELLED }),
              },
              // Stopped before the prompt could reach the agent: it stays in the inbox for the next owner.
              {
                guard: { type: "stoppedUnprompted", params: ({ event }) => event },
                target: "waiting",
                actions: "clearCurrent",
              },
              { target: "recording", actions: assign({ outcome: ({ event }) => event.outcome }) },
            ],
          },
        },
        recording: {
          entry: "dropJoined",
          invoke: {
            src: "call",
            input:
              ({ context }) =>
              () =>
                context.port.end(context.current!, context.outcome!),
            onDone: { target: "waiting", actions: "clearCurrent" },
          },
        },
        retiring: {
          entry: sendTo("session", { type: "retire" }),
          always: [
            { guard: "isReadyToClose", target: "closing" },
            { guard: "agentIsGone", target: "retired" },
          ],
        },
        closing: {
          invoke: {
            src: "call",
            input:
              ({ context: { port, awaitingExit } }) =>
              () =>
                port.close({ diff: awaitingExit.some((entry) => entry.kind === "close" && entry.diff === true) }),
            onDone: {
              target: "retired",
              actions: assign(({ event }) => ({ phase: "closed", closedWith: event.output })),
            },
          },
        },
        retired: {
          entry: enqueueActions(({ context, enqueue }) => {
            for (const entry of context.awaitingExit)
              enqueue(() => void context.port.end(entry, completed(context.closedWith)));
            enqueue.assign({ awaitingExit: [] });
          }),
          always: [
            { guard: "wantsAgentGone", target: "#owner.releasing" },
            { guard: "isClosed", target: "#owner.releasing" },
            { target: "waiting" },
          ],
        },
      },
    },
    releasing: { invoke: { src: "call", input: ({ context }) => context.port.release, onDone: "released" } },
    released: { type: "final" },
  },
  output: ({ context: { failure, crashed } }) => ({ failure, crashed }),
});
