import { once } from "node:events";
import { connect, createServer } from "node:net";
import { onTestFinished } from "vitest";

/** A client whose connection to the test's server passes through a loopback proxy that can cut it. */
export async function connectThroughProxy(server) {
  let fault;
  let cuts = 0;
  const proxy = createServer((client) => {
    const upstream = connect(server.port, "127.0.0.1").setNoDelay();
    let replyBudget = Infinity;
    const cut = () => [client, upstream].forEach((socket) => socket.destroy());
    for (const socket of [client, upstream]) socket.on("error", cut).on("close", cut);
    client.setNoDelay().on("data", (chunk) => {
      if (fault && chunk.includes(fault.text) && fault.skip-- === 0) {
        const { delivered, afterBytes } = fault;
        [fault, replyBudget] = [undefined, afterBytes];
        cuts++;
        if (!delivered) return cut();
      }
      upstream.write(chunk);
    });
    upstream.on("data", (chunk) => ((replyBudget -= chunk.length) < 0 ? cut() : client.write(chunk)));
  }).listen(0, "127.0.0.1");
  await once(proxy, "listening");
  onTestFinished(() => void proxy.close());
  return {
    bus: server.connect({
      locate: async () => ({ ...server.address(), servers: `127.0.0.1:${proxy.address().port}` }),
    }),
    /** The server gets the next request that holds `text`, after `skip` such, but its answer is lost. */
    loseReplyTo: (text, { skip = 0, afterBytes = 0 } = {}) => (fault = { text, skip, afterBytes, delivered: true }),
    loseRequest: (text) => (fault = { text, skip: 0, delivered: false }),
    cuts: () => cuts,
  };
}
