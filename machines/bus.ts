import { assign, setup } from "xstate";
import { failureOf } from "../model/errors.ts";
import type { ProcessExit } from "../model/events.ts";
import { effect, listener } from "./effect.ts";
import type { Exit } from "./keeper.ts";

/** One run of the embedded nats-server. */
export interface BusPort {
  /** Finds the binary, fetching it if need be. */
  locate(): Promise<void>;
  launch(): Promise<void>;
  /** Creates the streams, then tells clients where the server is. */
  provision(): Promise<void>;
  onExit(listener: (event: { type: "exited"; exit: ProcessExit }) => void): () => void;
  terminate(): Promise<void>;
}

export interface BusInput {
  port: BusPort;
  onUp(): void;
}

type Event = { type: "stop" } | { type: "restart" } | { type: "exited"; exit: ProcessExit };

const giveUp = {
  target: "stopped",
  actions: { type: "fail", params: ({ event }: { event: { error: unknown } }) => event.error },
} as const;

export const busMachine = setup({
  types: { input: {} as BusInput, context: {} as BusInput & Exit, events: {} as Event, output: {} as Exit },
  actors: { call: effect(), exits: listener<Event>() },
  actions: { fail: assign((_, error: unknown) => ({ failure: failureOf(error) })) },
}).createMachine({
  id: "bus",
  context: ({ input }) => input,
  invoke: {
    src: "exits",
    input: ({ context }: { context: BusInput }) => context.port.onExit,
  },
  on: {
    stop: ".stopping",
    exited: {
      target: ".stopped",
      actions: assign(({ event: { exit } }) => ({
        failure: failureOf(`nats-server exited (exit=${exit.code}, signal=${exit.signal})`),
        crashed: true,
      })),
    },
  },
  initial: "locating",
  states: {
    locating: {
      invoke: { src: "call", input: ({ context }) => context.port.locate, onDone: "launching", onError: giveUp },
    },
    launching: {
      invoke: { src: "call", input: ({ context }) => context.port.launch, onDone: "provisioning", onError: giveUp },
    },
    provisioning: { invoke: { src: "call", input: ({ context }) => context.port.provision, onDone: "up" } },
    up: { entry: ({ context }) => context.onUp(), on: { restart: "restarting" } },
    restarting: {
      invoke: { src: "call", input: ({ context }) => context.port.terminate, onDone: "launching" },
      on: { exited: {} },
    },
    stopping: {
      invoke: { src: "call", input: ({ context }) => context.port.terminate, onDone: "stopped" },
      on: { exited: "stopped" },
    },
    stopped: { type: "final" },
  },
  output: ({ context: { failure, crashed } }) => ({ failure, crashed }),
});
