import type { ChildProcess } from "node:child_process";
import type { ProcessExit } from "../../model/events.ts";

const DRAIN_MS = 50;

/**
 * Resolves once a child has exited and what it wrote has been read. A grandchild can hold the pipes open, so after
 * the exit they are read only for a moment more.
 */
export function outputEnded(child: ChildProcess): Promise<ProcessExit> {
  return new Promise((resolve) => {
    child.once("close", (code, signal) => resolve({ code, signal }));
    child.once("exit", (code, signal) => {
      child.stdout?.resume();
      // The immediate comes after a poll of the pipes, even if the event loop was stalled past the timer.
      setTimeout(() => setImmediate(resolve, { code, signal }), DRAIN_MS).unref();
    });
  });
}
