export const MIB = 1024 * 1024;

/** The largest prompt, and the largest single message from an agent. */
export const MAX_MESSAGE_BYTES = 64 * MIB;

/** Prompts that may wait in one session's queue. */
export const DEFAULT_QUEUE_DEPTH = 10_000;

/** Agent processes that one supervisor runs at a time. */
export const DEFAULT_SLOTS = 64;

/** A hub's members and open invites. */
export const MAX_MEMBERS = 5000;

/** nats-server gives up on a disk that has filled, so new prompts stop well before that. */
export const DISK_RESERVE_BYTES = 128 * MIB;

/** New prompts are refused once the store holds this much. */
export const DEFAULT_STORE_BYTES = 16 * 1024 * MIB;

/** How long a question waits for an answer. */
export const DEFAULT_APPROVAL_MS = 900_000;

/** Timers overflow past this many milliseconds, about 24 days. */
export const MAX_TIMER_MS = 2 ** 31 - 1;

export function formatBytes(bytes: number): string {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(units.length - 1, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${units[power]}`;
}
