import { Readable } from "node:stream";
import { type AnyMessage, type JsonRpcId, ndJsonStream, type Stream } from "@agentclientprotocol/sdk";
import { MAX_MESSAGE_BYTES, MIB } from "../../model/limits.ts";
import type { RpcMessage } from "../../model/wire.ts";

export interface Pipes {
  input: Readable;
  /** Resolves when the editor is ready for more. */
  write(text: string): Promise<void>;
}

export interface Notification {
  method: string;
  params: object;
}

/** With room for the envelope, so that a prompt at the limit is still read. */
const MAX_LINE_BYTES = MAX_MESSAGE_BYTES + MIB;

/** The pipes to the editor. The SDK handles requests in both directions; updates go past it, many to a write. */
export class Link {
  readonly stream: Stream;
  private readonly write: Pipes["write"];
  private readonly unanswered = new Map<unknown, (() => void)[]>();

  constructor({ input, write }: Pipes) {
    this.write = write;
    const parseErrors = new WritableStream<Uint8Array>({ write: (bytes) => write(Buffer.from(bytes).toString()) });
    const bytes = Readable.toWeb(input) as ReadableStream<Uint8Array>;
    const { readable } = ndJsonStream(parseErrors, bytes, { maxMessageBytes: MAX_LINE_BYTES });
    this.stream = {
      readable: readable.pipeThrough(this.outlastingHandshake()),
      writable: new WritableStream({ write: (message) => this.send(message as RpcMessage) }),
    };
  }

  notify(notifications: Notification[]): Promise<void> {
    return this.write(notifications.map((each) => `${JSON.stringify({ jsonrpc: "2.0", ...each })}\n`).join(""));
  }

  /** Resolves once the response to that request of the editor's has been written. */
  answered(id: JsonRpcId): Promise<void> {
    return new Promise((resolve) => this.unanswered.set(id, [...(this.unanswered.get(id) ?? []), resolve]));
  }

  private send(message: RpcMessage): Promise<void> {
    const written = this.write(`${JSON.stringify(message)}\n`);
    if (message.method !== undefined) return written;
    for (const resolve of this.unanswered.get(message.id) ?? []) resolve();
    this.unanswered.delete(message.id);
    return written;
  }

  /** The SDK answers nothing after the end of the input, and a person who tries the command pipes in one line. */
  private outlastingHandshake(): TransformStream<AnyMessage, AnyMessage> {
    let handshake: Promise<void> | undefined;
    return new TransformStream({
      transform: (message, controller) => {
        const { jsonrpc, method, id } = message as RpcMessage;
        if (jsonrpc === "2.0" && method === "initialize" && (typeof id === "string" || Number.isInteger(id)))
          handshake = this.answered(id!);
        controller.enqueue(message);
      },
      flush: () => handshake,
    });
  }
}
