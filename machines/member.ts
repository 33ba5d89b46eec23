import { assign, setup } from "xstate";
import { failureOf } from "../model/errors.ts";
import { LEASE_MS } from "../model/farm/presence.ts";
import { effect, listener } from "./effect.ts";
import type { Exit } from "./keeper.ts";

/** This host's place in a farm. */
export interface MemberPort {
  /** Waits for as long as the bus cannot be reached. It fails only where another try would not help. */
  connect(): Promise<void>;
  /** Sends heartbeats, and takes the work that is this host's. */
  serve(listener: (event: LinkEvent) => void): () => void;
  /** Freezes the agents of pooled sessions, which another host may be about to take over. */
  suspend(): void;
  /** Lets each go on whose session is still ours. */
  resume(): void;
  /** Ends the owners of the farm's sessions, and tells the others that this host has gone. */
  leave(): Promise<void>;
}

/** `ageMs`: how long ago the heartbeat that has just been stored was sent. */
export type LinkEvent = { type: "beat"; ageMs: number } | { type: "rejected"; error: unknown };

export interface MemberInput {
  port: MemberPort;
}

const fail = { type: "fail", params: ({ event }: { event: { error: unknown } }) => event.error } as const;

export const memberMachine = setup({
  types: {
    input: {} as MemberInput,
    context: {} as MemberInput & Exit & { leaseMs: number },
    events: {} as LinkEvent | { type: "stop" },
    output: {} as Exit,
  },
  actors: { call: effect(), link: listener<LinkEvent>() },
  actions: {
    fail: assign((_, error: unknown) => ({ failure: failureOf(error) })),
    // The others count from when the heartbeat was stored, which is no earlier than when it was sent.
    renew: assign((_, ageMs: number) => ({ leaseMs: LEASE_MS - ageMs })),
  },
  guards: { isFresh: (_, ageMs: number) => ageMs < LEASE_MS },
  delays: { lease: ({ context }) => context.leaseMs },
}).createMachine({
  id: "member",
  context: ({ input }) => ({ ...input, leaseMs: LEASE_MS }),
  initial: "connecting",
  states: {
    connecting: {
      invoke: {
        src: "call",
        input: ({ context }) => context.port.connect,
        onDone: "serving",
        onError: { target: "left", actions: fail },
      },
      on: { stop: "left" },
    },
    serving: {
      invoke: { src: "link", input: ({ context }: { context: MemberInput }) => context.port.serve },
      on: {
        stop: ".leaving",
        rejected: { target: ".leaving", actions: fail },
      },
      initial: "connected",
      states: {
        connected: {
          after: { lease: "cutOff" },
          on: {
            beat: {
              target: "connected",
              reenter: true,
              actions: { type: "renew", params: ({ event }) => event.ageMs },
            },
          },
        },
        cutOff: {
          entry: ({ context }) => context.port.suspend(),
          on: {
            beat: {
              guard: { type: "isFresh", params: ({ event }) => event.ageMs },
              target: "connected",
              actions: [{ type: "renew", params: ({ event }) => event.ageMs }, ({ context }) => context.port.resume()],
            },
          },
        },
        leaving: {
          invoke: { src: "call", input: ({ context }) => context.port.leave, onDone: "#member.left" },
          on: { stop: {}, rejected: {} },
        },
      },
    },
    left: { type: "final" },
  },
  output: ({ context: { failure } }) => ({ failure }),
});
