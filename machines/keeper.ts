import { type AnyActorLogic, type AnyEventObject, assign, fromPromise, sendTo, setup } from "xstate";
import { type Failure, failureOf } from "../model/errors.ts";

export interface RestartPolicy {
  /** The pause before each restart. Its length is the budget: one more crash is a failure. */
  backoffMs: readonly number[];
  /** A child that stays up this long earns its budget back. */
  stableMs: number;
  /** How long a child has to stop by itself before its resources are taken away. */
  shutdownMs: number;
}

/** One life of a child. A machine that throws does not stop its own children, so the keeper owns what it holds. */
export interface Life<Input = unknown> {
  input: Input;
  release(): Promise<void>;
}

/** How a child, or its keeper, ended. A child that throws has crashed too. */
export interface Exit {
  failure?: Failure;
  /** Another life might do better. */
  crashed?: boolean;
}

export interface KeeperInput<Input = unknown> {
  policy: RestartPolicy;
  newLife(): Life<Input>;
  onCrash?(failure: Failure, restarts: number): void;
}

export interface KeeperContext extends KeeperInput {
  life?: Life;
  restarts: number;
  exit: Exit;
  /** Of the latest life that crashed. */
  lastFailure?: Failure;
  stopRequested: boolean;
}

export type KeeperEvent = { type: "stop" } | { type: "tell"; event: AnyEventObject };

/** Runs one child, restarts it within a budget, and releases its resources however it ends. */
export const keeperMachine = setup({
  types: { input: {} as KeeperInput, context: {} as KeeperContext, events: {} as KeeperEvent, output: {} as Exit },
  actors: {
    child: undefined as unknown as AnyActorLogic,
    release: fromPromise(async ({ input }: { input: Life | undefined }) => input?.release()),
  },
  guards: {
    isPrepared: ({ context }) => context.life !== undefined,
    mayRestart: ({ context }) =>
      Boolean(context.exit.crashed) && !context.stopRequested && context.restarts < context.policy.backoffMs.length,
  },
  delays: {
    backoff: ({ context }) => context.policy.backoffMs[context.restarts]!,
    stable: ({ context }) => context.policy.stableMs,
    shutdown: ({ context }) => context.policy.shutdownMs,
  },
}).createMachine({
  id: "keeper",
  context: ({ input }) => ({ ...input, restarts: 0, exit: {}, stopRequested: false }),
  initial: "preparing",
  states: {
    preparing: {
      entry: assign(({ context }) => prepare(context)),
      always: [{ guard: "isPrepared", target: "running" }, { target: "ended" }],
    },
    running: {
      invoke: {
        id: "child",
        src: "child",
        input: ({ context }: { context: KeeperContext }) => context.life!.input,
        onDone: { target: "releasing", actions: assign({ exit: ({ event }) => (event.output as Exit) ?? {} }) },
        onError: {
          target: "releasing",
          actions: assign({ exit: ({ event }) => ({ failure: failureOf(event.error), crashed: true }) }),
        },
      },
      initial: "probation",
      on: {
        tell: { actions: sendTo("child", ({ event }) => event.event) },
        stop: ".stopping",
      },
      states: {
        probation: { after: { stable: "stable" } },
        stable: { entry: assign({ restarts: 0 }) },
        stopping: {
          entry: [assign({ stopRequested: true }), sendTo("child", { type: "stop" })],
          on: { stop: {} },
          after: { shutdown: "#keeper.releasing" },
        },
      },
    },
    releasing: {
      entry: ({ context: { exit, onCrash, restarts } }) => exit.crashed && onCrash?.(exit.failure!, restarts),
      invoke: {
        src: "release",
        input: ({ context }) => context.life,
        onDone: [{ guard: "mayRestart", target: "backingOff" }, { target: "ended" }],
        // What could not be released may still be running, so nothing is started beside it.
        onError: { target: "ended", actions: assign({ exit: ({ event }) => ({ failure: failureOf(event.error) }) }) },
      },
      on: { stop: { actions: assign({ stopRequested: true }) } },
    },
    backingOff: {
      entry: assign({ lastFailure: ({ context }) => context.exit.failure }),
      after: { backoff: { target: "preparing", actions: assign({ restarts: ({ context }) => context.restarts + 1 }) } },
      on: { stop: "ended" },
    },
    ended: { type: "final" },
  },
  output: ({ context }) => ({ failure: context.exit.failure }),
});

/** A throw in here would fail the keeper itself, and with it the parent. */
function prepare({ newLife }: KeeperContext): Pick<KeeperContext, "life" | "exit"> {
  try {
    return { life: newLife(), exit: {} };
  } catch (error) {
    return { life: undefined, exit: { failure: failureOf(error) } };
  }
}

export const keeperOf = (child: AnyActorLogic) => keeperMachine.provide({ actors: { child } });
