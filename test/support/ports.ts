// Stand-ins for the machines' ports and clock: a test decides when each effect ends, and how much time passes.
import { setImmediate } from "node:timers/promises";
import { vi } from "vitest";
import { createActor, SimulatedClock } from "xstate";

// XState's development build tracks "inside a custom action" in one global flag, so it gives this warning wrongly
// whenever an action notifies another actor that then enqueues actions of its own.
const { warn } = console;
vi.spyOn(console, "warn").mockImplementation((message, ...rest) => {
  if (!String(message).startsWith("Custom actions should not call")) warn(message, ...rest);
});

/** Lets every promise that can settle do so. */
export const settle = () => setImmediate();

/** Simulated time that stops at each timer, so that what a timer sets off happens at the right moment. */
export class Time {
  private readonly simulated = new SimulatedClock();
  private readonly due = new Set<number>();

  get now() {
    return this.simulated.now();
  }

  async start(machine, input) {
    const clock = {
      setTimeout: (callback, ms) => {
        this.due.add(this.now + ms);
        return this.simulated.setTimeout(callback, ms);
      },
      clearTimeout: (id) => this.simulated.clearTimeout(id),
    };
    const actor = createActor(machine, { input, clock });
    // A throw shows as the snapshot's status. With no observer it would be an uncaught exception too.
    actor.subscribe({ error() {} });
    actor.start();
    await settle();
    return {
      snapshot: () => actor.getSnapshot(),
      async send(event) {
        actor.send(event);
        await settle();
      },
    };
  }

  async pass(ms) {
    const end = this.now + ms;
    this.due.add(end);
    for (let next; (next = Math.min(...this.due)) <= end;) {
      this.due.delete(next);
      this.simulated.set(next);
      await settle();
    }
  }
}

/** Records the calls on a port. Each ends at once with its usual result, unless its name is held. */
export class Calls {
  readonly made = [];
  readonly pending = [];
  private readonly held = new Set();

  /** `usual` runs when the call ends, and gives its result. */
  effect(name, usual = () => {}) {
    return (...args) => {
      this.note(name, ...args);
      if (!this.held.has(name)) return Promise.resolve().then(() => usual(...args));
      return new Promise((resolve, reject) => {
        this.pending.push({ name, reject, resolve: (result) => resolve(result ?? usual(...args)) });
      });
    };
  }

  note(name, ...args) {
    this.made.push({ name, args });
  }

  hold(...names) {
    for (const name of names) this.held.add(name);
  }

  /** Ends the oldest held call of this name. */
  async finish(name, result?) {
    this.take(name).resolve(result);
    await settle();
  }

  async fail(name, error = new Error(`${name} failed`)) {
    this.take(name).reject(error);
    await settle();
  }

  /** Ends every held call, and holds no more. */
  async letGo() {
    this.held.clear();
    for (const call of this.pending.splice(0)) call.resolve();
    await settle();
  }

  /** The names of the calls so far, or only of those among `wanted`. */
  names(...wanted) {
    return this.made.map(({ name }) => name).filter((name) => wanted.length === 0 || wanted.includes(name));
  }

  count(name) {
    return this.names(name).length;
  }

  private take(name) {
    const index = this.pending.findIndex((call) => call.name === name);
    if (index < 0) throw new Error(`No ${name} call is waiting. Calls so far: ${this.names().join(", ")}`);
    return this.pending.splice(index, 1)[0];
  }
}

/** The `listen` side of a port, and the means to speak through it. */
export function source() {
  let listener;
  return {
    listen(next) {
      listener = next;
      return () => (listener = undefined);
    },
    async emit(event) {
      listener?.(event);
      await settle();
    },
  };
}

export const KILLED = { code: null, signal: "SIGKILL" };

export function fakeAgent(calls, handshake = { canReload: true }) {
  const exits = source();
  return {
    released: false,
    exit: (exit = KILLED) => exits.emit({ type: "exited", exit }),
    port: {
      spawn: calls.effect("spawn"),
      onExit: exits.listen,
      initialize: calls.effect("initialize", () => handshake),
      authenticate: calls.effect("authenticate"),
      createConversation: calls.effect("create"),
      reloadConversation: calls.effect("reload"),
      closeInput: calls.effect("closeInput"),
      endTree: (signal) => calls.effect(signal)(),
      stderrTail: () => "its last words",
    },
  };
}

export function fakeServer(calls) {
  const exits = source();
  return {
    exit: (exit = KILLED) => exits.emit({ type: "exited", exit }),
    port: {
      locate: calls.effect("locate"),
      launch: calls.effect("launch"),
      provision: calls.effect("provision"),
      onExit: exits.listen,
      terminate: calls.effect("terminate"),
    },
  };
}
