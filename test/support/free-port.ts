import { once } from "node:events";
import { createServer } from "node:net";

/** Below the range that the system hands out, so that nothing takes it before the test does. */
export async function freePort() {
  for (;;) {
    const port = 10_000 + Math.floor(Math.random() * 20_000);
    const probe = createServer().listen(port, "127.0.0.1");
    const isFree = await once(probe, "listening").then(
      () => true,
      () => false,
    );
    if (isFree) return once(probe.close(), "close").then(() => port);
  }
}
