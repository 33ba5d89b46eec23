import { assign, setup } from "xstate";
import { type Failure, failureOf } from "../model/errors.ts";
import type { RunEnding } from "../model/flow/events.ts";
import { effect, listener } from "./effect.ts";
import type { StepEvent } from "./flow-step.ts";
import type { Exit } from "./keeper.ts";

/** One run's inbox, log and code. */
export interface FlowPort {
  /** Reads the log, and makes this its only writer. */
  claim(): Promise<void>;
  listen(listener: (event: FlowNews) => void): () => void;
  wake(): void;
  /** What the inbox asks for next. `walk` is a leg to begin or to go on with; `cancel` ends a run that stands still. */
  next(): Promise<"walk" | "cancel" | undefined>;
  /** Loads the flow, checks it, and stores the leg's beginning. */
  begin(): Promise<void>;
  /** Gives how the leg ended, or nothing if it was left for the next supervisor. */
  walk(): Promise<RunEnding | undefined>;
  /** Reaches the load or the steps that are under way, and keeps others from starting. */
  tell(event: StepEvent): void;
  /** Stores why the leg could not begin. A run that was already going ends as interrupted. */
  refuse(failure: Failure): Promise<void>;
  /** Ends the processes, writes the directory, and then stores the end. */
  end(ending: RunEnding): Promise<void>;
  release(): Promise<void>;
}

export type FlowNews = { type: "cancel" } | { type: "broken"; error: unknown };

export interface FlowInput {
  port: FlowPort;
}

interface Context extends FlowInput, Exit {
  leaving?: boolean;
  cancelled?: boolean;
  refusal?: Failure;
  ending?: RunEnding;
}

export type FlowRunEvent = FlowNews | { type: "wake" } | { type: "stop" } | { type: "drain" };

const RUN_CANCELLED: RunEnding = {
  status: "cancelled",
  error: { code: "RUNTIME", origin: "runtime", detailCode: "FLOW_CANCELLED", message: "The run was cancelled." },
};

/** One flow run under a supervisor. It takes each leg from the inbox, walks it to its end, and leaves when there is no other. */
export const flowRunMachine = setup({
  types: { input: {} as FlowInput, context: {} as Context, events: {} as FlowRunEvent, output: {} as Exit },
  actors: {
    call: effect(),
    next: effect<Awaited<ReturnType<FlowPort["next"]>>>(),
    walk: effect<RunEnding | undefined>(),
    news: listener<FlowNews>(),
  },
  actions: {
    tell: ({ context }, type: StepEvent["type"]) => context.port.tell({ type }),
    leave: assign({ leaving: true }),
  },
  guards: {
    mustLeave: ({ context }) => context.leaving === true,
    wasCancelled: ({ context }) => context.cancelled === true,
    asks: (_, { order, wanted }: { order?: string; wanted: string }) => order === wanted,
    hasEnded: (_, ending?: RunEnding) => ending !== undefined,
  },
}).createMachine({
  id: "flow",
  context: ({ input }) => input,
  invoke: { src: "news", input: ({ context }: { context: Context }) => context.port.listen },
  on: {
    wake: { actions: ({ context }) => context.port.wake() },
    stop: { actions: "leave" },
    drain: { actions: "leave" },
    broken: {
      target: ".released",
      actions: assign(({ event }) => ({ failure: failureOf(event.error), crashed: true })),
    },
  },
  initial: "claiming",
  states: {
    claiming: { invoke: { src: "call", input: ({ context }) => context.port.claim, onDone: "reading" } },
    reading: {
      entry: assign({ cancelled: false }),
      invoke: {
        src: "next",
        input: ({ context }) => context.port.next,
        onDone: [
          { guard: "mustLeave", target: "releasing" },
          {
            guard: { type: "asks", params: ({ event }) => ({ order: event.output, wanted: "walk" }) },
            target: "going",
          },
          {
            guard: { type: "asks", params: ({ event }) => ({ order: event.output, wanted: "cancel" }) },
            target: "ending",
            actions: assign({ ending: RUN_CANCELLED }),
          },
          { target: "releasing" },
        ],
      },
    },
    going: {
      on: {
        cancel: { actions: [assign({ cancelled: true }), { type: "tell", params: "cancel" }] },
        stop: { actions: ["leave", { type: "tell", params: "leave" }] },
        drain: { actions: ["leave", { type: "tell", params: "pause" }] },
      },
      initial: "loading",
      states: {
        loading: {
          invoke: {
            src: "call",
            input: ({ context }) => context.port.begin,
            onDone: "walking",
            onError: [
              { guard: "wasCancelled", target: "#flow.ending", actions: assign({ ending: RUN_CANCELLED }) },
              { guard: "mustLeave", target: "#flow.releasing" },
              { target: "#flow.refusing", actions: assign({ refusal: ({ event }) => failureOf(event.error) }) },
            ],
          },
        },
        walking: {
          invoke: {
            src: "walk",
            input: ({ context }) => context.port.walk,
            onDone: [
              {
                guard: { type: "hasEnded", params: ({ event }) => event.output },
                target: "#flow.ending",
                actions: assign({ ending: ({ event }) => event.output }),
              },
              { guard: "wasCancelled", target: "#flow.ending", actions: assign({ ending: RUN_CANCELLED }) },
              { target: "#flow.releasing" },
            ],
          },
        },
      },
    },
    refusing: {
      invoke: {
        src: "call",
        input:
          ({ context }) =>
          () =>
            context.port.refuse(context.refusal!),
        onDone: "reading",
      },
    },
    ending: {
      invoke: {
        src: "call",
        input:
          ({ context }) =>
          () =>
            context.port.end(context.ending!),
        onDone: "reading",
      },
    },
    releasing: { invoke: { src: "call", input: ({ context }) => context.port.release, onDone: "released" } },
    released: { type: "final" },
  },
  output: ({ context: { failure, crashed } }) => ({ failure, crashed }),
});
