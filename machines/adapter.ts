import { assign, setup } from "xstate";
import { type Failure, failureOf } from "../model/errors.ts";
import type { ProcessExit } from "../model/events.ts";
import type { SessionState } from "../model/session.ts";
import { effect, listener } from "./effect.ts";
import type { Exit } from "./keeper.ts";

/** One agent process and the ACP connection to it. */
export interface AdapterPort {
  spawn(): Promise<void>;
  /** Reports, once, that the agent has gone, after everything that it wrote has been read. */
  onExit(listener: (event: { type: "exited"; exit: ProcessExit }) => void): () => void;
  initialize(): Promise<Handshake>;
  authenticate(methodId: string): Promise<void>;
  createConversation(): Promise<void>;
  reloadConversation(): Promise<void>;
  closeInput(): Promise<void>;
  /** Overrides `exitGraceMs` while the agent has something to clean up that a signal would leave behind. */
  readonly cleanUpMs?: number;
  /** Signals every process of the agent's tree, and resolves once all are gone. */
  endTree(signal: "SIGTERM" | "SIGKILL"): Promise<void>;
  stderrTail(): string;
}

export interface Handshake {
  authMethod?: string;
  /** Set when the agent wants credentials that the caller insists on having but does not have. */
  authFailure?: Failure;
  canReload: boolean;
}

export interface AdapterInput {
  port: AdapterPort;
  /** `none` opens no conversation, for calls that are about the agent itself. */
  conversation: SessionState["conversation"] | "none";
  startupMs: number;
  /** How long the agent has to exit once its stdin is closed. */
  exitGraceMs: number;
  notify(event: { type: "adapter.ready" } | { type: "adapter.stopping" }): void;
}

export interface AdapterContext extends AdapterInput, Exit {
  handshake?: Handshake;
}

type Event = { type: "stop" } | { type: "exited"; exit: ProcessExit };

const TERMINATE_GRACE_MS = 750;

const failAndStop = {
  target: "#adapter.stopping",
  actions: { type: "fail", params: ({ event }: { event: { error: unknown } }) => failureOf(event.error) },
} as const;

