// `acpbus ui` in a sandbox, and a client of its socket that needs no browser.
import { once } from "node:events";
import { WebSocket } from "ws";
import { SOCKET_PATH, SOCKET_PROTOCOL } from "../../model/dashboard/api.ts";
import type { Sandbox } from "./sandbox.ts";

/** It runs until `stop`, or until the sandbox is disposed of. */
export async function startDashboard(box: Pick<Sandbox, "acpbus">, args: string[] = []) {
  const running = box.acpbus(["--format", "json", "ui", "--no-open", ...args]);
  const ended = running.then(({ stdout, stderr }) => new Error(`The dashboard ended:\n${stdout}${stderr}`));
  const first = await Promise.race([once(running.child.stdout, "data"), ended]);
  const url: string | undefined = first instanceof Error ? undefined : JSON.parse(first[0]).url;
  if (!url) throw await ended;
  const { origin, hash } = new URL(url);
  return {
    url,
    origin,
    key: hash.slice("#key=".length),
    /** The address of a view, with the key. */
    at: (path: string) => `${origin}${path}${hash}`,
    stop: () => (running.child.kill(), running),
  };
}

/** Rejects, with the status in its message, if the server refuses. */
export async function connect({ origin, key }: { origin: string; key?: string }, headers = {}) {
  const protocols = key ? [SOCKET_PROTOCOL, `key.${key}`] : [SOCKET_PROTOCOL];
  const socket = new WebSocket(origin.replace("http", "ws") + SOCKET_PATH, protocols, { headers });
  const listeners = new Map();
  socket.on("message", (data) => {
    const message = JSON.parse(String(data));
    listeners.get(message.id)?.(message);
  });
  const { hello } = JSON.parse(String((await once(socket, "message"))[0]));
  function send(request, listener) {
    const id = listeners.size + 1;
    listeners.set(id, listener);
    socket.send(JSON.stringify({ id, ...request }));
  }
  return {
    hello,
    socket,
    /** Gives `{ value }` or `{ failure }`. */
    call: (call: string, args: object) => new Promise((resolve) => send({ call, args }, resolve)),
    /** The result is kept current: `value` is the last of `values`. */
    follow(subscribe: string, args: object = {}) {
      const topic = { values: [], value: undefined, failure: undefined };
      send({ subscribe, args }, ({ value, failure }) =>
        failure ? (topic.failure = failure) : topic.values.push((topic.value = value)),
      );
      return topic;
    },
  };
}
