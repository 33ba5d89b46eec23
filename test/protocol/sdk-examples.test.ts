import { join } from "node:path";
import { expect } from "vitest";
import { freePort } from "../support/free-port.ts";
import { succeeded } from "../support/sandbox.ts";
import { repoRoot } from "../support/tools.ts";
import { byCommand, test } from "./support.ts";

const example = (name) => [process.execPath, join(repoRoot, "node_modules/acp-sdk-with-examples/dist/examples", name)];

// The first of these sleeps for five seconds.
test.concurrent("the SDK's example agents run over stdio", async ({ cli }) => {
  const dual = (version) => cli.quiet(byCommand(example("dual-version-agent.js")), "--protocol", version, "exec", "hi");
  expect(
    await Promise.all([cli.quiet(byCommand(example("agent.js")), "--approve-all", "exec", "hi"), dual("1"), dual("2")]),
  ).toEqual([
    expect.stringContaining("successfully updated the configuration"),
    "Hello from the v1 implementation.",
    "Hello from the v2 implementation.",
  ]);
});

test.concurrent("its example server is reached over WebSocket and HTTP, and stepped down to v1", async ({
  box,
  cli,
  cwd,
}) => {
  const port = await freePort();
  const server = box.spawn(example("http-server.js"), { env: { PORT: String(port) } });
  await Promise.race([succeeded(server), expect.poll(() => server.output.stdout).toContain("listening")]);
  for (const [scheme, version] of [
    ["ws", "2"],
    ["http", "1"],
  ]) {
    expect(await cli.quiet("--agent", `${scheme}://127.0.0.1:${port}/acp`, "--protocol", version, "exec", "hi")).toBe(
      `Hello from the ACP HTTP/WebSocket example server at ${cwd}.`,
    );
  }
});
