import { assign, enqueueActions, sendTo, setup } from "xstate";
import type { Job } from "../model/commands.ts";
import { type Failure, failureOf } from "../model/errors.ts";
import type { LaunchDifference } from "../model/launch.ts";
import { CANCELLED, completed, failed, INTERRUPTED, type Outcome } from "../model/outcome.ts";
import type { Reply } from "../model/reply.ts";
import { type AdapterInput, adapterMachine } from "./adapter.ts";
import { effect, listener } from "./effect.ts";
import { type KeeperInput, keeperOf, type Life, type RestartPolicy } from "./keeper.ts";

/** The conversation with whichever agent process is current. */
export interface SessionPort {
  /** Asks the host for room to run an agent. */
  awaitSlot(job: Job, listener: (event: { type: "slot.granted" }) => void): void;
  /** Gives up the slot, or the wait for one. */
  releaseSlot(): void;
  /** From here until `begin`, the host may ask for the slot back with `retire`. */
  rest(after: "turn" | "output"): void;
  /** Prepares a new agent process, with `job` begun on it. */
  launch(job: Job): Life<Omit<AdapterInput, "notify">>;
  compare(job: Job): { difference: LaunchDifference; canRestart: boolean };
  /** From here until `conclude`, the agent's traffic and its requests belong to `job`. */
  begin(job: Job): void;
  configure(): Promise<void>;
  call(): Promise<unknown>;
  commitPrompt(): Promise<void>;
  prompt(): Promise<Reply>;
  cancel(): void;
  /** Completes the outcome with what was seen during the job. */
  conclude(outcome: Outcome): Outcome;
  onSignal(listener: (signal: AgentSignal) => void): () => void;
}

/** `activity` is output while no prompt is open. `abort` ends the job with the given outcome. */
export type AgentSignal = { type: "activity" } | { type: "retire" } | { type: "abort"; outcome: Outcome };

export type SessionNotice =
  | { type: "job.prompted" }
  | { type: "job.finished"; outcome: Outcome; prompted: boolean }
  | { type: "session.dormant" };

export interface SessionInput {
  port: SessionPort;
  notify(notice: SessionNotice): void;
}

export interface SessionContext extends SessionInput {
  job?: Job;
  /** The job's outcome, once it is known. */
  ending?: Outcome;
  /** The job has had no agent of its own yet: if this one goes, it gets a new one. */
  awaitsAgent: boolean;
  draining?: boolean;
  prompted: boolean;
  attempts: number;
  settleMs: number;
  ttlMs: number;
}

export type SessionEvent =
  | AgentSignal
  | { type: "job"; job: Job }
  /** A job that has no agent yet is to get none. */
  | { type: "drain" }
  | { type: "slot.granted" }
  | { type: "adapter.ready" }
  | { type: "adapter.stopping" };

const ADAPTER_POLICY: RestartPolicy = { backoffMs: [50, 500], stableMs: 60_000, shutdownMs: 6000 };
const CANCEL_GRACE_MS = 2000;
const SETTLE_LIMIT_MS = 2000;

const OTHER_IDENTITY: Failure = {
  code: "RUNTIME",
  detailCode: "AGENT_IDENTITY_CONFLICT",
  origin: "queue",
  message: "The agent runs with other credentials, endpoints or MCP servers, and cannot reload after a restart.",
  hint: "Use the same ones as before, or start afresh with `sessions new`.",
};

const finishOnError = {
  target: "#session.live.finished",
  actions: { type: "end", params: ({ event }: { event: { error: unknown } }) => failed(failureOf(event.error)) },
} as const;

