import { assign, enqueueActions, sendTo, setup } from "xstate";
import { type Failure, failureOf } from "../model/errors.ts";
import { type BusInput, busMachine, type BusPort } from "./bus.ts";
import { isFlowKey } from "../model/flow/commands.ts";
import { type FlowInput, flowRunMachine } from "./flow-run.ts";
import { effect, listener } from "./effect.ts";
import { type Exit, type KeeperInput, keeperOf, type Life, type RestartPolicy } from "./keeper.ts";
import { type MemberInput, memberMachine } from "./member.ts";
import { type OwnerInput, queueOwnerMachine } from "./queue-owner.ts";
import { type WebhookInput, webhookMachine } from "./webhook.ts";

/** Something that runs beside the sessions. */
export type Service =
  | { kind: "member"; newLife(): Life<MemberInput> }
  | { kind: "webhook"; newLife(): Life<WebhookInput> };

export interface RootPort {
  /** Absent when the sessions live in this process and need no server. */
  newBus?(): Life<BusPort>;
  /** For a session's key, its queue owner; for a flow run's, its run. */
  newOwner(key: string): Life<OwnerInput | FlowInput>;
  /** Reports each session that may have work in its inbox. */
  listen(listener: (event: RootEvent) => void): () => void;
  onCrash(child: string, failure: Failure, restarts: number): void;
  /** With a failure, the owner has used up its restart budget. */
  onOwnerEnded(key: string, failure?: Failure): void;
  onServiceEnded(id: string, failure?: Failure): void;
  /** Stops advertising to clients, unless work arrived meanwhile. Says whether it has. */
  withdraw(): Promise<boolean>;
}

export interface RootInput {
  port: RootPort;
  /** How long it stays with no session to own. Absent: until it is stopped. */
  idleMs?: number;
}

export interface RootContext extends RootInput {
  /** The keys of their sessions and flow runs. */
  owners: ReadonlySet<string>;
  services: ReadonlySet<string>;
  /** It serves others, so it does not leave when idle. */
  pinned: boolean;
  leaving?: OwnerInput["leaving"];
  failure?: Failure;
}

export type RootEvent =
  | { type: "wake"; key: string; upTo?: number }
  /** A client is about; that restarts the idle period. */
  | { type: "touch" }
  /** A newer release is installed: finish the work in hand and leave. */
  | { type: "yield" }
  /** Finish the running turns, leave the queues to others, and stop. */
  | { type: "drain" }
  | { type: "stop" }
  | { type: "tellOwner"; key: string; event: { type: "drain" | "suspend" | "resume" | "stop" } }
  | { type: "pin"; stays: boolean }
  | { type: "startService"; id: string; service: Service }
  | { type: "stopService"; id: string }
  | { type: "restartBus" }
  | { type: "bus.up" };

type ChildDone = { type: `xstate.done.actor.${string}`; actorId: string; output: Exit };
type ChildError = { type: `xstate.error.actor.${string}`; actorId: string; error: unknown };

const BUS_POLICY: RestartPolicy = {
  backoffMs: [0, 20, 100, 250, 500, 1000, 2000, 4000],
  stableMs: 5000,
  shutdownMs: 5000,
};
const OWNER_POLICY: RestartPolicy = { backoffMs: [50, 250, 1000, 3000], stableMs: 30_000, shutdownMs: 9000 };

/** A member first waits for its owners to stop. */
const SERVICE_POLICY: RestartPolicy = {
  backoffMs: [100, 1000, 5000, 30_000, 60_000, 300_000],
  stableMs: 60_000,
  shutdownMs: 11_000,
};

