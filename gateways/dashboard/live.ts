import { EventEmitter, once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { Board } from "../../client/board.ts";
import type { Buses } from "../../client/buses.ts";
import { LocalConnection } from "../../client/local-connection.ts";

/** The least time between two values of a topic. */
const PACE_MS = 100;
const RETRY_MS = 1000;
/** A board that is well reports at least once a second. */
const SILENCE_MS = 3000;

/** What all pages share: the boards of this host's buses, and word of each change. */
export class Live {
  readonly buses: Buses;
  readonly agentName: (stored: string) => string;
  boards: Board[] = [];
  private readonly changes = new EventEmitter().setMaxListeners(0);
  private version = 0;
  private readonly heard = new Map<Board, number>();

  /** `agentNames`: a configured agent's sessions are stored under its command, and are shown under its name. */
  constructor(buses: Buses, agentNames = new Map<string, string>()) {
    this.buses = buses;
    this.agentName = (stored) => agentNames.get(stored) ?? stored;
  }

  /** Resolves once the buses have been reached. From then on it outlasts whatever happens to them. */
  async start(onUnreachable: (message: string) => void): Promise<void> {
    // A host with no farm shows its own bus even before anything is stored there.
    const connections = this.buses.membership ? await this.buses.all(onUnreachable) : [await this.buses.local()];
    this.boards = connections.map((connection) => {
      // Together these mean that a supervisor which was stopped on purpose is waited for, and not started again.
      connection.bus.patienceMs = Infinity;
      connection.waiting++;
      const board: Board = new Board(connection, () => this.changed(board));
      this.heard.set(board, performance.now());
      void this.keep(board);
      return board;
    });
    setInterval(() => this.isUp || this.changed(), RETRY_MS).unref();
  }

  get isUp(): boolean {
    return [...this.heard.values()].every((at) => performance.now() - at < SILENCE_MS);
  }

  /** This host's own bus, unless it has only a farm's: a subscriber runs no supervisor. */
  async local(): Promise<LocalConnection | undefined> {
    const hasOwn =
      this.buses.membership?.kind === "hub" ||
      this.boards.some(({ connection }) => connection instanceof LocalConnection);
    return hasOwn ? this.buses.local() : undefined;
  }

  /** Gives what `look` finds now, and again whenever that has changed. */
  async *values<Value>(
    look: () => Value | Promise<Value>,
    signal: AbortSignal,
    paceMs = PACE_MS,
  ): AsyncGenerator<Value> {
    for (let last: string | undefined; ;) {
      const seen = this.version;
      const value = await look();
      const text = JSON.stringify(value);
      if (text !== last) yield value;
      last = text;
      await sleep(paceMs, undefined, { signal });
      if (seen === this.version) await once(this.changes, "change", { signal });
    }
  }

  /** After a change of our own that leaves no record. */
  changed(board?: Board): void {
    if (board) this.heard.set(board, performance.now());
    this.version++;
    this.changes.emit("change");
  }

  private async keep(board: Board): Promise<void> {
    for (; ; await sleep(RETRY_MS)) {
      const attempt = new AbortController();
      // Pages are told that the bus is down, since the board has fallen silent.
      await Promise.allSettled([board.run(attempt.signal)]);
      attempt.abort();
    }
  }
}
