import { promisify } from "node:util";
import type { WebSocket } from "ws";
import type { Calls, PageMessage, ServerMessage, Topics } from "../../model/dashboard/api.ts";
import { AcpbusError, failureOf, usageError } from "../../model/errors.ts";
import { PRODUCT } from "../../model/product.ts";
import { isObject, parseJson } from "../../model/wire.ts";

/** Each yields values until its signal aborts. The next is asked for only once the page has been sent the last. */
export type TopicHandlers<Of = Topics> = {
  [Name in keyof Of]: Of[Name] extends (args: infer Args) => infer Value
    ? (args: Args, signal: AbortSignal) => AsyncIterable<Value>
    : never;
};
export type CallHandlers<Of = Calls> = {
  [Name in keyof Of]: Of[Name] extends (args: infer Args) => infer Value ? (args: Args) => Promise<Value> : never;
};

export interface Backend {
  topics: TopicHandlers;
  /** Absent when nothing may be changed. */
  calls?: CallHandlers;
  /** The mode that the page's prompts run in. */
  permissions: string;
  busState(signal: AbortSignal): AsyncIterable<"up" | "down">;
}

const MAX_SUBSCRIPTIONS = 64;
const BUS_STATE = -1;

/** One page's subscriptions and calls. */
export function servePage(socket: WebSocket, { topics, calls, permissions, busState }: Backend, key: string): void {
  const subscriptions = new Map<number, AbortController>();
  const write = promisify(socket.send.bind(socket)) as (text: string) => Promise<void>;
  const send = (message: ServerMessage) => write(JSON.stringify(message));

  async function follow<Value>(
    id: number,
    source: (signal: AbortSignal) => AsyncIterable<Value>,
    wrap: (value: Value) => ServerMessage,
  ) {
    if (subscriptions.has(id) || subscriptions.size > MAX_SUBSCRIPTIONS)
      throw usageError("The page has too many subscriptions.");
    const over = new AbortController();
    subscriptions.set(id, over);
    try {
      for await (const value of source(over.signal)) {
        if (over.signal.aborted) return;
        await send(wrap(value));
      }
    } catch (error) {
      if (!over.signal.aborted) throw error;
    } finally {
      over.abort();
      subscriptions.delete(id);
    }
  }

  async function handle(message: PageMessage): Promise<void> {
    const { id } = message;
    if ("unsubscribe" in message) return subscriptions.get(id)?.abort();
    const args = (isObject(message.args) ? message.args : {}) as never;
    if ("subscribe" in message && Object.hasOwn(topics, message.subscribe))
      return follow<unknown>(
        id,
        (signal) => topics[message.subscribe](args, signal),
        (value) => ({ id, value }),
      );
    if ("call" in message && !calls)
      throw new AcpbusError({
        code: "PERMISSION_DENIED",
        detailCode: "READ_ONLY",
        message: "This dashboard is read-only.",
      });
    if ("call" in message && Object.hasOwn(calls!, message.call))
      return send({ id, value: await calls![message.call](args) });
    throw usageError("The dashboard has no such request.");
  }

  socket.on("message", (data) => {
    const message = parseJson(String(data));
    if (!isObject(message) || typeof message.id !== "number") return socket.close(1008);
    const { id } = message;
    // If the failure cannot be sent either, the page has gone.
    void Promise.allSettled([handle(message as PageMessage).catch((error) => send({ id, failure: failureOf(error) }))]);
  });
  socket.on("error", () => socket.terminate());
  socket.on("close", () => subscriptions.forEach((over) => over.abort()));
  const greeting = send({ hello: { key, version: PRODUCT.version, readOnly: !calls, permissions } });
  void Promise.allSettled([greeting, follow(BUS_STATE, busState, (bus) => ({ bus }))]);
}
