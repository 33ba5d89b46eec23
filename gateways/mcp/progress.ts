import { oneLine } from "./reply.ts";

/** A call that ends sooner than this needs no notification. */
const FIRST_MS = 25;
const GAP_MS = 100;
/** Clients give up on a call that is silent for long. */
const HEARTBEAT_MS = 10_000;

/** A call's progress notifications: the latest news, at intervals. */
export class Progress {
  private readonly notify: (progress: number, message: string) => void;
  private readonly heartbeat = setInterval(() => this.send(), HEARTBEAT_MS);
  private pending?: NodeJS.Timeout;
  private latest = "waiting";
  private sent = 0;

  constructor(notify: Progress["notify"]) {
    this.notify = notify;
  }

  tell = (message: string): void => {
    this.latest = oneLine(message) || this.latest;
    this.pending ??= setTimeout(() => this.send(), this.sent === 0 ? FIRST_MS : GAP_MS);
  };

  stop(): void {
    clearInterval(this.heartbeat);
    clearTimeout(this.pending);
  }

  private send(): void {
    clearTimeout(this.pending);
    this.pending = undefined;
    this.notify(++this.sent, this.latest);
  }
}
