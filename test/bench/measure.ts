// Samples one row. The clients take turns, so a change in the machine's load falls on both.
import type { Client } from "./clients.ts";
import type { Row } from "./rows.ts";
import { Sandbox, type Setup } from "./sandbox.ts";

export interface Medians {
  row: Row;
  acpx: number | undefined;
  acpbus: number | undefined;
  node: number | undefined;
}

export async function measure(row: Row, clients: Client[], setup: Setup, quick: boolean): Promise<Medians> {
  const scaled = (count: number) => (quick ? Math.ceil(count / 4) : count);
  const wanted = { acpbus: scaled(row.samples), acpx: scaled(row.acpxSamples ?? row.samples) };
  const samples: Record<Client["name"] | "node", number[]> = { acpx: [], acpbus: [], node: [] };
  const sandboxes = clients.map((client) => new Sandbox(client, setup));
  try {
    for (const sandbox of sandboxes) await row.prepare?.(sandbox);
    for (let round = 0; round < wanted.acpbus; round++) {
      for (const sandbox of sandboxes) {
        const { name } = sandbox.client;
        // A client with fewer samples spreads them over all the rounds.
        if (samples[name].length * wanted.acpbus > round * wanted[name]) continue;
        samples[name].push(await row.sample(sandbox, round));
        if (name === "acpbus" && row.maxMsAboveNode) samples.node.push((await sandbox.node("-e", "0")).ms);
      }
    }
  } finally {
    await removeAll(sandboxes);
  }
  return { row, acpx: median(samples.acpx), acpbus: median(samples.acpbus), node: median(samples.node) };
}

// A failure here is printed and not thrown, so it hides neither the row's own error nor the other clean-up.
async function removeAll(sandboxes: Sandbox[]): Promise<void> {
  for (const sandbox of sandboxes) {
    await sandbox.remove().catch((error: unknown) => {
      console.error(`Could not clean up ${sandbox.folder}:`, error);
      process.exitCode = 1;
    });
  }
}

export function median(values: number[]): number | undefined {
  const sorted = values.toSorted((a, b) => a - b);
  const [low, high] = [sorted[(sorted.length - 1) >> 1], sorted[sorted.length >> 1]];
  return low === undefined || high === undefined ? undefined : (low + high) / 2;
}
