import { setTimeout as sleep } from "node:timers/promises";
import { jetstream, JetStreamApiError, type JetStreamClient, type JetStreamManager } from "@nats-io/jetstream";
import { type KV, Kvm } from "@nats-io/kv";
import { connect, type Msg, type NatsConnection, type Subscription } from "@nats-io/transport-node";
import { AcpbusError, messageOf, runtimeError } from "../../model/errors.ts";
import { INDEX_BUCKET } from "./subjects.ts";

/** One connection, and the JetStream handles on it. */
export interface Link {
  nats: NatsConnection;
  js: JetStreamClient;
  manager: JetStreamManager;
  index: KV;
}

export interface BusOptions {
  /** Asked before each connection: a restarted server has another port, and nobody may be sent the old secret. */
  locate(): Promise<{ port: number; token: string }>;
  /** How long an operation is retried. */
  patienceMs: number;
}

export interface Subscriber {
  subject: string;
  onMessage(message: Msg): void;
  /** Messages may have been missed. Called when the connection is lost, and again when it is back. */
  onGap?(): void;
}

const REQUEST_TIMEOUT_MS = 10_000;

/** The bus as one lasting thing, over connections that come and go. */
export class Bus {
  private readonly options: BusOptions;
  private readonly subscribers = new Map<Subscriber, Subscription | undefined>();
  private connecting?: Promise<Link>;
  private current?: Link;
  private closed = false;

  constructor(options: BusOptions) {
    this.options = options;
  }

  /** Runs `operation` until the server answers. It may therefore run more than once. */
  async retry<T>(operation: (link: Link) => Promise<T>): Promise<T> {
    let deadline: number | undefined;
    for (let pause = 5; ; pause = Math.min(pause * 2, 250)) {
      try {
        return await operation(this.current ?? (await this.connect()));
      } catch (error) {
        if (this.closed || !isTransient(error)) throw error;
        deadline ??= Date.now() + this.options.patienceMs;
        if (Date.now() > deadline) {
          throw runtimeError(
            "BUS_UNAVAILABLE",
            `The bus does not answer: ${messageOf(error)}`,
            "See `acpbus supervisor logs`.",
          );
        }
        await sleep(pause);
      }
    }
  }

  /** Takes effect before any later operation, since both travel on one connection. */
  subscribe(subscriber: Subscriber): () => void {
    this.subscribers.set(subscriber, this.current && attach(this.current.nats, subscriber));
    return () => {
      this.subscribers.get(subscriber)?.unsubscribe();
      this.subscribers.delete(subscriber);
    };
  }

  /** Drops the connection, so that the next operation locates the server again. */
  async disconnect(): Promise<void> {
    const link = this.current;
    this.lose(link);
    await link?.nats.close();
  }

  async close(): Promise<void> {
    this.closed = true;
    await this.disconnect();
    for (const subscriber of this.subscribers.keys()) subscriber.onGap?.();
  }

  private connect(): Promise<Link> {
    return (this.connecting ??= this.open().finally(() => (this.connecting = undefined)));
  }

  private async open(): Promise<Link> {
    if (this.closed) throw runtimeError("BUS_CLOSED", "The connection to the bus has been closed.");
    const { port, token } = await this.options.locate();
    const nats = await connect({
      servers: `127.0.0.1:${port}`,
      token,
      reconnect: false,
      resolve: false,
      noAsyncTraces: true,
    });
    const js = jetstream(nats, { timeout: REQUEST_TIMEOUT_MS });
    // A bucket that is opened, not created, reads from the leader. A direct get can be stale.
    const link = { nats, js, manager: await js.jetstreamManager(false), index: await new Kvm(js).open(INDEX_BUCKET) };
    void nats.closed().then(() => this.lose(link));
    if (this.closed) await nats.close();
    for (const subscriber of this.subscribers.keys()) this.subscribers.set(subscriber, attach(nats, subscriber));
    this.current = link;
    for (const subscriber of this.subscribers.keys()) subscriber.onGap?.();
    return link;
  }

  private lose(link: Link | undefined): void {
    if (!link || this.current !== link) return;
    this.current = undefined;
    for (const subscriber of this.subscribers.keys()) {
      this.subscribers.set(subscriber, undefined);
      subscriber.onGap?.();
    }
  }
}

function attach(nats: NatsConnection, { subject, onMessage }: Subscriber): Subscription | undefined {
  if (nats.isClosed()) return undefined;
  return nats.subscribe(subject, { callback: (error, message) => void (error || onMessage(message)) });
}

/** An answer from JetStream, an error of ours or a bug would only come again. Anything else is the connection. */
function isTransient(error: unknown): boolean {
  return ![JetStreamApiError, AcpbusError, TypeError, RangeError].some((kind) => error instanceof kind);
}

/** Error codes of the JetStream API. */
export const API_ERRORS = {
  messageNotDeleted: [10043, 10057],
  wrongLastSequence: [10071, 10164],
  storeFailed: [10077, 10023],
};

export const isApiError = (error: unknown, codes: number[]): boolean =>
  error instanceof JetStreamApiError && codes.includes(error.code);
