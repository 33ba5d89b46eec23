import { assign, enqueueActions, sendTo, setup } from "xstate";
import { type Failure, failureOf } from "../model/errors.ts";
import { type BusInput, busMachine, type BusPort } from "./bus.ts";
import { effect, listener } from "./effect.ts";
import { type Exit, type KeeperInput, keeperOf, type Life, type RestartPolicy } from "./keeper.ts";
import { type OwnerInput, queueOwnerMachine } from "./queue-owner.ts";

export interface RootPort {
  /** Absent when the sessions live in this process and need no server. */
  newBus?(): Life<BusPort>;
  newOwner(sessionId: string): Life<OwnerInput>;
  /** Reports each session that may have work in its inbox. */
  listen(listener: (event: RootEvent) => void): () => void;
  onCrash(child: string, failure: Failure, restarts: number): void;
  /** With a failure, the owner has used up its restart budget. */
  onOwnerEnded(sessionId: string, failure?: Failure): void;
  /** Stops advertising to clients, unless work arrived meanwhile. Says whether it has. */
  withdraw(): Promise<boolean>;
}

export interface RootInput {
  port: RootPort;
  /** How long it stays with no session to own. Absent: until it is stopped. */
  idleMs?: number;
}

export interface RootContext extends RootInput {
  owners: ReadonlySet<string>;
  yielding: boolean;
  failure?: Failure;
}

export type RootEvent =
  | { type: "wake"; sessionId: string; upTo?: number }
  /** A client is about; that restarts the idle period. */
  | { type: "touch" }
  /** A newer release is installed: finish the work in hand and leave. */
  | { type: "yield" }
  | { type: "stop" }
  | { type: "bus.up" };

type ChildDone = { type: `xstate.done.actor.${string}`; actorId: string; output: Exit };
type ChildError = { type: `xstate.error.actor.${string}`; actorId: string; error: unknown };

const BUS_POLICY: RestartPolicy = {
  backoffMs: [0, 20, 100, 250, 500, 1000, 2000, 4000],
  stableMs: 5000,
  shutdownMs: 5000,
};
const OWNER_POLICY: RestartPolicy = { backoffMs: [50, 250, 1000, 3000], stableMs: 30_000, shutdownMs: 9000 };

