import { statfsSync } from "node:fs";
import { AcpbusError } from "../model/errors.ts";
import { formatBytes, MIB } from "../model/limits.ts";
import type { Connection } from "./connection.ts";

/** nats-server gives up on a disk that has filled, so new prompts stop well before that. */
const DISK_RESERVE_BYTES = 128 * MIB;

/** Refuses a prompt that the store has no room for. What is already queued is not affected. */
export async function requireStoreRoom({ bus, home, record }: Connection, bytes: number): Promise<void> {
  const { bavail, bsize } = statfsSync(home.store);
  if (bavail * bsize < DISK_RESERVE_BYTES + 2 * bytes) {
    throw refusal(
      "STORE_FULL",
      `The disk that holds ${home.store} is nearly full.`,
      "Free some space, or run `sessions prune`.",
    );
  }
  const { storage } = await bus.retry(({ manager }) => manager.getAccountInfo());
  if (storage + bytes <= record.storeBytes) return;
  throw refusal(
    "STORE_FULL",
    `The store is full: it holds ${formatBytes(storage)}, and its limit is ${formatBytes(record.storeBytes)}.`,
    "Run `sessions prune`, or raise ACPBUS_STORE_BYTES and run `acpbus supervisor stop`.",
  );
}

export function queueFull(limit: number): AcpbusError {
  const hint = "Wait for some to finish, or raise `queueMaxDepth` in the config.";
  return refusal("QUEUE_OWNER_OVERLOADED", `The session's queue is full: ${limit} prompts are waiting.`, hint);
}

function refusal(detailCode: string, message: string, hint: string): AcpbusError {
  return new AcpbusError({ code: "RUNTIME", origin: "queue", retryable: true, detailCode, message, hint });
}
