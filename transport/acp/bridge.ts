import { once } from "node:events";
import { addAbortSignal } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import type { AnyMessage, Stream } from "@agentclientprotocol/sdk";
import { createHttpStream, MemoryAcpCookieStore } from "@agentclientprotocol/sdk/experimental/http-client";
import { createWebSocketStream } from "@agentclientprotocol/sdk/experimental/ws-client";
import { WebSocket } from "ws";
import { hasErrno, messageOf, runtimeError } from "../../model/errors.ts";
import { MAX_MESSAGE_BYTES } from "../../model/limits.ts";
import { endpointOf, publicAddress, type RemoteAgent, withoutSecrets } from "../../model/remote-agent.ts";
import { parseMessage } from "../../model/wire.ts";
import { LineFramer } from "./framing.ts";

/** For the events that came just before the end of their stream to be passed on. */
const LAST_EVENTS_MS = 100;
const PING_MS = 15_000;
/** A proxy's error is a whole page. */
const REASON_CHARS = 300;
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
    runtimeError("AGENT_UNREACHABLE", `${what} ${publicAddress(remote)}: ${reasonFor(error, remote)}`);

  async function introduce(initialize: AnyMessage, delays: number[]): Promise<void> {
    try {
      const { readable, writable } = open(remote, cookieStore, () => drop("the server ended its event stream"));
      const [writer, reader] = [writable.getWriter(), readable.getReader()];
      const drop = (error: unknown) => current === writer && lost.abort(failure("Lost the connection to", error));
      const [, answer] = await Promise.all([writer.write(initialize), reader.read()]);
      if (answer.done) throw new Error("the server closed the connection");
      await print(answer.value);
      current = writer;
      // The client may try another version, and some servers end the connection over an `initialize` that they refuse.
      if ("error" in answer.value) return await hangUp();
      reader.releaseLock();
      readable.pipeTo(new WritableStream({ write: print })).then(() => drop("the server closed it"), drop);
    } catch (error) {
      if (delays.length === 0 || !hasErrno(rootCause(error), "ECONNREFUSED", "ECONNRESET"))
        throw failure("Could not connect to", error);
      await sleep(delays[0]);
      return introduce(initialize, delays.slice(1));
    }
  }

  async function hangUp(): Promise<void> {
    const writer = current;
    current = undefined;
    await Promise.allSettled([writer?.close()]);
  }

  async function forward(line: string): Promise<void> {
    const message = parseMessage(line);
    // Each connection takes one `initialize`. A write that fails also ends the reading side, which says why.
    if (message?.method === "initialize") await hangUp().then(() => introduce(message as AnyMessage, RETRY_DELAYS_MS));
    else if (message) await Promise.allSettled([current?.write(message as AnyMessage)]);
  }

  // Not readline, which also ends a line at the U+2028 that JSON leaves as it is.
  const lines = new LineFramer(Infinity, () => {});
  try {
    for await (const chunk of addAbortSignal(lost.signal, process.stdin))
      for (const line of lines.push(chunk).split("\n")) await forward(line);
  } finally {
    lost.signal.throwIfAborted();
  }
  await hangUp();
}

function reasonFor(error: unknown, remote: RemoteAgent): string {
  const reason = withoutSecrets(messageOf(rootCause(error)), remote)
    .replaceAll(/\s+/g, " ")
    .slice(0, REASON_CHARS);
  return /: 40[13]\b/.test(reason)
    ? `it refused the credentials (${reason}). Check its \`headers\` in the config.`
    : reason;
}

function open(remote: RemoteAgent, cookieStore: MemoryAcpCookieStore, onEventsEnded: () => void): Stream {
  const { url, headers } = endpointOf(remote);
  if (/^ws/i.test(url)) return createWebSocketStream(url, { headers, cookieStore, WebSocket: WatchedSocket });
  const direct: typeof fetch = async (input, init) => {
    // A redirect would take the headers to another host.
    const response = await fetch(input, { ...init, redirect: "error" });
    if (init?.method !== "GET" || !response.ok || !response.body) return response;
    // The SDK fails only the open requests of a session whose stream ends, and a v2 turn is none.
    const { readable, writable } = new TransformStream();
    void Promise.allSettled([response.body.pipeTo(writable)])
      .then(() => sleep(LAST_EVENTS_MS))
      .then(onEventsEnded);
    return new Response(readable, response);
  };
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

/** For a name with several addresses, Node gives an error with no message that holds one for each. */
function rootCause(error: unknown): unknown {
  const inner = error instanceof AggregateError ? error.errors[0] : error instanceof Error && error.cause;
  return inner ? rootCause(inner) : error;
}
