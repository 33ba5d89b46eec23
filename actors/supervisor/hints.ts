import type { RootEvent } from "../../machines/root.ts";
import type { Bus } from "../../transport/bus/bus.ts";
import { inboxSizes } from "../../transport/bus/inbox.ts";
import { lastToken, subjects } from "../../transport/bus/subjects.ts";

const SWEEP_EVERY_MS = 30_000;

/** Tells the root which sessions have work. The server's hints can be lost, so the inboxes are also listed. */
export function listenForWork(
  bus: Bus,
  host: string,
  send: (event: RootEvent) => void,
  onError: (error: unknown) => void,
): () => void {
  let listening = true;
  const sweep = () =>
    void inboxSizes(bus, host).then(
      (sizes) => {
        for (const sessionId of sizes.keys()) if (listening) send({ type: "wake", sessionId });
      },
      (error) => listening && onError(error),
    );
  const unsubscribe = bus.subscribe({
    subject: subjects.wake(host, "*"),
    onMessage: ({ subject, headers }) =>
      send({ type: "wake", sessionId: lastToken(subject), upTo: Number(headers?.get("Nats-Sequence")) || undefined }),
    onGap: sweep,
  });
  const timer = setInterval(sweep, SWEEP_EVERY_MS);
  sweep();
  return () => {
    listening = false;
    clearInterval(timer);
    unsubscribe();
  };
}
