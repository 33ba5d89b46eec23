import { join } from "node:path";
import { expect } from "vitest";
import { acpxCommand, test } from "../acpx/acpx.ts";
import { shellWords, succeeded } from "../support/sandbox.ts";
import { repoRoot } from "../support/tools.ts";

const serving = (box, ...agent) => shellWords([...box.command, ...agent, "serve"]);

test("acpx and the SDK's example client each drive it", async ({ box }) => {
  const command = serving(box, "--agent", box.agent);
  const flags = ["--agent", command, "--approve-all", "--format", "quiet"];
  const acpx = box.spawn([...acpxCommand, ...flags, "exec", "echo said- ; ask edit"]);
  expect(await succeeded(acpx)).toBe("said-allow_once\n");

  // The example runs its agent with `npx`, whatever is on PATH under that name.
  box.write(join(box.bin, "npx"), `#!/bin/sh\nexec ${command}\n`, 0o755);
  const example = join(repoRoot, "node_modules/acp-sdk-with-examples/dist/examples/client.js");
  const shown = await succeeded(box.spawn([process.execPath, example]));
  expect(shown).toMatch(/Created session: [0-9a-f]{16}\n.*User: Hello, agent!\n\s+Hello, agent!\n/s);
  expect(shown).toContain("Agent completed with: end_turn");
});

test("the core conformance profile passes against the demo behind it", async ({ box }) => {
  const report = await succeeded(box.acpbus(["--format", "json", "conformance", "--agent", serving(box, "demo")]));
  expect(JSON.parse(report).totals).toMatchObject({ passed: 14, failed: 0 });
});
