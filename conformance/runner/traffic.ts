import { formatBytes, MAX_MESSAGE_BYTES } from "../../model/limits.ts";
import { parseMessage, type RpcMessage } from "../../model/wire.ts";

const MAX_LINES = 100_000;

export const TOO_MUCH_OUTPUT = `the agent wrote more than ${MAX_LINES} lines or ${formatBytes(MAX_MESSAGE_BYTES)}`;

export interface Entry {
  /** Since the case began. */
  ms: number;
  /** `runner` is a remark, such as that the agent exited. */
  from: "client" | "agent" | "stderr" | "runner";
  line: string;
  /** Absent if the line is not JSON-RPC. */
  message?: RpcMessage;
}

/** Ends a case as failed. */
export class CaseFailure extends Error {}

/** Ends a case that does not apply to this agent. */
export class CaseSkipped extends Error {}

/** Everything that was said during one case, in order. Steps wait on it, checks read it, and it is the transcript. */
export class Traffic {
  readonly entries: Entry[] = [];
  private readonly began = performance.now();
  private size = 0;
  private silenced?: string;
  private wake?: () => void;

  get elapsedMs(): number {
    return Math.round(performance.now() - this.began);
  }

  get overflowed(): boolean {
    return this.entries.length >= MAX_LINES || this.size > MAX_MESSAGE_BYTES;
  }

  add(from: Entry["from"], line: string): RpcMessage | undefined {
    const message = from === "agent" || from === "client" ? parseMessage(line) : undefined;
    this.size += line.length;
    if (!this.overflowed) this.entries.push({ ms: this.elapsedMs, from, line, message });
    this.wake?.();
    return message;
  }

  /** For a line that was too long to be read. */
  overflow(): void {
    this.size = Infinity;
    this.wake?.();
  }

  /** Says why no more will come, or with no reason that more may come again. */
  silence(reason?: string): void {
    this.silenced = reason;
    if (reason) this.add("runner", reason);
  }

  /** The position of the agent's first message from `start` on that `fits`, which sees each once. One wait at a time. */
  async find(what: string, start: number, limitMs: number, fits: (message: RpcMessage) => boolean): Promise<number> {
    let isLate = false;
    const timer = setTimeout(() => {
      isLate = true;
      this.wake?.();
    }, limitMs);
    try {
      for (let position = start; ;) {
        for (; position < this.entries.length; position++) {
          const { from, message } = this.entries[position]!;
          if (from === "agent" && message && fits(message)) return position;
        }
        if (this.overflowed) throw new CaseFailure(TOO_MUCH_OUTPUT);
        if (this.silenced) throw new CaseFailure(`no ${what}: ${this.silenced}`);
        if (isLate) throw new CaseFailure(`no ${what} within ${limitMs} ms`);
        await new Promise<void>((resolve) => (this.wake = resolve));
      }
    } finally {
      clearTimeout(timer);
    }
  }

  messages(from: "client" | "agent", start?: number, end?: number): RpcMessage[] {
    return this.entries.slice(start, end).flatMap((entry) => (entry.from === from && entry.message) || []);
  }
}