/** The top of the tree: keeps the bus up, and gives each session that has work an owner under its own keeper. */
export const rootMachine = setup({
  types: {
    input: {} as RootInput,
    context: {} as RootContext,
    events: {} as RootEvent | ChildDone | ChildError,
    output: {} as Exit,
  },
  actors: {
    bus: keeperOf(busMachine),
    owner: keeperOf(queueOwnerMachine),
    hints: listener<RootEvent>(),
    withdraw: effect<boolean>(),
  },
  actions: {
    startBus: enqueueActions(({ context: { port }, enqueue, self }) => {
      const input: KeeperInput<BusInput> = {
        policy: BUS_POLICY,
        newLife() {
          const life = port.newBus!();
          return { input: { port: life.input, onUp: () => self.send({ type: "bus.up" }) }, release: life.release };
        },
        onCrash: (failure, restarts) => port.onCrash("bus", failure, restarts),
      };
      if (port.newBus) enqueue.spawnChild("bus", { id: "bus", input });
      else enqueue.raise({ type: "bus.up" });
    }),
    wakeOwner: enqueueActions(
      ({ context: { port, owners }, enqueue, self }, hint: { sessionId: string; upTo?: number }) => {
        const { sessionId, upTo } = hint;
        if (owners.has(sessionId)) return enqueue.sendTo(sessionId, { type: "tell", event: { type: "wake", upTo } });
        const input: KeeperInput<OwnerInput> = {
          policy: OWNER_POLICY,
          newLife() {
            const { input: ports, release } = port.newOwner(sessionId);
            return { input: { ...ports, yielding: (self.getSnapshot().context as RootContext).yielding }, release };
          },
          onCrash: (failure, restarts) => port.onCrash(sessionId, failure, restarts),
        };
        enqueue.spawnChild("owner", { id: sessionId, input });
        enqueue.assign({ owners: new Set(owners).add(sessionId) });
      },
    ),
    forgetOwner: enqueueActions(({ context, enqueue }, event: ChildDone | ChildError) => {
      if (!context.owners.has(event.actorId)) return;
      const owners = new Set(context.owners);
      owners.delete(event.actorId);
      enqueue.stopChild(event.actorId);
      enqueue.assign({ owners });
      enqueue(() => context.port.onOwnerEnded(event.actorId, failureIn(event)));
    }),
    tellOwners: enqueueActions(({ context, enqueue }, event: { type: string; event?: object }) => {
      for (const sessionId of context.owners) enqueue.sendTo(sessionId, event);
    }),
  },
  guards: {
    hasWithdrawn: (_, withdrawn: boolean) => withdrawn,
    mayYield: ({ context }) => context.idleMs !== undefined && !context.yielding,
    hasOwners: ({ context }) => context.owners.size > 0,
    hasNoOwners: ({ context }) => context.owners.size === 0,
    leavesWhenIdle: ({ context }) => context.idleMs !== undefined,
    hasLiveBus: ({ context }) => context.port.newBus !== undefined && !context.failure,
  },
  delays: { idle: ({ context }) => (context.yielding ? 100 : (context.idleMs ?? 0)) },
}).createMachine({
  id: "root",
  context: ({ input }) => ({ ...input, owners: new Set(), yielding: false }),
  on: {
    "xstate.done.actor.bus": {
      target: ".draining",
      actions: assign({ failure: ({ event }) => failureIn(event as ChildDone) }),
    },
    "xstate.done.actor.*": { actions: { type: "forgetOwner", params: ({ event }) => event as ChildDone } },
    // Left unhandled, one child's error would fail the root and stop every other session.
    "xstate.error.actor.*": { actions: { type: "forgetOwner", params: ({ event }) => event as ChildError } },
  },
  initial: "starting",
  states: {
    starting: { entry: "startBus", on: { "bus.up": "serving", stop: "stoppingBus" } },
    serving: {
      invoke: { src: "hints", input: ({ context }: { context: RootContext }) => context.port.listen },
      on: {
        wake: { actions: { type: "wakeOwner", params: ({ event }) => event } },
        yield: {
          guard: "mayYield",
          target: ".idle",
          actions: [
            assign({ yielding: true }),
            { type: "tellOwners", params: { type: "tell", event: { type: "yield" } } },
          ],
        },
        stop: "draining",
      },
      initial: "idle",
      states: {
        idle: {
          always: { guard: "hasOwners", target: "busy" },
          after: { idle: { guard: "leavesWhenIdle", target: "withdrawing" } },
          on: { touch: { target: "idle", reenter: true } },
        },
        busy: { always: { guard: "hasNoOwners", target: "idle" } },
        withdrawing: {
          invoke: {
            src: "withdraw",
            input: ({ context }) => context.port.withdraw,
            onDone: [
              { guard: { type: "hasWithdrawn", params: ({ event }) => event.output }, target: "#root.draining" },
              { target: "idle" },
            ],
            onError: "idle",
          },
        },
      },
    },
    // Each keeper holds its owner to a deadline, so this state always ends.
    draining: {
      entry: { type: "tellOwners", params: { type: "stop" } },
      always: { guard: "hasNoOwners", target: "stoppingBus" },
    },
    stoppingBus: {
      initial: "deciding",
      states: {
        deciding: { always: [{ guard: "hasLiveBus", target: "waiting" }, { target: "#root.stopped" }] },
        waiting: { entry: sendTo("bus", { type: "stop" }), on: { "xstate.done.actor.bus": "#root.stopped" } },
      },
    },
    stopped: { type: "final" },
  },
  output: ({ context }) => ({ failure: context.failure }),
});

function failureIn(event: ChildDone | ChildError): Failure | undefined {
  return "error" in event ? failureOf(event.error) : event.output.failure;
}
