import { assign, setup } from "xstate";
import type { Ending } from "../model/flow/events.ts";
import type { RetryPolicy } from "../model/flow/types.ts";
import { timedOut } from "../model/outcome.ts";
import { effect } from "./effect.ts";

/** Why an attempt is to stop. After `leave` nothing is recorded, and the next supervisor takes it up. */
export type Halt = "cancel" | "timeout" | "leave";

/** The attempts at one step. */
export interface StepPort {
  /** Begins one, or takes up the one that was left open. It ends only when its processes have gone, and never rejects. */
  attempt(): Promise<Ending | undefined>;
  halt(reason: Halt): void;
  record(ending: Ending): void;
}

export interface StepInput {
  port: StepPort;
  /** Absent or 0 for no limit. */
  timeoutMs?: number;
  retry?: RetryPolicy;
  /** Earlier attempts that count against `retry`. */
  failures: number;
}

interface Context extends StepInput {
  halted?: Halt;
  /** No further attempt may begin. */
  isLast?: boolean;
  ending?: Ending;
}

/** `pause` lets the attempt in hand finish. */
export type StepEvent = { type: "cancel" } | { type: "leave" } | { type: "pause" };

/** A step whose process is killed every time must not be run for ever. */
const HARMLESS_ATTEMPTS = 3;
const CANCELLED: Ending = {
  outcome: "cancelled",
  error: { code: "RUNTIME", origin: "runtime", detailCode: "FLOW_CANCELLED", message: "Cancelled" },
};

/** Runs a step to its result: within its time limit, and again if its policy says so. It gives no ending if it was left. */
export const stepMachine = setup({
  types: { input: {} as StepInput, context: {} as Context, events: {} as StepEvent, output: {} as { ending?: Ending } },
  actors: { attempt: effect<Ending | undefined>() },
  actions: {
    halt: assign(({ context }, reason: Halt) => ({
      halted: context.halted ?? reason,
      isLast: context.isLast || reason !== "timeout",
    })),
    conclude: assign(({ context }, ending: Ending | undefined) => ({
      ending: endingOf(context, ending),
      failures: context.failures + 1,
    })),
  },
  guards: {
    hasLimit: ({ context }) => Boolean(context.timeoutMs),
    wasLeft: ({ context }) => context.ending === undefined,
    mayRetry: ({ context: { ending, failures, retry } }) =>
      ending!.outcome !== "ok" &&
      ending!.outcome !== "cancelled" &&
      failures < Math.max(retry?.attempts ?? 1, ending!.harmless ? HARMLESS_ATTEMPTS : 1),
    mustStop: ({ context }) => context.isLast === true,
  },
  delays: {
    limit: ({ context }) => context.timeoutMs ?? 0,
    backoff: ({ context: { retry, failures, ending } }) =>
      ending!.harmless ? 0 : Math.min((retry!.backoffMs ?? 1000) * 2 ** (failures - 1), retry!.maxBackoffMs ?? 60_000),
  },
}).createMachine({
  id: "step",
  context: ({ input }) => input,
  initial: "attempting",
  states: {
    attempting: {
      entry: assign({ halted: undefined }),
      invoke: {
        src: "attempt",
        input: ({ context }) => context.port.attempt,
        onDone: { target: "concluding", actions: { type: "conclude", params: ({ event }) => event.output } },
      },
      on: {
        cancel: { target: ".halting", actions: { type: "halt", params: "cancel" } },
        leave: { target: ".halting", actions: { type: "halt", params: "leave" } },
        pause: { actions: assign({ isLast: true }) },
      },
      initial: "running",
      states: {
        running: {
          after: { limit: { guard: "hasLimit", target: "halting", actions: { type: "halt", params: "timeout" } } },
        },
        halting: { entry: ({ context }) => context.port.halt(context.halted!) },
      },
    },
    concluding: {
      entry: ({ context: { port, ending } }) => ending && port.record(ending),
      always: [{ guard: "wasLeft", target: "left" }, { guard: "mayRetry", target: "backingOff" }, { target: "ended" }],
    },
    backingOff: {
      always: { guard: "mustStop", target: "left" },
      after: { backoff: "attempting" },
      on: { cancel: "left", leave: "left", pause: "left" },
    },
    left: { type: "final", entry: assign(() => ({ ending: undefined })) },
    ended: { type: "final" },
  },
  output: ({ context: { ending } }) => ({ ending }),
});

/** A step that finished just as it was halted has finished, unless that was past its time. */
function endingOf({ halted, timeoutMs }: Context, ending: Ending | undefined): Ending | undefined {
  const { worktree } = ending ?? {};
  if (halted === "timeout") {
    const hint = "Raise the step's `timeoutMs`, or `--timeout <seconds>`.";
    return { outcome: "timed_out", error: { ...timedOut(timeoutMs!).error!, hint }, worktree };
  }
  if (!halted || ending?.outcome === "ok") return ending;
  return halted === "cancel" ? { ...CANCELLED, worktree } : undefined;
}
