import { assign, setup } from "xstate";
import { failureOf } from "../model/errors.ts";
import { type Delivery, pauseAfter } from "../model/webhooks.ts";
import { effect, listener } from "./effect.ts";
import type { Exit } from "./keeper.ts";

/** One endpoint, and the stored messages that it has yet to take. */
export interface WebhookPort {
  /** Follows the logs, and stores a message for each event that the endpoint wants. */
  collect(listener: (event: CollectEvent) => void): () => void;
  /** Up to `count` messages that are due. With none, `waitMs` is the time until the next, if there is one. */
  due(count: number): Promise<Due>;
  /** Removes those that are taken, and puts off the rest. */
  send(deliveries: Delivery[]): Promise<Sent>;
}

export type CollectEvent = { type: "stored" } | { type: "broken"; error: unknown };
export type Due = { deliveries: Delivery[]; waitMs?: number };
export type Sent = { isUp: boolean; retryAfterMs: number };

export interface WebhookInput {
  port: WebhookPort;
}

interface Context extends WebhookInput, Exit, Due {
  /** Rounds in a row in which the endpoint was down. */
  failures: number;
  retryAfterMs: number;
  hasNews: boolean;
}

const AT_ONCE = 16;
/** Each message has a longer back-off of its own. This one only spares an endpoint that is down. */
const LONGEST_STREAK = 5;

/** Delivers one endpoint's messages, and leaves it alone for a while when it is down. */
export const webhookMachine = setup({
  types: {
    input: {} as WebhookInput,
    context: {} as Context,
    events: {} as CollectEvent | { type: "stop" },
    output: {} as Exit,
  },
  actors: { collect: listener<CollectEvent>(), due: effect<Due>(), send: effect<Sent>() },
  guards: {
    hasDue: ({ context }) => context.deliveries.length > 0,
    hasNews: ({ context }) => context.hasNews,
    hasPutOff: ({ context }) => context.waitMs !== undefined,
    isUp: (_, sent: Sent) => sent.isUp,
  },
  delays: {
    due: ({ context }) => context.waitMs ?? 0,
    backoff: ({ context }) => pauseAfter(Math.min(context.failures, LONGEST_STREAK), 0, context.retryAfterMs),
  },
}).createMachine({
  id: "webhook",
  context: ({ input }) => ({ ...input, deliveries: [], failures: 0, retryAfterMs: 0, hasNews: false }),
  invoke: { src: "collect", input: ({ context }: { context: Context }) => context.port.collect },
  on: {
    stop: ".stopped",
    stored: { actions: assign({ hasNews: true }) },
    broken: {
      target: ".stopped",
      actions: assign(({ event }) => ({ failure: failureOf(event.error), crashed: true })),
    },
  },
  initial: "looking",
  states: {
    looking: {
      entry: assign({ hasNews: false }),
      invoke: {
        src: "due",
        input:
          ({ context }) =>
          () =>
            context.port.due(context.failures > 0 ? 1 : AT_ONCE),
        onDone: { target: "idle", actions: assign(({ event: { output } }) => ({ waitMs: undefined, ...output })) },
      },
    },
    idle: {
      always: [
        { guard: "hasDue", target: "sending" },
        { guard: "hasNews", target: "looking" },
      ],
      after: { due: { guard: "hasPutOff", target: "looking" } },
    },
    sending: {
      invoke: {
        src: "send",
        input:
          ({ context }) =>
          () =>
            context.port.send(context.deliveries),
        onDone: [
          {
            guard: { type: "isUp", params: ({ event }) => event.output },
            target: "looking",
            actions: assign({ failures: 0 }),
          },
          {
            target: "backingOff",
            actions: assign(({ context, event }) => ({
              failures: context.failures + 1,
              retryAfterMs: event.output.retryAfterMs,
            })),
          },
        ],
      },
    },
    backingOff: { after: { backoff: "looking" } },
    stopped: { type: "final" },
  },
  output: ({ context: { failure, crashed } }) => ({ failure, crashed }),
});
