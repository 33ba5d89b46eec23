import { randomInt } from "node:crypto";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { createServer } from "node:net";

/**
 * A TCP port that no other test gets while this process lives: the UDP port of the same number is held as its claim.
 * It is below the range that the kernel hands out, so no client's socket takes it either.
 */
export async function freePort() {
  for (;;) {
    const port = randomInt(10_000, 32_000);
    const claim = createSocket("udp4").unref();
    if (await listens(claim.bind(port, "127.0.0.1"))) {
      const probe = createServer();
      if (await listens(probe.listen(port, "127.0.0.1"))) return once(probe.close(), "close").then(() => port);
    }
    claim.close();
  }
}

async function listens(socket) {
  try {
    await once(socket, "listening");
    return true;
  } catch (error) {
    if (error.code === "EADDRINUSE") return false;
    throw error;
  }
}
