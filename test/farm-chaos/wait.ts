import { setTimeout as sleep } from "node:timers/promises";

/** Long enough for a cluster to heal on a busy machine. */
export const PATIENCE_MS = 90_000;

/** Waits until nothing is left, or until the amount left has stood still for too long. Says which. */
export async function drained(left: () => number): Promise<boolean> {
  for (let [last, since] = [NaN, 0]; ; await sleep(100)) {
    const now = left();
    if (now === 0) return true;
    if (now !== last) [last, since] = [now, Date.now()];
    if (Date.now() - since > PATIENCE_MS) return false;
  }
}

/** Tries until it succeeds, and throws the last error when that takes too long. */
export async function eventually<T>(attempt: () => Promise<T>, onError?: (error: Error) => void): Promise<T> {
  for (const deadline = Date.now() + PATIENCE_MS; ; await sleep(200)) {
    try {
      return await attempt();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      onError?.(error);
    }
  }
}

/** Takes no turn of the event loop when it is late already, so that a caller who has fallen behind catches up. */
export async function sleepUntil(time: number): Promise<void> {
  if (time > Date.now()) await sleep(time - Date.now());
}
