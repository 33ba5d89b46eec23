// NATS servers that acpbus does not run itself. All are on loopback, and end with the test.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { inject, onTestFinished, vi } from "vitest";

/** Gives its `host:port`. `config` is nats-server's, as JSON. */
export async function outsideServer(config = {}) {
  const folder = mkdtempSync(join(tmpdir(), "acpbus-outside-"));
  const file = join(folder, "nats.conf");
  writeFileSync(file, JSON.stringify({ host: "127.0.0.1", port: -1, jetstream: { store_dir: folder }, ...config }));
  const server = spawn(inject("natsServer").path, ["--config", file], { stdio: ["ignore", "ignore", "pipe"] });
  const closed = once(server, "close");
  onTestFinished(async () => {
    server.kill("SIGKILL");
    await closed;
    rmSync(folder, { recursive: true, force: true });
  });
  let log = "";
  server.stderr.setEncoding("utf8").on("data", (text) => (log += text));
  const address = () => {
    if (!log.includes("Server is ready")) throw new Error(`nats-server is not ready:\n${log}`);
    return /client connections on (\S+)/.exec(log)[1];
  };
  return vi.waitFor(address, { timeout: 30_000, interval: 10 });
}

/** Greets as a server with these facts would, answers pings, and records what it is sent. */
export async function mockServer(info = {}) {
  const mock = { address: "", connections: 0, received: "" };
  const greeting = { server_id: "mock", proto: 1, headers: true, max_payload: 2 ** 20, jetstream: true, ...info };
  const server = createServer((socket) => {
    mock.connections++;
    socket.on("error", () => {}).write(`INFO ${JSON.stringify(greeting)}\r\n`);
    socket.setEncoding("utf8").on("data", (text) => {
      mock.received += text;
      if (text.includes("PING\r\n")) socket.write("PONG\r\n");
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  mock.address = `127.0.0.1:${server.address().port}`;
  return mock;
}
