import { once } from "node:events";
import { createServer } from "node:http";
import { createNodeHttpHandler, createNodeWebSocketUpgradeHandler } from "@agentclientprotocol/sdk/experimental/node";
import { AcpServer } from "@agentclientprotocol/sdk/experimental/server";
import { onTestFinished } from "vitest";
import { WebSocketServer } from "ws";

/**
 * The SDK's server on loopback, for the length of a test. It takes only the `authorization` that is given, and like some
 * real servers it quotes a request that it refuses.
 */
export async function serveAgent(agent, authorization?) {
  const acp = new AcpServer({ agent });
  const [handle, upgrade] = [
    createNodeHttpHandler(acp),
    createNodeWebSocketUpgradeHandler(acp, new WebSocketServer({ noServer: true })),
  ];
  const admits = ({ headers }) => headers.authorization === authorization;
  const sockets = new Set();
  const server = createServer((request, response) =>
    admits(request)
      ? handle(request, response)
      : response.writeHead(401).end(`Bad: ${request.url} ${request.headers.authorization}`),
  )
    .on("upgrade", (request, socket, head) =>
      admits(request) ? upgrade(request, socket, head) : socket.end("HTTP/1.1 401 Unauthorized\r\n\r\n"),
    )
    .on("connection", (socket) => sockets.add(socket));
  const sessionStreams = [];
  server.on(
    "request",
    ({ method, headers }, response) => method === "GET" && headers["acp-session-id"] && sessionStreams.push(response),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  const drop = () => sockets.forEach((socket) => socket.destroy());
  onTestFinished(async () => {
    server.close();
    drop();
    await acp.close();
  });
  return {
    at: `127.0.0.1:${server.address().port}/acp`,
    drop,
    endSessionStreams: () => sessionStreams.splice(0).forEach((response) => response.end()),
  };
}
