import { Readable, Writable } from "node:stream";
import { type AnyMessage, ndJsonStream, RequestError, type Stream } from "@agentclientprotocol/sdk";
import { Sessions } from "./sessions.ts";
import { Store } from "./store.ts";
import { v1Agent } from "./v1-agent.ts";

/** Above acpbus's own limit, so that the agent is never the one to refuse a large prompt. */
const MAX_MESSAGE_BYTES = 128 * 1024 * 1024;

/** Serves ACP on stdio until stdin ends. */
export function runDemoAgent(): Promise<void> {
  const input = Readable.toWeb(process.stdin) as ReadableStream<Uint8Array>;
  return serveDemoAgent(ndJsonStream(Writable.toWeb(process.stdout), input, { maxMessageBytes: MAX_MESSAGE_BYTES }));
}

/** Speaks the version that `initialize` asks for. The SDK's router would load v2 for every client. */
export async function serveDemoAgent({ readable, writable }: Stream, store = new Store()): Promise<void> {
  const reader = readable.getReader();
  const opening = await awaitInitialize(reader, writable);
  if (!opening) return;
  const replayed = new ReadableStream<AnyMessage>({
    start: (controller) => controller.enqueue(opening.message),
    async pull(controller) {
      const { done, value } = await reader.read();
      if (done) controller.close();
      else controller.enqueue(value);
    },
    cancel: (reason) => reader.cancel(reason),
  });
  const sessions = new Sessions(store);
  const app = opening.version < 2 ? v1Agent(sessions) : (await import("./v2-agent.ts")).v2Agent(sessions);
  await app.connect({ readable: replayed, writable }).closed;
  sessions.abandonAll();
}

async function awaitInitialize(reader: ReadableStreamDefaultReader<AnyMessage>, writable: Stream["writable"]) {
  const writer = writable.getWriter();
  try {
    for (;;) {
      const { done, value: message } = await reader.read();
      if (done) return undefined;
      if (!("method" in message && "id" in message)) continue;
      const version = (message.params as { protocolVersion?: unknown } | undefined)?.protocolVersion;
      const opens = message.method === "initialize";
      if (opens && typeof version === "number") return { message, version };
      const error = opens
        ? RequestError.invalidParams(undefined, "protocolVersion must be a number")
        : RequestError.invalidRequest(undefined, "send initialize first");
      await writer.write({ jsonrpc: "2.0", id: message.id, error: error.toErrorResponse() });
    }
  } finally {
    writer.releaseLock();
  }
}
