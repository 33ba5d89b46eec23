import type { Readable } from "node:stream";
import { MAX_MESSAGE_BYTES } from "../../model/limits.ts";
import type { RpcMessage } from "../../model/wire.ts";
import { LineFramer } from "../../transport/acp/framing.ts";
import type { RunningAgent } from "./agent.ts";
import type { Traffic } from "./traffic.ts";

export type Reply = Pick<RpcMessage, "result" | "error">;

/** A request that has been sent, and its position in the traffic. */
export interface Call {
  id: number | null;
  method: string;
  start: number;
}

/** Raw JSON-RPC with one agent process. The SDK would refuse to send what some cases must send, and hide bad answers. */
export class Connection {
  private readonly agent: RunningAgent;
  private readonly traffic: Traffic;
  private readonly exited: Promise<void>;
  private killed?: Promise<void>;

  constructor(agent: RunningAgent, traffic: Traffic, serve: (request: RpcMessage) => Reply) {
    this.agent = agent;
    this.traffic = traffic;
    traffic.silence();
    // A write to an agent that has gone fails; the wait for its answer reports the exit.
    agent.stdin.on("error", () => {});
    let lastWords = "";
    const flushes = [
      this.read(agent.stdout, (line) => {
        const message = traffic.add("agent", line);
        if (typeof message?.method === "string" && message.id !== undefined)
          this.send({ id: message.id, ...serve(message) });
      }),
      this.read(agent.stderr, (line) => traffic.add("stderr", (lastWords = line))),
    ];
    this.exited = agent.exited.then(({ code, signal }) => {
      for (const flush of flushes) flush();
      const ending = signal ? `was ended by ${signal}` : `exited with code ${code}`;
      traffic.silence(`the agent ${ending}${lastWords && ` (last on stderr: ${lastWords})`}`);
    });
  }

  request(method: string, params: unknown): Call {
    // The position is unique across restarts, and leads a reader of the transcript to the request.
    const start = this.traffic.entries.length;
    this.send({ id: start, method, params });
    return { id: start, method, start };
  }

  send(message: RpcMessage): void {
    this.sendLine(JSON.stringify({ jsonrpc: "2.0", ...message }));
  }

  sendLine(line: string): void {
    if (this.agent.stdin.writableEnded) return;
    this.traffic.add("client", line);
    this.agent.stdin.write(`${line}\n`);
  }

  /** Whether the agent then exits in time. */
  async closeStdin(limitMs: number): Promise<boolean> {
    if (!this.agent.stdin.writableEnded) this.traffic.add("runner", "stdin is closed");
    this.agent.stdin.end();
    let timer: NodeJS.Timeout | undefined;
    const late = new Promise<false>((resolve) => (timer = setTimeout(resolve, limitMs, false)));
    return Promise.race([this.exited.then(() => true), late]).finally(() => clearTimeout(timer));
  }

  kill(): Promise<void> {
    return (this.killed ??= this.agent.kill().then(async () => {
      await this.exited;
      this.agent.stdout.destroy();
      this.agent.stderr.destroy();
    }));
  }

  /** Gives a function that takes in a last line with no newline. */
  private read(stream: Readable, onLine: (line: string) => void): () => void {
    const framer = new LineFramer(MAX_MESSAGE_BYTES, () => this.traffic.overflow());
    const take = (chunk: Buffer) => {
      if (this.traffic.overflowed) return;
      for (const line of framer.push(chunk).split("\n")) if (line.trim()) onLine(line);
    };
    stream.on("data", take);
    return () => take(Buffer.from("\n"));
  }
}
