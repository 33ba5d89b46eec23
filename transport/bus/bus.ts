import { setImmediate, setTimeout as sleep } from "node:timers/promises";
import { jetstream, JetStreamApiError, type JetStreamClient, type JetStreamManager } from "@nats-io/jetstream";
import { type KV, Kvm } from "@nats-io/kv";
import {
  connect,
  type Msg,
  type MsgHdrs,
  type NodeConnectionOptions,
  type NatsConnection,
  type Subscription,
} from "@nats-io/transport-node";
import { AcpbusError, messageOf, runtimeError } from "../../model/errors.ts";
import { type BusRecord, LOCAL_USER } from "../server/record.ts";
import { INDEX_BUCKET } from "./subjects.ts";

/** One connection, and the JetStream handles on it. */
export interface Link {
  nats: NatsConnection;
  js: JetStreamClient;
  manager: JetStreamManager;
  index: KV;
}

export type Address = NodeConnectionOptions;

/** Accepts this certificate and no other, whatever name the server is reached by. */
export const pinned = (certificate: string) => ({ ca: certificate, checkServerIdentity() {} });

export function localAddress({ port, token, hub }: Pick<BusRecord, "port" | "token" | "hub">): Address {
  if (!hub) return { servers: `127.0.0.1:${port}`, token };
  return { servers: `${hub.host}:${port}`, user: LOCAL_USER, pass: token, tls: pinned(hub.certificate) };
}

export interface BusOptions {
  /** Asked before each connection: a restarted server has another port, and nobody may be sent the old secret. */
  locate(): Promise<Address>;
  /** How long an operation is retried. */
  patienceMs: number;
  requestTimeoutMs?: number;
  /** For the error when it does not answer. */
  name?: string;
  hint?: string;
  /** Runs on each new connection, before anything else. */
  prepare?(link: Link): Promise<void>;
  /** Turns an error that is not worth another try into ours. */
  explain?(error: unknown): AcpbusError | undefined;
  /** Told of each error that is followed by another try. */
  onTrouble?(error: unknown): void;
}

export interface Subscriber {
  subject: string;
  onMessage(message: Msg): void;
  /** Messages may have been missed. Called when the connection is lost, and again when it is back. */
  onGap?(): void;
}

const REQUEST_TIMEOUT_MS = 10_000;
/** Operations in flight. */
const BUSY = 4;
const UNANSWERED_MS = 2000;

/** The bus as one lasting thing, over connections that come and go. */
export class Bus {
  patienceMs: number;
  private readonly options: BusOptions;
  private readonly subscribers = new Map<Subscriber, Subscription | undefined>();
  private connecting?: Promise<Link>;
  private current?: Link;
  private closed = false;
  private isCluster = false;
  private lastAnswer = 0;
  private inFlight = 0;
  private nextRound?: Promise<unknown>;

  constructor(options: BusOptions) {
    this.options = options;
    this.patienceMs = options.patienceMs;
  }

  /** Runs `operation` until the server answers. It may therefore run more than once. */
  async retry<T>(operation: (link: Link) => Promise<T>, patienceMs?: number): Promise<T> {
    const { name = "The bus", hint = "See `acpbus supervisor logs`.", explain, onTrouble } = this.options;
    let deadline: number | undefined;
    for (let pause = 5; ; pause = Math.min(pause * 2, 250)) {
      try {
        return await this.attempt(operation);
      } catch (thrown) {
        const error = explain?.(thrown) ?? thrown;
        if (this.closed || !isTransient(error, this.isCluster)) throw error;
        onTrouble?.(error);
        // A server that is cut off from its cluster keeps its clients, and can do nothing for them.
        if (this.isCluster && performance.now() - this.lastAnswer > UNANSWERED_MS) await this.disconnect();
        deadline ??= Date.now() + (patienceMs ?? this.patienceMs);
        if (Date.now() >= deadline)
          throw runtimeError("BUS_UNAVAILABLE", `${name} does not answer: ${messageOf(error)}`, hint);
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

  /** Publishes something that may be lost. */
  hint(subject: string, data?: string | Uint8Array, headers?: MsgHdrs): void {
    if (this.current?.nats.isClosed() === false) this.current.nats.publish(subject, data, { headers });
  }

  /** Gives what has been published a moment to reach the server. */
  async flush(): Promise<void> {
    await Promise.race([Promise.allSettled([this.current?.nats.flush()]), sleep(1000, undefined, { ref: false })]);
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

  /** The client writes to its socket after each callback. Under load, a round of the event loop shares one write. */
  private async attempt<T>(operation: (link: Link) => Promise<T>): Promise<T> {
    try {
      if (this.inFlight++ > BUSY) await (this.nextRound ??= setImmediate().then(() => (this.nextRound = undefined)));
      const result = await operation(this.current ?? (await this.connect()));
      this.lastAnswer = performance.now();
      return result;
    } finally {
      this.inFlight--;
    }
  }

  private connect(): Promise<Link> {
    return (this.connecting ??= this.open().finally(() => (this.connecting = undefined)));
  }

  private async open(): Promise<Link> {
    if (this.closed) throw runtimeError("BUS_CLOSED", "The connection to the bus has been closed.");
    const { locate, prepare, requestTimeoutMs = REQUEST_TIMEOUT_MS } = this.options;
    const nats = await connect({ ...(await locate()), reconnect: false, resolve: false, noAsyncTraces: true });
    this.isCluster = Boolean(nats.info?.cluster);
    const js = jetstream(nats, { timeout: requestTimeoutMs });
    // A bucket that is opened, not created, reads from the leader. A direct get can be stale.
    const link = { nats, js, manager: await js.jetstreamManager(false), index: await new Kvm(js).open(INDEX_BUCKET) };
    await prepare?.(link).catch(async (error) => {
      await nats.close();
      throw error;
    });
    void nats.closed().then(() => this.lose(link));
    if (this.closed) await nats.close();
    for (const subscriber of this.subscribers.keys()) this.subscribers.set(subscriber, attach(nats, subscriber));
    [this.current, this.lastAnswer] = [link, performance.now()];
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

/** Most of JetStream's answers, an error of ours or a bug would only come again. Anything else is the connection. */
function isTransient(error: unknown, isCluster: boolean): boolean {
  if (isCluster && isApiError(error, API_ERRORS.clusterUnsettled)) return true;
  return ![JetStreamApiError, AcpbusError, TypeError, RangeError].some((kind) => error instanceof kind);
}

/** Error codes of the JetStream API. */
export const API_ERRORS = {
  messageNotDeleted: [10043, 10057],
  wrongLastSequence: [10071, 10164],
  storeFailed: [10077, 10023],
  streamNotFound: [10059],
  consumerNotFound: [10014],
  /** No leader or too few peers, or a stream or consumer that is offline or that this server has yet to recover. */
  clusterUnsettled: [10004, 10005, 10008, 10009, 10014, 10059, 10118, 10119],
};

export const isApiError = (error: unknown, codes: number[]): boolean =>
  error instanceof JetStreamApiError && codes.includes(error.code);
