import type { Readable, Writable } from "node:stream";
import type { AnyMessage, ClientApp, ClientConnection, ClientContext } from "@agentclientprotocol/sdk";
import { readFrames } from "../../model/frames.ts";
import { Edge, type EdgeFrame } from "../../model/protocol/edge.ts";
import type { RpcMessage } from "../../model/wire.ts";
import { LineFramer } from "./framing.ts";

export type Frame = EdgeFrame;

/** Sees all traffic in wire order, before the SDK acts on it. */
export interface Tap {
  received(frames: Frame[]): void;
  sent(frame: Frame): void;
  oversize(): void;
}

const CANCEL_REQUEST = "$/cancel_request";

/**
 * ACP over a pair of pipes. The SDK handles requests in both directions. Updates go only to the tap: the SDK
 * would take an event-loop turn for each, and drop the kinds that it does not know.
 */
export class AcpConnection {
  readonly agent: ClientContext;
  readonly edge = new Edge();
  private readonly connection: ClientConnection;
  private readonly framer: LineFramer;
  private readonly tap: Tap;
  private readonly stdin: Writable;
  private readonly withdrawn = new Set<RpcMessage["id"]>();
  private toSdk?: ReadableStreamDefaultController<AnyMessage>;

  constructor(app: ClientApp, pipes: { stdin: Writable; stdout: Readable }, tap: Tap, maxMessageBytes: number) {
    this.tap = tap;
    this.stdin = pipes.stdin;
    this.framer = new LineFramer(maxMessageBytes, tap.oversize);
    this.connection = app.connect({
      readable: new ReadableStream({
        start: (controller) => void (this.toSdk = controller),
        cancel: () => void (this.toSdk = undefined),
      }),
      writable: new WritableStream({ write: (message) => this.send(message as RpcMessage) }),
    });
    this.agent = this.connection.agent;
    pipes.stdout.on("data", (chunk: Buffer) => this.receive(chunk));
  }

  /** Tells the agent that we no longer want the answers to our open requests. */
  withdrawRequests(): void {
    for (const requestId of this.edge.unanswered) {
      if (!this.withdrawn.has(requestId)) this.send({ jsonrpc: "2.0", method: CANCEL_REQUEST, params: { requestId } });
      this.withdrawn.add(requestId);
    }
  }

  /** Resolves once the SDK has dealt with everything received so far. */
  async close(): Promise<void> {
    // The last line may lack its newline.
    this.receive(Buffer.from("\n"));
    this.toSdk?.close();
    this.toSdk = undefined;
    await this.connection.closed;
  }

  private send(meant: RpcMessage): void {
    if (!this.stdin.writable) return;
    const message = this.edge.outgoing(meant);
    const line = JSON.stringify(message);
    this.tap.sent({ line, message });
    this.stdin.write(`${line}\n`);
  }

  private receive(chunk: Buffer): void {
    if (!this.toSdk) return;
    const frames = readFrames(this.framer.push(chunk)).flatMap((frame) => this.edge.incoming(frame));
    if (frames.length > 0) this.tap.received(frames);
    for (const { message, answers } of frames) {
      const isRequest = message.method !== undefined && message.id !== undefined;
      if (answers || isRequest || message.method === CANCEL_REQUEST) this.toSdk?.enqueue(message as AnyMessage);
    }
  }
}
