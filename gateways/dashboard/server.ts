import { once } from "node:events";
import { createServer, type IncomingMessage, STATUS_CODES } from "node:http";
import type { AddressInfo } from "node:net";
import sirv from "sirv";
import { WebSocketServer } from "ws";
import { MAX_MESSAGE_BYTES, SOCKET_PATH, SOCKET_PROTOCOL } from "../../model/dashboard/api.ts";
import { hasErrno, usageError } from "../../model/errors.ts";
import { Access } from "./access.ts";
import { type Backend, servePage } from "./socket.ts";

const HEADERS = {
  "content-security-policy":
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  "x-content-type-options": "nosniff",
  "referrer-policy": "no-referrer",
  "cross-origin-opener-policy": "same-origin",
  "cross-origin-resource-policy": "same-origin",
};

/** Serves the page's files, which hold no data, to anybody on loopback, and the socket to whoever has the key. */
export async function serveDashboard(
  backend: Backend,
  { port, files, firstPage }: { port: number; files: string; firstPage: string },
) {
  const access = new Access();
  const sendFile = sirv(files, { single: true, ignores: [`^${SOCKET_PATH}`], etag: true, maxAge: 0 });
  const sockets = new WebSocketServer({
    noServer: true,
    maxPayload: MAX_MESSAGE_BYTES,
    handleProtocols: () => SOCKET_PROTOCOL,
  });
  const server = createServer((request, response) => {
    response.setHeaders(new Map(Object.entries(HEADERS)));
    const refusal = refusalOfRequest(request, access);
    if (refusal) response.writeHead(refusal).end(`${STATUS_CODES[refusal]}\n`);
    else sendFile(request, response);
  });
  server.on("upgrade", (request, socket, head) => {
    socket.on("error", () => socket.destroy());
    const refusal = refusalOfSocket(request, access);
    if (refusal) socket.end(`HTTP/1.1 ${refusal} ${STATUS_CODES[refusal]}\r\nConnection: close\r\n\r\n`);
    else sockets.handleUpgrade(request, socket, head, (page) => servePage(page, backend, access.key));
  });
  await once(server.listen(port, "127.0.0.1"), "listening").catch((error) => {
    throw hasErrno(error, "EADDRINUSE", "EACCES")
      ? usageError(`Port ${port} cannot be used: ${error.code}.`, "Choose another with --port, or leave that out.")
      : error;
  });
  const origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  // In the fragment, which a browser sends to nobody.
  return {
    address: `${origin}${firstPage}#key=${access.key}`,
    oneUseAddress: `${origin}${firstPage}#key=${access.ticket}`,
  };
}

function refusalOfRequest(request: IncomingMessage, access: Access): number | undefined {
  if (!access.isOurs(request)) return 403;
  if (request.url!.startsWith(SOCKET_PATH)) return access.knows(request) ? 426 : 401;
  return request.method === "GET" || request.method === "HEAD" ? undefined : 405;
}

function refusalOfSocket(request: IncomingMessage, access: Access): number | undefined {
  if (!access.isOurs(request)) return 403;
  if (request.url !== SOCKET_PATH) return 404;
  return access.admits(request) ? undefined : 401;
}