/** The life of one agent process: start it, open the conversation, and in the end leave nothing of it running. */
export const adapterMachine = setup({
  types: { input: {} as AdapterInput, context: {} as AdapterContext, events: {} as Event, output: {} as Exit },
  actors: { call: effect(), initialize: effect<Handshake>(), exits: listener<Event>() },
  actions: { fail: assign((_, failure: Failure) => ({ failure })) },
  guards: {
    lacksCredentials: ({ context }) => context.handshake?.authFailure !== undefined,
    hasAuthMethod: ({ context }) => context.handshake?.authMethod !== undefined,
    needsNoConversation: ({ context }) => context.conversation === "none",
    canReload: ({ context }) => context.conversation !== "empty" && context.handshake!.canReload,
    hasNothingToLose: ({ context }) => context.conversation !== "established",
  },
  delays: {
    startup: ({ context }) => context.startupMs,
    exitGrace: ({ context }) => context.port.cleanUpMs ?? context.exitGraceMs,
    terminateGrace: TERMINATE_GRACE_MS,
  },
}).createMachine({
  id: "adapter",
  context: ({ input }) => input,
  invoke: {
    src: "exits",
    input: ({ context }: { context: AdapterContext }) => context.port.onExit,
  },
  initial: "starting",
  states: {
    starting: {
      initial: "spawning",
      after: {
        startup: { target: "stopping", actions: { type: "fail", params: ({ context }) => startupTimeout(context) } },
      },
      on: {
        stop: "stopping",
        exited: {
          target: "stopping.terminating",
          // Killed from outside, it may well start next time. An exit code would only repeat.
          actions: assign(({ context, event }) => ({
            failure: exitFailure("AGENT_STARTUP_FAILED", "exited while starting", event.exit, context),
            crashed: event.exit.signal !== null,
          })),
        },
      },
      states: {
        spawning: {
          invoke: {
            src: "call",
            input: ({ context }) => context.port.spawn,
            onDone: "initializing",
            onError: failAndStop,
          },
        },
        initializing: {
          invoke: {
            src: "initialize",
            input: ({ context }) => context.port.initialize,
            onDone: { target: "introduced", actions: assign({ handshake: ({ event }) => event.output }) },
            onError: failAndStop,
          },
        },
        introduced: {
          always: [
            {
              guard: "lacksCredentials",
              target: "#adapter.stopping",
              actions: { type: "fail", params: ({ context }) => context.handshake!.authFailure! },
            },
            { guard: "hasAuthMethod", target: "authenticating" },
            { target: "authenticated" },
          ],
        },
        authenticating: {
          invoke: {
            src: "call",
            input:
              ({ context }) =>
              () =>
                context.port.authenticate(context.handshake!.authMethod!),
            onDone: "authenticated",
            onError: failAndStop,
          },
        },
        authenticated: {
          always: [
            { guard: "needsNoConversation", target: "#adapter.ready" },
            { guard: "canReload", target: "reloading" },
            { guard: "hasNothingToLose", target: "creating" },
            { target: "#adapter.stopping", actions: { type: "fail", params: () => conversationLost() } },
          ],
        },
        reloading: {
          invoke: {
            src: "call",
            input: ({ context }) => context.port.reloadConversation,
            onDone: "#adapter.ready",
            onError: [
              { guard: "hasNothingToLose", target: "creating" },
              {
                target: "#adapter.stopping",
                actions: { type: "fail", params: ({ event }) => conversationLost(failureOf(event.error)) },
              },
            ],
          },
        },
        creating: {
          invoke: {
            src: "call",
            input: ({ context }) => context.port.createConversation,
            onDone: "#adapter.ready",
            onError: failAndStop,
          },
        },
      },
    },
    ready: {
      entry: ({ context }) => context.notify({ type: "adapter.ready" }),
      exit: ({ context }) => context.notify({ type: "adapter.stopping" }),
      on: {
        stop: "stopping",
        exited: {
          target: "stopping.terminating",
          actions: {
            type: "fail",
            params: ({ context, event }) => exitFailure("AGENT_DISCONNECTED", "disconnected", event.exit, context),
          },
        },
      },
    },
    stopping: {
      initial: "closingInput",
      states: {
        closingInput: {
          invoke: { src: "call", input: ({ context }) => context.port.closeInput, onDone: "terminating" },
          after: { exitGrace: "terminating" },
        },
        terminating: {
          invoke: {
            src: "call",
            input:
              ({ context }) =>
              () =>
                context.port.endTree("SIGTERM"),
            onDone: "#adapter.stopped",
          },
          after: { terminateGrace: "killing" },
        },
        killing: {
          invoke: {
            src: "call",
            input:
              ({ context }) =>
              () =>
                context.port.endTree("SIGKILL"),
            onDone: "#adapter.stopped",
          },
        },
      },
    },
    stopped: { type: "final" },
  },
  output: ({ context: { failure, crashed } }) => ({ failure, crashed }),
});

function withStderr(message: string, { port }: AdapterContext): string {
  const tail = port.stderrTail();
  return tail ? `${message}: ${tail}` : message;
}

function exitFailure(
  detailCode: string,
  what: string,
  { code, signal }: ProcessExit,
  context: AdapterContext,
): Failure {
  const message = withStderr(`The agent ${what} (exit=${code}, signal=${signal})`, context);
  return { code: "RUNTIME", detailCode, origin: "acp", message, hint: "`--verbose` shows all of the agent's stderr." };
}

function startupTimeout(context: AdapterContext): Failure {
  return {
    code: "TIMEOUT",
    detailCode: "AGENT_STARTUP_TIMEOUT",
    origin: "acp",
    message: withStderr(`The agent did not start within ${context.startupMs}ms`, context),
    hint: "Check that the command speaks ACP on stdio. ACPBUS_STARTUP_TIMEOUT_MS changes the limit.",
  };
}

function conversationLost(cause?: Failure): Failure {
  if (cause?.detailCode === "AUTH_REQUIRED") return cause;
  return {
    code: "NO_SESSION",
    detailCode: "SESSION_RESUME_REQUIRED",
    origin: "acp",
    message: `The agent cannot reload this conversation: ${cause?.message ?? "it supports neither resume nor load"}`,
    hint: "Start afresh with `sessions new`. This session's history stays readable.",
  };
}
