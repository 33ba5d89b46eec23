import { execFileSync } from "node:child_process";
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text as textOf } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { download, objectionTo } from "../../transport/registry/download.ts";
import { installBinary } from "../../transport/registry/install.ts";
import { unpack } from "../../transport/registry/unpack.ts";
import { serve, sha256, tar, tarGz, zip } from "../support/registry.ts";

const hasBzip2 = existsSync("/usr/bin/bzip2");
const tarBz2 = (members) => execFileSync("bzip2", { input: tar(members) });
const LIMITS = { bytes: 100_000, entries: 20 };

function scratch() {
  const root = mkdtempSync(join(tmpdir(), "acpbus-unpack-"));
  onTestFinished(() => rmSync(root, { recursive: true }));
  return root;
}

async function unpacked(bytes, root = scratch()) {
  mkdirSync(join(root, "in"));
  writeFileSync(join(root, "archive"), bytes);
  await unpack(join(root, "archive"), join(root, "in"), "bin/agent", LIMITS);
  return (path) => join(root, "in", path);
}

describe.each([
  ["tar.gz", tarGz],
  ["zip", zip],
  ["stored zip", (members) => zip(members, 0)],
  ...(hasBzip2 ? [["tar.bz2", tarBz2]] : []),
])("a %s", (_, pack) => {
  test("keeps its files, its links and what is executable, but no other mode", async () => {
    const big = "0123456789".repeat(8000);
    const at = await unpacked(
      pack([
        { path: "./lib/" },
        { path: "bin/helper", link: "../lib/helper" },
        { path: "lib/helper", text: big, mode: 0o4777 },
        { path: "lib/empty" },
        { path: "dangling", link: "nothing" },
      ]),
    );
    expect(readFileSync(at("bin/helper"), "utf8")).toBe(big);
    expect([statSync(at("lib/helper")).mode & 0o7122, statSync(at("lib/empty")).mode & 0o7122]).toEqual([0o100, 0]);
    expect(readdirSync(at("."))).toEqual(["bin", "lib"]);
  });

  test.each([
    ["a path with ..", () => [{ path: "a/../../out", text: "x" }], "leads out"],
    ["an absolute path", (root) => [{ path: join(root, "out"), text: "x" }], "leads out"],
    [
      "a link to the parent",
      () => [
        { path: "up", link: ".." },
        { path: "up/out", text: "x" },
      ],
      "leads out",
    ],
    ["an absolute link", (root) => [{ path: "up", link: root }], "leads out"],
    [
      "links that lead out together",
      () => [
        { path: "a", link: "." },
        { path: "b", link: "a/.." },
      ],
      "leads out",
    ],
    [
      "a file behind such links",
      () => [{ path: "a", link: "." }, { path: "b", link: "a/.." }, { path: "b/out" }],
      "EEXIST",
    ],
    ["too many bytes", () => [{ path: "a", text: "0".repeat(LIMITS.bytes + 1) }], "unpacks to more than"],
    ["too many entries", () => Array.from({ length: 21 }, (_, at) => ({ path: `${at}` })), "more than 20 entries"],
  ])("with %s is refused", async (_, members, reason) => {
    const root = scratch();
    await expect(unpacked(pack(members(root)), root)).rejects.toThrow(reason);
    expect(readdirSync(root)).toEqual(["archive", "in"]);
  });

  test("that is cut short is refused", async () => {
    await expect(unpacked(pack([{ path: "a", text: "abc" }]).subarray(0, 50))).rejects.toThrow(/cut short|end/);
  });
});

test("a hard link may name only a file of the archive", async () => {
  const at = await unpacked(
    tarGz([
      { path: "a", text: "x" },
      { path: "b", hardLink: "a" },
    ]),
  );
  expect(readFileSync(at("b"), "utf8")).toBe("x");
  await expect(unpacked(tarGz([{ path: "b", hardLink: "../archive" }]))).rejects.toThrow("leads out");
});

test("a bare program becomes the command, and anything else is refused", async () => {
  expect(readFileSync((await unpacked("#!/bin/sh\n"))("bin/agent"), "utf8")).toBe("#!/bin/sh\n");
  await expect(unpacked("<html>")).rejects.toThrow("not a zip");
  await expect(unpacked(gzipSync("no tar".repeat(200)))).rejects.toThrow("TAR_");
  await expect(unpacked(gzipSync(tar([{ path: "a", text: "x".repeat(2000) }]).subarray(0, 1024)))).rejects.toThrow(
    "Truncated",
  );
});

test("a tar.bz2 says so if bzip2 is missing", async () => {
  vi.stubEnv("PATH", scratch());
  onTestFinished(() => vi.unstubAllEnvs());
  await expect(unpacked("BZh9")).rejects.toThrow("needs bzip2");
});

test.each([
  ["a wrong digest", { sha256: sha256("other") }, "should have the SHA-256 digest"],
  ["a command that is not in the archive", { cmd: "other" }, 'holds no file "other"'],
  ["a command that is a folder", { cmd: "bin" }, 'holds no file "bin"'],
])("%s leaves nothing behind", async (_, fault, reason) => {
  const [root, bytes] = [scratch(), zip([{ path: "bin/agent", text: "x" }])];
  const { url } = await serve({ "/a": bytes });
  const binary = { archive: `${url}/a`, sha256: sha256(bytes), cmd: "bin/agent", ...fault };
  await expect(installBinary(binary, join(root, "release"), () => {})).rejects.toThrow(reason);
  expect(readdirSync(root)).toEqual([]);
});

test("a download follows redirects, within its limits, and keeps secrets out of its errors", async () => {
  const redirect = (location) => (response) => response.writeHead(302, { location }).end();
  const { url, routes, requests } = await serve({
    "/body": Buffer.from("hello"),
    "/moved": redirect("/body"),
    "/loop": redirect("/loop"),
    "/large": Buffer.alloc(101),
    "/stalled": (response) => response.write("a"),
  });
  const get = (address, ms = 30_000) => textOf(download(address, { bytes: 100, ms }));
  expect(await get(`${url}/moved`)).toBe("hello");
  await expect(get(`${url}/loop`)).rejects.toThrow("more than 10 redirects");
  await expect(get(`${url}/large`)).rejects.toThrow("larger than the limit of 100 B");
  await expect(get(`${url}/stalled`, 50)).rejects.toThrow("not done after 0.05 s");
  await expect(get(`${url}/gone?token=secret`)).rejects.toThrow(`download ${url}/gone: HTTP 404`);
  await expect(get(url.replace("//", "//me:secret@"))).rejects.toThrow(`download ${url}: an address may not`);

  // This spelling would reach the same server, but is not one that counts as loopback.
  routes["/away"] = redirect(`${url.replace("127.0.0.1", "[::ffff:127.0.0.1]")}/reached`);
  await expect(get(`${url}/away`)).rejects.toThrow("use https");
  expect(requests).not.toContain("/reached");
});

test.each([
  ["https://example.com/", true],
  ["http://localhost:1/", true],
  ["http://[::1]/", true],
  ["http://example.com/", false],
  ["http://127.0.0.1.example.com/", false],
  ["ftp://127.0.0.1/", false],
])("whether %s may be fetched: %s", (address, allowed) => expect(!objectionTo(new URL(address))).toBe(allowed));
