// Archives and a loopback server for the tests of the ACP registry.
import { createHash } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { gzipSync } from "node:zlib";
import { zipSync } from "fflate";
import { Header } from "tar";
import { onTestFinished } from "vitest";

export const sha256 = (bytes) => createHash("sha256").update(bytes).digest("hex");

/** Members are `{ path, text, mode }` or `{ path, link }`, and for a tar also `{ path, hardLink }`. */
export function tar(members) {
  const blocks = members.flatMap(({ path, text = "", mode = 0o644, link, hardLink }) => {
    const type = link ? "SymbolicLink" : hardLink ? "Link" : path.endsWith("/") ? "Directory" : "File";
    const body = Buffer.from(text);
    const header = new Header({ path, mode, type, size: body.length, linkpath: link ?? hardLink });
    header.encode();
    return [header.block, body, Buffer.alloc(-body.length & 511)];
  });
  return Buffer.concat([...blocks, Buffer.alloc(1024)]);
}

export const tarGz = (members) => gzipSync(tar(members));

export function zip(members, level = 6) {
  const files = members.map(({ path, text = "", mode = 0o644, link }) => [
    path,
    [Buffer.from(link ?? text), { os: 3, attrs: (link ? 0o120777 : 0o100000 | mode) << 16 }],
  ]);
  return zipSync(Object.fromEntries(files), { level });
}

/** Serves `routes`, whose values are bytes, JSON or a function of the response, until the test ends. */
export async function serve(routes = {}) {
  const requests = [];
  const server = createServer(({ url }, response) => {
    requests.push(url);
    const body = routes[url];
    if (typeof body === "function") body(response);
    else if (body === undefined) response.writeHead(404).end();
    else response.end(body instanceof Uint8Array ? body : JSON.stringify(body));
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}`, routes, requests };
}
