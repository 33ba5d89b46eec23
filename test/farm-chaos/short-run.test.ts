import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { execa } from "execa";
import { describe, inject, test } from "vitest";
import { repoRoot } from "../support/tools.ts";
import { whyNoNetwork } from "./network.ts";

// More than the run's own patience, so that a run which is stuck gets to say where.
const TIMEOUT_MS = 300_000;

const obstacle = whyNoNetwork();

async function chaos({ skip, signal }, flags: string, env = {}) {
  if (obstacle && !process.env.ACPBUS_REQUIRE_CHAOS) {
    console.warn(`The chaos run is skipped, as it needs Linux namespaces, \`ip\` and \`nft\`: ${obstacle}`);
    skip();
  }
  const args = ["--dist", inject("dist"), "--server", inject("natsServer").path, ...flags.split(" ")];
  const { exitCode, all } = await execa("jiti", ["test/farm-chaos/run.ts", ...args], {
    cwd: repoRoot,
    preferLocal: true,
    // Each Node would parse these at its start, and nothing in the run can reach a server that they vouch for.
    env: { NODE_EXTRA_CA_CERTS: undefined, ...env },
    all: true,
    reject: false,
    cancelSignal: signal,
  });
  return {
    exitCode,
    output: all,
    count: (row: string) => Number(new RegExp(`^ *${row}:? +(\\d+)`, "m").exec(all)?.[1]),
  };
}

// Both mostly wait for faults to pass.
describe.concurrent("a farm on three servers", { timeout: TIMEOUT_MS }, () => {
  test("keeps its promises through one fault of each kind", async ({ expect, skip, signal }) => {
    // This seed's schedule is short, and never takes two servers at once.
    const flags = "--seed 180 --prompts 200 --faults 10 --gap-ms 1500";
    const { exitCode, output, count } = await chaos({ skip, signal }, flags);
    console.log(output);
    expect(exitCode, output).toBe(0);
    expect(count("Violations")).toBe(0);
    expect(count("Completed")).toBeGreaterThan(100);
    expect(count("Takeovers")).toBeGreaterThan(0);
    expect(count("Packets dropped")).toBeGreaterThan(0);
  });

  test("fails the checker once the fence is taken out", async ({ expect, skip, signal, onTestFinished }) => {
    // A run that fails keeps its folder.
    const TMPDIR = mkdtempSync(join(tmpdir(), "acpbus-no-fence-"));
    onTestFinished(() => rmSync(TMPDIR, { recursive: true, force: true }));
    const flags = "--seed 1 --prompts 60 --faults 1 --no-fence";
    const { exitCode, output, count } = await chaos({ skip, signal }, flags, { TMPDIR });
    expect(exitCode, output).toBe(1);
    expect(count("stale-write"), output).toBeGreaterThan(0);
  });
});
