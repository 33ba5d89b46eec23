import { once } from "node:events";
import { connect, createServer } from "node:net";

export const update = (fields) => `update ${JSON.stringify(fields)}`;

/** A tunnel to the dashboard on another port, whose connections can be cut. */
export async function tunnelTo(origin) {
  const open = new Set();
  const tunnel = {
    isCut: false,
    origin: "",
    cut: () => ((tunnel.isCut = true), open.forEach((socket) => socket.destroy())),
    close: () => (tunnel.cut(), server.close()),
  };
  const server = createServer((near) => {
    if (tunnel.isCut) return near.destroy();
    const far = connect(Number(new URL(origin).port), "127.0.0.1");
    for (const [from, to] of [
      [near, far],
      [far, near],
    ]) {
      open.add(from);
      from
        .on("error", () => from.destroy())
        .on("close", () => (open.delete(from), to.destroy()))
        .pipe(to);
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  tunnel.origin = `http://127.0.0.1:${server.address().port}`;
  return tunnel;
}