/** The top of the tree: keeps the bus and the services up, and gives each session that has work an owner under its own keeper. */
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
    flow: keeperOf(flowRunMachine),
    member: keeperOf(memberMachine),
    webhook: keeperOf(webhookMachine),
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
    wakeOwner: enqueueActions(({ context: { port, owners }, enqueue, self }, hint: { key: string; upTo?: number }) => {
      const { key, upTo } = hint;
      if (owners.has(key)) return enqueue.sendTo(key, { type: "tell", event: { type: "wake", upTo } });
      const input: KeeperInput<OwnerInput | FlowInput> = {
        policy: OWNER_POLICY,
        newLife() {
          const { input: ports, release } = port.newOwner(key);
          return { input: { ...ports, leaving: (self.getSnapshot().context as RootContext).leaving }, release };
        },
        onCrash: (failure, restarts) => port.onCrash(key, failure, restarts),
      };
      enqueue.spawnChild(isFlowKey(key) ? "flow" : "owner", { id: key, input });
      enqueue.assign({ owners: new Set(owners).add(key) });
    }),
    startService: enqueueActions(
      ({ context: { port, services }, enqueue }, { id, service }: { id: string; service: Service }) => {
        const onCrash = (failure: Failure, restarts: number) => port.onCrash(id, failure, restarts);
        enqueue.spawnChild(service.kind, { id, input: { policy: SERVICE_POLICY, newLife: service.newLife, onCrash } });
        enqueue.assign({ services: new Set(services).add(id) });
      },
    ),
    forgetChild: enqueueActions(({ context, enqueue }, event: ChildDone | ChildError) => {
      const [{ port }, id] = [context, event.actorId];
      const [owners, services] = [new Set(context.owners), new Set(context.services)];
      const onEnded = owners.delete(id) ? port.onOwnerEnded : services.delete(id) && port.onServiceEnded;
      if (!onEnded) return;
      enqueue.stopChild(id);
      enqueue.assign({ owners, services });
      enqueue(() => onEnded(id, failureIn(event)));
    }),
    tell: enqueueActions(
      ({ context, enqueue }, { id, event }: { id: string; event: { type: string; upTo?: number } }) => {
        if (context.owners.has(id) || context.services.has(id)) enqueue.sendTo(id, forKeeper(event));
      },
    ),
    tellAll: enqueueActions(
      ({ context, enqueue }, { whom, event }: { whom: "owners" | "services"; event: { type: string } }) => {
        for (const id of context[whom]) enqueue.sendTo(id, forKeeper(event));
      },
    ),
  },
  guards: {
    hasWithdrawn: (_, withdrawn: boolean) => withdrawn,
    mayYield: ({ context }) => context.idleMs !== undefined && !context.pinned && !context.leaving,
    hasNoServices: ({ context }) => context.services.size === 0,
    hasOwners: ({ context }) => context.owners.size > 0,
    hasNoOwners: ({ context }) => context.owners.size === 0,
    leavesWhenIdle: ({ context }) => context.idleMs !== undefined && !context.pinned,
    hasLiveBus: ({ context }) => context.port.newBus !== undefined && !context.failure,
  },
  delays: { idle: ({ context }) => (context.leaving ? 100 : (context.idleMs ?? 0)) },
}).createMachine({
  id: "root",
  context: ({ input }) => ({ ...input, owners: new Set(), services: new Set(), pinned: false }),
  on: {
    tellOwner: { actions: { type: "tell", params: ({ event }) => ({ id: event.key, event: event.event }) } },
    stopService: { actions: { type: "tell", params: ({ event }) => ({ id: event.id, event: { type: "stop" } }) } },
    "xstate.done.actor.bus": {
      target: ".draining",
      actions: assign({ failure: ({ event }) => failureIn(event as ChildDone) }),
    },
    "xstate.done.actor.*": { actions: { type: "forgetChild", params: ({ event }) => event as ChildDone } },
    // Left unhandled, one child's error would fail the root and stop every other session.
    "xstate.error.actor.*": { actions: { type: "forgetChild", params: ({ event }) => event as ChildError } },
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
            assign({ leaving: "whenIdle" }),
            { type: "tellAll", params: { whom: "owners", event: { type: "yield" } } },
          ],
        },
        pin: { actions: assign({ pinned: ({ event }) => event.stays }) },
        startService: { actions: { type: "startService", params: ({ event }) => event } },
        restartBus: { actions: sendTo("bus", { type: "tell", event: { type: "restart" } }) },
        drain: ".finishing",
        stop: "draining",
      },
      initial: "idle",
      states: {
        idle: {
          tags: "takesWork",
          always: { guard: "hasOwners", target: "busy" },
          after: { idle: { guard: "leavesWhenIdle", target: "withdrawing" } },
          on: {
            touch: { target: "idle", reenter: true },
            pin: { target: "idle", reenter: true, actions: assign({ pinned: ({ event }) => event.stays }) },
          },
        },
        busy: { tags: "takesWork", always: { guard: "hasNoOwners", target: "idle" } },
        finishing: {
          entry: [
            assign({ leaving: "now" }),
            { type: "tellAll", params: { whom: "owners", event: { type: "drain" } } },
          ],
          always: { guard: "hasNoOwners", target: "#root.draining" },
          on: {
            // A cancel or an answer must still reach a turn that is running.
            wake: {
              actions: {
                type: "tell",
                params: ({ event: { key, upTo } }) => ({ id: key, event: { type: "wake", upTo } }),
              },
            },
            drain: {},
          },
        },
        withdrawing: {
          tags: "takesWork",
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
      entry: { type: "tellAll", params: { whom: "owners", event: { type: "stop" } } },
      always: { guard: "hasNoOwners", target: "stoppingServices" },
    },
    stoppingServices: {
      entry: { type: "tellAll", params: { whom: "services", event: { type: "stop" } } },
      always: { guard: "hasNoServices", target: "stoppingBus" },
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

/** A keeper sees to a stop itself, and passes anything else on to its child. */
const forKeeper = (event: { type: string }) => (event.type === "stop" ? event : { type: "tell", event });
