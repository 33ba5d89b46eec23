import { once } from "node:events";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import type { AnyMessage, Stream } from "@agentclientprotocol/sdk";
import { createHttpStream, MemoryAcpCookieStore } from "@agentclientprotocol/sdk/experimental/http-client";
import { createWebSocketStream } from "@agentclientprotocol/sdk/experimental/ws-client";
import { WebSocket } from "ws";
import { hasErrno, messageOf, runtimeError } from "../../model/errors.ts";
import { MAX_MESSAGE_BYTES } from "../../model/limits.ts";
import { publicAddress, type RemoteAgent } from "../../model/remote-agent.ts";
import { parseMessage } from "../../model/wire.ts";

const PING_MS = 15_000;
/** For a server that is restarting. */
const RETRY_DELAYS_MS = [100, 250, 500, 1000, 1000];

/**
 * Makes a remote agent a process on stdio, so that it is supervised like any other: a drop is an exit, after which the
 * next prompt connects again and reloads. It ends with stdin, and throws when the connection is lost.
 */
export async function bridge(remote: RemoteAgent): Promise<void> {
  const cookieStore = new MemoryAcpCookieStore();
  const lost = new AbortController();
  let current: WritableStreamDefaultWriter<AnyMessage> | undefined;
  const failure = (what: string, error: unknown) =>
    runtimeError("AGENT_UNREACHABLE", `${what} ${publicAddress(remote)}: ${messageOf(rootCause(error))}`);

  async function introduce(initialize: AnyMessage, delays: number[]): Promise<void> {
    const { readable, writable } = open(remote, cookieStore);
    const [writer, reader] = [writable.getWriter(), readable.getReader()];
    try {
      const [, answer] = await Promise.all([writer.write(initialize), reader.read()]);
      if (answer.done) throw new Error("the server closed the connection");
      await print(answer.value);
      // A server ends the connection over an `initialize` that it refuses, and the client may try another version.
      if ("error" in answer.value) return;
    } catch (error) {
      if (delays.length === 0 || !hasErrno(rootCause(error), "ECONNREFUSED", "ECONNRESET"))
        throw failure("Could not connect to", error);
      await sleep(delays[0]);
      return introduce(initialize, delays.slice(1));
    }
    current = writer;
    reader.releaseLock();
    const drop = (error: unknown) => current === writer && lost.abort(failure("Lost the connection to", error));
    readable.pipeTo(new WritableStream({ write: print })).then(() => drop("the server closed it"), drop);
  }

  async function hangUp(): Promise<void> {
    const writer = current;
    current = undefined;
    await Promise.allSettled([writer?.close()]);
  }

  for await (const line of createInterface({ input: process.stdin, signal: lost.signal })) {
    const message = parseMessage(line);
    // Each connection takes one `initialize`. A write that fails also ends the reading side, which says why.
    if (message?.method === "initialize") await hangUp().then(() => introduce(message as AnyMessage, RETRY_DELAYS_MS));
    else if (message) await Promise.allSettled([current?.write(message as AnyMessage)]);
  }
  lost.signal.throwIfAborted();
  await hangUp();
}

function open({ url, headers }: RemoteAgent, cookieStore: MemoryAcpCookieStore): Stream {
  if (/^ws/i.test(url)) return createWebSocketStream(url, { headers, cookieStore, WebSocket: WatchedSocket });
  // A redirect would take the headers to another host.
  const direct: typeof fetch = (input, init) => fetch(input, { ...init, redirect: "error" });
  return createHttpStream(url, { headers, cookieStore, fetch: direct, maxMessageBytes: MAX_MESSAGE_BYTES });
}

/** A connection that has silently gone would hold its turn for ever. */
class WatchedSocket extends WebSocket {
  constructor(url: string, protocols?: string | string[], options?: object) {
    super(url, protocols, { ...options, maxPayload: MAX_MESSAGE_BYTES });
    let isAlive = true;
    const timer = setInterval(() => {
      if (!isAlive) this.terminate();
      else if (this.readyState === WebSocket.OPEN) this.ping();
      isAlive = false;
    }, PING_MS).unref();
    for (const event of ["open", "pong", "message"]) this.on(event, () => (isAlive = true));
    this.once("close", () => clearInterval(timer));
  }
}

async function print(message: AnyMessage): Promise<void> {
  if (!process.stdout.write(`${JSON.stringify(message)}\n`)) await once(process.stdout, "drain");
}

const rootCause = (error: unknown): unknown => (error instanceof Error && error.cause ? rootCause(error.cause) : error);
