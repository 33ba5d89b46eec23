import { randomFillSync } from "node:crypto";

/** Stands in for `globalThis.crypto` in the CLI's bundle. */
export const nodeRandom = { getRandomValues: randomFillSync };
