import type { Readable, Writable } from "node:stream";
import type { AnyMessage, ClientApp, ClientConnection, ClientContext } from "@agentclientprotocol/sdk";
import { type Frame as ReadFrame, readFrames } from "../../model/frames.ts";
import type { RpcMessage } from "../../model/wire.ts";
import { LineFramer } from "./framing.ts";

export interface Frame extends ReadFrame {
  /** For a response: the method of our request that it answers. */
  answers?: string;
}

/** Sees all traffic in wire order, before the SDK acts on it. */
export interface Tap {
  received(frames: Frame[]): void;
  sent(frame: Frame): void;
  oversize(): void;
}

/**
 * ACP over a pair of pipes. The SDK handles requests in both directions. Notifications go only to the tap: the SDK
 * would take an event-loop turn for each, and drop the kinds that it does not know.
 */
export class AcpConnection {
  readonly agent: ClientContext;
  private readonly connection: ClientConnection;
  private readonly framer: LineFramer;
  private readonly tap: Tap;
  private readonly awaited = new Map<RpcMessage["id"], string>();
  private toSdk?: ReadableStreamDefaultController<AnyMessage>;

  constructor(app: ClientApp, pipes: { stdin: Writable; stdout: Readable }, tap: Tap, maxMessageBytes: number) {
    this.tap = tap;
    this.framer = new LineFramer(maxMessageBytes, tap.oversize);
    this.connection = app.connect({
      readable: new ReadableStream({
        start: (controller) => void (this.toSdk = controller),
        cancel: () => void (this.toSdk = undefined),
      }),
      writable: new WritableStream({ write: (message) => this.send(pipes.stdin, message as RpcMessage) }),
    });
    this.agent = this.connection.agent;
    pipes.stdout.on("data", (chunk: Buffer) => this.receive(chunk));
  }

  /** Whether a request of ours is still unanswered. */
  get isAwaiting(): boolean {
    return this.awaited.size > 0;
  }

  /** Resolves once the SDK has dealt with everything received so far. */
  async close(): Promise<void> {
    // The last line may lack its newline.
    this.receive(Buffer.from("\n"));
    this.toSdk?.close();
    this.toSdk = undefined;
    await this.connection.closed;
  }

  private send(stdin: Writable, message: RpcMessage): void {
    if (!stdin.writable) return;
    if (message.method !== undefined && message.id !== undefined) this.awaited.set(message.id, message.method);
    const line = JSON.stringify(message);
    this.tap.sent({ line, message });
    stdin.write(`${line}\n`);
  }

  private receive(chunk: Buffer): void {
    if (!this.toSdk) return;
    const frames: Frame[] = readFrames(this.framer.push(chunk));
    const forSdk: RpcMessage[] = [];
    for (const frame of frames) {
      const { id, method } = frame.message;
      if (id === undefined) continue;
      frame.answers = method === undefined ? this.awaited.get(id) : undefined;
      if (frame.answers) this.awaited.delete(id);
      if (frame.answers || method !== undefined) forSdk.push(frame.message);
    }
    if (frames.length > 0) this.tap.received(frames);
    for (const message of forSdk) this.toSdk?.enqueue(message as AnyMessage);
  }
}
