import { once } from "node:events";
import { randomInt } from "node:crypto";
import { createServer } from "node:net";
import { join } from "node:path";
import { shellWords } from "../support/sandbox.ts";

/** Puts `acpbus` and `nats-server` on the sandbox's PATH, as on a machine where they are installed. */
export function installPrograms(box) {
  const programs = { acpbus: box.command, "nats-server": [box.env.ACPBUS_NATS_SERVER] };
  for (const [name, command] of Object.entries(programs))
    box.write(join(box.bin, name), `#!/bin/sh\nexec ${shellWords(command)} "$@"\n`, 0o755);
}

const given = new Set();

/** It is below the range that the kernel hands out, so no other test's socket takes it before it is used. */
export async function freePort() {
  const port = randomInt(20_000, 32_000);
  if (given.has(port)) return freePort();
  given.add(port);
  const server = createServer().listen(port, "127.0.0.1");
  try {
    await once(server, "listening");
  } catch (error) {
    if (error.code === "EADDRINUSE") return freePort();
    throw error;
  }
  await once(server.close(), "close");
  return port;
}
