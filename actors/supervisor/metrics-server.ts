import { createServer, type Server } from "node:http";
import type { Host } from "./host.ts";

export function metricsServer(host: Host): Server {
  return createServer((request, response) => {
    if (request.url?.split("?")[0] !== "/metrics") return void response.writeHead(404).end("See /metrics\n");
    host.metricsText().then(
      (text) => response.writeHead(200, { "content-type": "text/plain; version=0.0.4; charset=utf-8" }).end(text),
      () => response.writeHead(503).end(),
    );
  });
}
