// Runs the real acpx in a sandbox, on the Node that it needs.
import { createHash } from "node:crypto";
import { mkdirSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { inject, vi } from "vitest";
import { test as sandboxTest } from "../support/sandbox.ts";
import { installNode24, installTool } from "../support/tools.ts";

const modules = await installTool("acpx");
const node = await installNode24();

export const acpxCommand = [node, join(modules, ".bin", "acpx")];

/** Node 24 compiles acpx once for the whole run. Node 20 ignores this. */
export const compileCache = { NODE_COMPILE_CACHE: `${inject("codeCache")}-node` };

/** Unlike `expect.poll`, this also works in concurrent tests and in hooks. */
export const eventually = (holds) => vi.waitUntil(holds, { timeout: 60_000, interval: 100 });

/** `acpx(args)` runs it on the fixture agent, in the sandbox that acpbus uses. Its owners end with the test. */
export const test = sandboxTest.extend({
  acpx: async ({ box }, use) => {
    Object.assign(box.env, compileCache);
    await use((args, options) => box.spawn([...acpxCommand, "--agent", box.agent, "--ttl", "1", ...args], options));
    await endAcpx(box);
  },
});

/** Ends the sandbox's background owners, and removes the folder that acpx keeps their sockets in. */
export async function endAcpx(box) {
  const owners = () => box.processes().flatMap(({ pid, command }) => (command.includes("__queue-owner") ? [pid] : []));
  box.signal(owners(), "SIGTERM");
  await eventually(() => owners().length === 0);
  const hash = createHash("sha256").update(box.home).digest("hex").slice(0, 10);
  rmSync(`/tmp/acpx-${hash}`, { recursive: true, force: true });
}

/** Lets the sandbox's scripts import "acpx/...". Gives the Node to run them with. */
export function linkAcpx(box) {
  mkdirSync(join(box.root, "node_modules"), { recursive: true });
  symlinkSync(join(modules, "acpx"), join(box.root, "node_modules", "acpx"));
  return node;
}

export const ourEntry = (name) => join(inject("dist"), `${name}.js`);
