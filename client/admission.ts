import { AcpbusError } from "../model/errors.ts";
import { formatBytes, MIB } from "../model/limits.ts";
import type { Bus } from "../transport/bus/bus.ts";

/** A reading of a size is good for this long, while the size is far from its limit. */
export const READING_MS = 250;
const FAR_BYTES = 256 * MIB;

/** How full a bus's store is. */
export class StoreGauge {
  private readonly bus: Bus;
  private reading = { at: -Infinity, bytes: 0 };

  constructor(bus: Bus) {
    this.bus = bus;
  }

  async require(bytes: number, limit: number): Promise<void> {
    const isGood = performance.now() - this.reading.at < READING_MS && this.reading.bytes + bytes + FAR_BYTES < limit;
    if (!isGood) {
      const { storage } = await this.bus.retry(({ manager }) => manager.getAccountInfo());
      this.reading = { at: performance.now(), bytes: storage };
    }
    const held = this.reading.bytes;
    if ((this.reading.bytes += bytes) <= limit) return;
    throw refusal(
      "STORE_FULL",
      `The store is full: it holds ${formatBytes(held)}, and its limit is ${formatBytes(limit)}.`,
      "Run `sessions prune`, or raise ACPBUS_STORE_BYTES and run `acpbus supervisor stop`.",
    );
  }
}

export const diskFull = (store: string): AcpbusError =>
  refusal("STORE_FULL", `The disk that holds ${store} is nearly full.`, "Free some space, or run `sessions prune`.");

export function queueFull(limit: number): AcpbusError {
  const hint = "Wait for some to finish, or raise `queueMaxDepth` in the config.";
  return refusal("QUEUE_OWNER_OVERLOADED", `The session's queue is full: ${limit} prompts are waiting.`, hint);
}

export function refusal(detailCode: string, message: string, hint: string): AcpbusError {
  return new AcpbusError({ code: "RUNTIME", origin: "queue", retryable: true, detailCode, message, hint });
}