/** One conversation. It runs one job at a time, and starts, reuses or retires an agent as each job requires. */
export const sessionMachine = setup({
  types: { input: {} as SessionInput, context: {} as SessionContext, events: {} as SessionEvent },
  actors: {
    adapter: keeperOf(adapterMachine),
    call: effect(),
    prompt: effect<Reply>(),
    slot: listener<{ type: "slot.granted" }>(),
    signals: listener<AgentSignal>(),
  },
  actions: {
    accept: assign((_, job: Job) => ({
      job,
      awaitsAgent: true,
      prompted: false,
      attempts: 0,
      ttlMs: job.options.ttlMs,
    })),
    releaseSlot: ({ context }) => context.port.releaseSlot(),
    fallDormant: ({ context }) => context.notify({ type: "session.dormant" }),
    /** The first outcome stands: a turn that timed out stays timed out, however the agent then answers. */
    end: assign(({ context }, outcome: Outcome) => ({ ending: context.job && (context.ending ?? outcome) })),
    report: enqueueActions(({ context: { job, ending, prompted, port, notify }, enqueue }) => {
      if (job) enqueue(() => notify({ type: "job.finished", outcome: port.conclude(ending!), prompted }));
      enqueue.assign({ job: undefined, ending: undefined });
    }),
  },
  guards: {
    taintsAgent: (_, reply: Reply) => reply.taintsAgent,
    isDraining: ({ context }) => context.draining === true,
    needsNoSettling: ({ context }) => context.settleMs === 0,
    needsNewAgent: ({ context }) => context.job !== undefined && context.awaitsAgent && !context.ending,
    needsRestart: ({ context }) => {
      const { difference, canRestart } = context.port.compare(context.job!);
      return difference !== "none" && canRestart;
    },
    hasOtherIdentity: ({ context }) => context.port.compare(context.job!).difference === "identity",
    isPrompt: ({ context }) => context.job!.kind === "prompt",
    isCall: ({ context }) => context.job!.kind === "call",
    mayRetry: ({ context }, reply: Reply) =>
      reply.retryable && !context.ending && context.attempts <= (context.job!.options.retries ?? 0),
    expires: ({ context }) => context.ttlMs > 0,
  },
  delays: {
    ttl: ({ context }) => context.ttlMs,
    settle: ({ context }) => context.settleMs,
    settleLimit: ({ context }) => context.settleMs + SETTLE_LIMIT_MS,
    retry: ({ context }) => Math.min(1000 * 2 ** (context.attempts - 1), 10_000),
    cancelGrace: CANCEL_GRACE_MS,
  },
}).createMachine({
  id: "session",
  context: ({ input }) => ({ ...input, awaitsAgent: false, prompted: false, attempts: 0, settleMs: 0, ttlMs: 0 }),
  invoke: { src: "signals", input: ({ context }: { context: SessionContext }) => context.port.onSignal },
  on: { drain: { actions: assign({ draining: true }) } },
  initial: "dormant",
  states: {
    dormant: {
      on: { job: { target: "awaitingSlot", actions: { type: "accept", params: ({ event }) => event.job } } },
    },
    awaitingSlot: {
      invoke: {
        src: "slot",
        input:
          ({ context }: { context: SessionContext }) =>
          (send: (event: { type: "slot.granted" }) => void) => {
            context.port.awaitSlot(context.job!, send);
            return () => {};
          },
      },
      always: {
        guard: "isDraining",
        target: "dormant",
        actions: [{ type: "end", params: INTERRUPTED }, "releaseSlot", "fallDormant", "report"],
      },
      on: {
        "slot.granted": "live",
        abort: {
          target: "dormant",
          actions: [{ type: "end", params: ({ event }) => event.outcome }, "releaseSlot", "fallDormant", "report"],
        },
      },
    },
    live: {
      entry: assign({ awaitsAgent: false }),
      invoke: {
        id: "adapter",
        src: "adapter",
        input: ({ context, self }): KeeperInput<AdapterInput> => ({
          policy: ADAPTER_POLICY,
          newLife() {
            const { input, release } = context.port.launch(context.job!);
            return { input: { ...input, notify: (event) => self.send(event) }, release };
          },
          onCrash: () => self.send({ type: "adapter.stopping" }),
        }),
        onDone: [
          { guard: "needsNewAgent", target: "awaitingSlot", actions: "releaseSlot" },
          {
            target: "dormant",
            actions: [
              { type: "end", params: ({ event }) => (event.output.failure ? failed(event.output.failure) : CANCELLED) },
              "releaseSlot",
              "fallDormant",
              "report",
            ],
          },
        ],
      },
      initial: "starting",
      states: {
        starting: {
          on: {
            "adapter.ready": "working",
            abort: { target: "stopping", actions: { type: "end", params: ({ event }) => event.outcome } },
          },
        },
        idle: {
          after: { ttl: { guard: "expires", target: "stopping" } },
          on: {
            activity: { target: "idle", reenter: true, actions: ({ context }) => context.port.rest("output") },
            job: { target: "choosingAgent", actions: { type: "accept", params: ({ event }) => event.job } },
            retire: "stopping",
            "adapter.stopping": "stopping",
          },
        },
        choosingAgent: {
          always: [
            { guard: "needsRestart", target: "stopping" },
            { guard: "hasOtherIdentity", target: "finished", actions: { type: "end", params: failed(OTHER_IDENTITY) } },
            { target: "working", actions: ({ context }) => context.port.begin(context.job!) },
          ],
        },
        working: {
          initial: "configuring",
          on: {
            "adapter.stopping": "stopping",
            abort: { target: "finished", actions: { type: "end", params: ({ event }) => event.outcome } },
          },
          states: {
            configuring: {
              invoke: {
                src: "call",
                input: ({ context }) => context.port.configure,
                onDone: [
                  { guard: "isPrompt", target: "committing" },
                  { guard: "isCall", target: "calling" },
                  { target: "#session.live.finished", actions: { type: "end", params: completed() } },
                ],
                onError: finishOnError,
              },
              // A setting is in flight, so what the agent ends up with would be unknown.
              on: {
                abort: {
                  target: "#session.live.stopping",
                  actions: { type: "end", params: ({ event }) => event.outcome },
                },
              },
            },
            calling: {
              invoke: {
                src: "call",
                input: ({ context }) => context.port.call,
                onDone: {
                  target: "#session.live.finished",
                  actions: { type: "end", params: ({ event }) => completed(event.output) },
                },
                onError: finishOnError,
              },
            },
            committing: {
              entry: assign({ prompted: true }),
              invoke: { src: "call", input: ({ context }) => context.port.commitPrompt, onDone: "prompting" },
            },
            prompting: {
              entry: [
                assign({ awaitsAgent: false, attempts: ({ context }) => context.attempts + 1 }),
                ({ context }) => context.notify({ type: "job.prompted" }),
              ],
              invoke: {
                src: "prompt",
                input: ({ context }) => context.port.prompt,
                onDone: [
                  { guard: { type: "mayRetry", params: ({ event }) => event.output }, target: "backingOff" },
                  {
                    guard: { type: "taintsAgent", params: ({ event }) => event.output },
                    target: "#session.live.stopping",
                    actions: assign(({ context, event }) => afterReply(context, event.output)),
                  },
                  { target: "settling", actions: assign(({ context, event }) => afterReply(context, event.output)) },
                ],
              },
              initial: "running",
              states: {
                running: {
                  on: {
                    abort: { target: "cancelling", actions: { type: "end", params: ({ event }) => event.outcome } },
                  },
                },
                cancelling: {
                  entry: ({ context }) => context.port.cancel(),
                  after: { cancelGrace: "#session.live.stopping" },
                  on: { abort: {} },
                },
              },
            },
            backingOff: { after: { retry: "prompting" } },
            settling: {
              always: { guard: "needsNoSettling", target: "#session.live.finished" },
              after: { settleLimit: "#session.live.finished" },
              initial: "listening",
              states: {
                listening: {
                  after: { settle: "#session.live.finished" },
                  on: { activity: { target: "listening", reenter: true } },
                },
              },
            },
          },
        },
        finished: { entry: ["report", ({ context }) => context.port.rest("turn")], always: "idle" },
        stopping: {
          entry: sendTo("adapter", { type: "stop" }),
          on: {
            job: { actions: { type: "accept", params: ({ event }) => event.job } },
            abort: { actions: { type: "end", params: ({ event }) => event.outcome } },
          },
        },
      },
    },
  },
});

/** A plain cancel yields to the agent's own answer: the turn may have finished just before the cancel arrived. */
function afterReply({ ending }: SessionContext, { outcome, settleMs }: Reply): Partial<SessionContext> {
  if (!ending) return { ending: outcome, settleMs };
  return { ending: ending.error || outcome.error ? { ...ending, usage: outcome.usage } : outcome, settleMs: 0 };
}
