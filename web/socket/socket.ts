import {
  type Calls,
  MAX_MESSAGE_BYTES,
  type PageMessage,
  type ServerMessage,
  SOCKET_PATH,
  SOCKET_PROTOCOL,
  type Topics,
} from "../../model/dashboard/api.ts";
import { AcpbusError, type Failure } from "../../model/errors.ts";
import { MIB } from "../../model/limits.ts";
import { Store } from "../store.ts";
import { keepKey, storedKey, takeKeyFromAddress } from "./key.ts";

export interface Connection {
  /** `lost`: the dashboard's server does not answer. `busDown`: it does, but its bus does not. */
  state: "connecting" | "live" | "busDown" | "lost" | "noKey" | "wrongKey";
  readOnly: boolean;
  version?: string;
  /** The mode that prompts from this page run in. */
  permissions?: string;
}

interface Listener {
  /** `isFirst` is true again after each reconnect. */
  onValue(value: never, isFirst: boolean): void;
  onFailure(failure: Failure): void;
}

const RETRY_MS = [100, 500, 1000, 2000];

const CUT_OFF: Failure = {
  code: "RUNTIME",
  message: "The connection to the dashboard was lost.",
  hint: "The request may have arrived. Look before you send it again.",
};

const TOO_LARGE: Failure = {
  code: "USAGE",
  message: `The page can send at most ${MAX_MESSAGE_BYTES / MIB} MiB at once.`,
  hint: "Send it from a terminal, with `acpbus prompt --file`.",
};

/** The page's one connection. It comes back by itself, with every subscription. */
class Socket {
  readonly connection = new Store<Connection>({ state: "connecting", readOnly: true });
  private current?: WebSocket;
  private lastId = 0;
  private failures = 0;
  private retry?: ReturnType<typeof setTimeout>;
  private readonly pending = new Map<number, Listener & { request: PageMessage; isFirst: boolean }>();

  start(): void {
    takeKeyFromAddress();
    // A new address pasted into this tab may differ only in its fragment, which loads nothing.
    addEventListener("hashchange", () => takeKeyFromAddress() && this.connect());
    this.connect();
  }

  /** Gives the function that ends the subscription. */
  subscribe(topic: keyof Topics, args: object, listener: Listener): () => void {
    const id = ++this.lastId;
    this.request({ id, subscribe: topic, args }, listener);
    return () => void (this.pending.delete(id) && this.send({ id, unsubscribe: true }));
  }

  call(name: keyof Calls, args: object): Promise<unknown> {
    return new Promise((onValue, reject) => {
      const onFailure = (failure: Failure) => reject(new AcpbusError(failure));
      const request = { id: ++this.lastId, call: name, args };
      if (new Blob([JSON.stringify(request)]).size > MAX_MESSAGE_BYTES) onFailure(TOO_LARGE);
      else if (this.current?.readyState === WebSocket.OPEN) this.request(request, { onValue, onFailure });
      else onFailure({ code: "RUNTIME", message: "The dashboard is not connected, so nothing was sent." });
    });
  }

  private request(request: PageMessage, listener: Listener): void {
    this.pending.set(request.id, { ...listener, request, isFirst: true });
    this.send(request);
  }

  private send(message: PageMessage): void {
    if (this.current?.readyState === WebSocket.OPEN) this.current.send(JSON.stringify(message));
  }

  private connect(): void {
    clearTimeout(this.retry);
    this.drop();
    const key = storedKey();
    if (key === null) return this.update({ state: "noKey" });
    const opened = (this.current = new WebSocket(`ws://${location.host}${SOCKET_PATH}`, [
      SOCKET_PROTOCOL,
      `key.${key}`,
    ]));
    opened.onopen = () => {
      for (const entry of this.pending.values()) {
        entry.isFirst = true;
        this.send(entry.request);
      }
    };
    opened.onmessage = ({ data }) => this.receive(JSON.parse(data));
    opened.onclose = () => void this.recover(key);
  }

  /** A call is never sent twice. */
  private drop(): void {
    if (this.current) this.current.onclose = null;
    this.current?.close();
    this.current = undefined;
    for (const [id, { request, onFailure }] of this.pending)
      if ("call" in request && this.pending.delete(id)) onFailure(CUT_OFF);
  }

  private async recover(key: string): Promise<void> {
    this.drop();
    // A browser does not say why a socket was refused, but it does for a plain request.
    const [answer] = await Promise.allSettled([fetch(SOCKET_PATH, { headers: { authorization: `Bearer ${key}` } })]);
    if (this.current) return;
    const isRefused = answer.status === "fulfilled" && answer.value.status === 401;
    this.update({ state: isRefused ? "wrongKey" : "lost" });
    // Even then, since another tab may be given the new key.
    this.retry = setTimeout(() => this.connect(), RETRY_MS[this.failures++] ?? RETRY_MS.at(-1));
  }

  private receive(message: ServerMessage): void {
    if ("hello" in message) {
      const { key, ...facts } = message.hello;
      keepKey(key);
      this.failures = 0;
      return this.update({ ...facts, state: "live" });
    }
    if ("bus" in message) return this.update({ state: message.bus === "up" ? "live" : "busDown" });
    const entry = this.pending.get(message.id);
    if (!entry) return;
    const mayPass = "failure" in message && message.failure.code === "RUNTIME" && "subscribe" in entry.request;
    if (mayPass) this.subscribeAgain(entry);
    else if ("failure" in message || "call" in entry.request) this.pending.delete(message.id);
    if ("failure" in message) return entry.onFailure(message.failure);
    entry.onValue(message.value as never, entry.isFirst);
    entry.isFirst = false;
  }

  private subscribeAgain({ request, ...listener }: Listener & { request: PageMessage }): void {
    const { current } = this;
    // A new connection has asked for it already.
    const again = () => this.current === current && this.pending.has(request.id) && this.request(request, listener);
    setTimeout(again, RETRY_MS.at(-1));
  }

  private update(changes: Partial<Connection>): void {
    this.connection.set({ ...this.connection.value, ...changes });
  }
}

export const socket = new Socket();
