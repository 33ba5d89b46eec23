import { sessionKey } from "../../model/homes.ts";
import type { Bus } from "../../transport/bus/bus.ts";
import { busySessions } from "../../transport/bus/inbox.ts";
import { CONTROL_HEADER, lastToken, subjects } from "../../transport/bus/subjects.ts";

const SWEEP_EVERY_MS = 30_000;

export interface Hint {
  key: string;
  /** The new entry's position, where that is known. */
  upTo?: number;
  /** It needs no agent, and so no slot. */
  isControl?: boolean;
}

/** Tells which sessions of a home have work. The server's hints can be lost, so the inboxes are also listed. */
export function listenForWork(
  bus: Bus,
  home: string,
  onHint: (hint: Hint) => void,
  onError: (error: unknown) => void,
  sweepEveryMs = SWEEP_EVERY_MS,
): () => void {
  let listening = true;
  let sweeping: Promise<void> | undefined;
  const sweep = () =>
    busySessions(bus, home).then(
      (keys) => {
        for (const key of keys) if (listening) onHint({ key });
      },
      (error) => void (listening && onError(error)),
    );
  const unsubscribe = bus.subscribe({
    subject: subjects.wake(home, "*"),
    onMessage: ({ subject, headers }) =>
      onHint({
        key: sessionKey({ home, id: lastToken(subject) }),
        upTo: Number(headers?.get("Nats-Sequence")) || undefined,
        isControl: headers?.has(CONTROL_HEADER),
      }),
    onGap: sweep,
  });
  // While the bus is away, the timer's sweeps must not pile up.
  const timer = setInterval(() => (sweeping ??= sweep().finally(() => (sweeping = undefined))), sweepEveryMs);
  void sweep();
  return () => {
    listening = false;
    clearInterval(timer);
    unsubscribe();
  };
}
