import { createHash } from "node:crypto";
import { once } from "node:events";
import { mkdir, mkdtemp, readdir, readFile, rm, stat, utimes, writeFile } from "node:fs/promises";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join, relative } from "node:path";
import { execa } from "execa";
import { beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { failureOf } from "../../model/errors.ts";
import { compareVersions } from "../../model/version.ts";
import { type RemoteSource, sourcesFor } from "../../transport/server/binary-sources.ts";
import { type FindOptions, findServerBinary } from "../../transport/server/binary.ts";
import { archivesIn } from "../../transport/server/debian-package.ts";
import { suiteOf } from "../../transport/server/distribution.ts";
import { type Release, releaseDownload, releasePlatform } from "../../transport/server/official-release.ts";

let root: string;
let progress: string[];

beforeEach(async () => {
  root = await mkdtemp(join(tmpdir(), "acpbus-binary-"));
  progress = [];
  return () => rm(root, { recursive: true, force: true });
});

/** Always passes its own sources, so no test sees the machine's server or reaches beyond loopback. */
function find(remotes: RemoteSource[] = [], options: Partial<FindOptions> = {}) {
  return findServerBinary(
    {
      cacheDir: join(root, "cache"),
      progress: (line) => progress.push(line),
      ...options,
      env: { PATH: join(root, "bin"), ...options.env },
    },
    { systemDirs: [join(root, "sbin")], remotes, installCommand: "sudo apt-get install nats-server" },
  );
}

async function script(path: string, body: string): Promise<string> {
  await mkdir(dirname(path), { recursive: true });
  // Written by a child: a descriptor of ours, inherited by a concurrent spawn, would make the file busy.
  await execa("sh", ["-c", 'cat > "$0" && chmod +x "$0"', path], { input: `#!/bin/sh\n${body}\n` });
  return path;
}

const standIn = (path: string, version: string) => script(join(root, path), `echo "nats-server: v${version}"`);

const remote = (version: string) => ({
  name: `archive ${version}`,
  version,
  download: vi.fn((folder: string) => standIn(relative(root, join(folder, "nats-server")), version)),
});

const offline = () => ({ name: "far archive", download: vi.fn(() => Promise.reject(new Error("no route"))) });

const failure = (search: Promise<unknown>) => search.then(() => expect.unreachable("a server was found"), failureOf);

describe("the order of sources", () => {
  test("is the variable, the cache, PATH, the system folder, then a fetch", async () => {
    const explicit = await standIn("mine", "2.9.1");
    expect(await find([remote("2.14.0")], { env: { ACPBUS_NATS_SERVER: explicit } })).toEqual({
      path: explicit,
      version: "2.9.1",
    });
    const paths = [
      await standIn("cache/nats-server-2.10.1", "2.10.1"),
      await standIn("bin/nats-server", "2.11.0"),
      await standIn("sbin/nats-server", "2.12.0"),
    ];
    expect((await find([], { env: { ACPBUS_NATS_SERVER: explicit } })).path).toBe(explicit);
    for (const path of paths) {
      expect((await find([remote("2.14.0")])).path).toBe(path);
      await rm(path);
    }
    expect(progress).toEqual([]);
    expect((await find([remote("2.14.0")])).version).toBe("2.14.0");
  });

  test("takes the newest cached copy without running it", async () => {
    await standIn("cache/nats-server-2.9.10", "2.9.10");
    await standIn("cache/nats-server-2.10.9", "2.10.9");
    await writeFile(join(root, "cache/nats-server-2.12.0"), "not executable");
    const path = await script(join(root, "cache/nats-server-2.10.27"), "exit 1");
    expect(await find()).toEqual({ path, version: "2.10.27" });
  });

  test("passes over a broken server and a relative PATH entry", async () => {
    await script(join(root, "bin/nats-server"), "exit 1");
    await standIn("checkout/nats-server", "2.12.0");
    const path = await standIn("sbin/nats-server", "2.10.0");
    const PATH = `${relative(".", join(root, "checkout"))}:${join(root, "bin")}`;
    expect((await find([], { env: { PATH } })).path).toBe(path);
  });

  test("prefers a fetch to an installed 2.9, and fetches only once", async () => {
    await standIn("bin/nats-server", "2.9.10");
    const remotes = [offline(), remote("2.10.27")];
    const expected = { path: join(root, "cache/nats-server-2.10.27"), version: "2.10.27" };
    expect([await find(remotes), await find(remotes)]).toEqual([expected, expected]);
    expect(progress).toEqual([expect.stringContaining("far archive"), expect.stringContaining("archive 2.10.27")]);
  });

  test("falls back on an installed 2.9, and fetches again only after a day", async () => {
    const path = await standIn("sbin/nats-server", "2.9.10");
    const [far, old] = [offline(), remote("2.9.10")];
    expect((await find([far, old])).path).toBe(path);
    expect((await find([far, old])).path).toBe(path);
    expect(far.download).toHaveBeenCalledOnce();
    expect(old.download).not.toHaveBeenCalled();

    await utimes(join(root, "cache/last-failed-fetch"), 0, 0);
    expect((await find([remote("2.10.27")])).version).toBe("2.10.27");
  });

  test("fetches 2.9 when nothing else works, and drops it once a better one is installed", async () => {
    expect((await find([offline(), remote("2.9.10")])).version).toBe("2.9.10");
    const path = await standIn("bin/nats-server", "2.10.27");
    expect((await find()).path).toBe(path);
  });

  test("ends in an error that lists each attempt and the install command", async () => {
    await standIn("bin/nats-server", "2.8.4");
    expect(await failure(find([offline()]))).toMatchObject({
      code: "RUNTIME",
      detailCode: "NATS_SERVER_NOT_FOUND",
      message: expect.stringMatching(/bin\/nats-server: version 2\.8\.4 is older than 2\.9\n.*far archive: no route/),
      hint: expect.stringContaining("sudo apt-get install nats-server"),
    });
  });
});

test("concurrent fetches leave one private copy and no scratch files", async () => {
  const found = await Promise.all(Array.from({ length: 10 }, () => find([remote("2.10.27")])));
  expect(new Set(found.map(({ path }) => path)).size).toBe(1);
  expect(await readdir(join(root, "cache"))).toEqual(["nats-server-2.10.27"]);
  expect((await stat(join(root, "cache"))).mode & 0o777).toBe(0o700);
});

test.for([
  ["is missing", undefined, "does not run (ENOENT)"],
  ["is another program", "echo v22.1.0", "not that of nats-server"],
  ["is too old", "echo nats-server: v2.8.4", "older than 2.9"],
])("ACPBUS_NATS_SERVER is an error, not a fallback, when it %s", async ([, body, reason]) => {
  await standIn("bin/nats-server", "2.10.27");
  const path = join(root, "mine");
  if (body) await script(path, body);
  const { detailCode, message } = await failure(find([], { env: { ACPBUS_NATS_SERVER: path } }));
  expect(detailCode).toBe("NATS_SERVER_UNUSABLE");
  expect(message).toContain(path);
  expect(message).toContain(reason);
});

describe("a store written by 2.12.5", () => {
  const minimumVersion = "2.12.5";

  test("skips older servers, but takes an earlier patch", async () => {
    await standIn("cache/nats-server-2.10.27", "2.10.27");
    await standIn("bin/nats-server", "2.11.9");
    const older = remote("2.10.27");
    expect((await find([older, remote("2.12.0")], { minimumVersion })).version).toBe("2.12.0");
    expect(older.download).not.toHaveBeenCalled();
  });

  test("has no last resort", async () => {
    await standIn("bin/nats-server", "2.9.10");
    expect((await failure(find([], { minimumVersion }))).hint).toContain("2.12 or later");
  });

  test("refuses an older ACPBUS_NATS_SERVER", async () => {
    const env = { ACPBUS_NATS_SERVER: await standIn("mine", "2.10.27") };
    expect((await failure(find([], { env, minimumVersion }))).message).toContain("2.12.5, which last wrote the store");
  });
});

describe("the official release", () => {
  const folder = `nats-server-v2.14.5-${releasePlatform()}`;
  let archive: Buffer;
  let digest: string;

  beforeEach(async () => {
    await standIn(`${folder}/nats-server`, "2.14.5");
    await execa("tar", ["-czf", "release.tgz", folder], { cwd: root });
    archive = await readFile(join(root, "release.tgz"));
    digest = createHash("sha256").update(archive).digest("hex");
  });

  async function findServedBy(listener: RequestListener, overrides: Partial<Release> = {}) {
    const server = createServer(listener).listen(0, "127.0.0.1");
    onTestFinished(() => server.close().closeAllConnections());
    await once(server, "listening");
    const download = releaseDownload({
      version: "2.14.5",
      baseUrl: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
      digests: { [releasePlatform()]: digest },
      timeoutMs: 30_000,
      ...overrides,
    });
    return find([{ name: "release", download: (scratchDir) => download(scratchDir, process.env) }]);
  }

  test("is installed, through a redirect, when its digest matches", async () => {
    const { path } = await findServedBy((request, response) => {
      if (request.url === `/${folder}.tar.gz`) response.writeHead(302, { location: "/asset" }).end();
      else response.end(request.url === "/asset" ? archive : "");
    });
    expect(path).toBe(join(root, "cache/nats-server-2.14.5"));
    expect((await execa(path)).stdout).toBe("nats-server: v2.14.5");
  });

  test.for<[string, RequestListener, Partial<Release>, string]>([
    ["its digest differs", (_, response) => response.end(`${archive}x`), {}, "should have SHA-256"],
    ["it is not found", (_, response) => response.writeHead(404).end(), {}, "HTTP 404"],
    ["it stalls", (_, response) => response.write("start"), { timeoutMs: 200 }, "not done after 200 ms"],
    ["the platform has no digest", (_, response) => response.end(archive), { digests: {} }, "no archive is pinned"],
  ])("leaves nothing behind when %s", async ([, listener, overrides, reason]) => {
    expect((await failure(findServedBy(listener, overrides))).message).toContain(reason);
    expect(await readdir(join(root, "cache"))).toEqual([]);
  });
});

test.for<[string, string[]]>([
  ["ID=debian\nVERSION_CODENAME=bookworm", ["Debian trixie", "official", "Debian bookworm"]],
  ["ID=debian\nVERSION_CODENAME=trixie", ["Debian trixie", "official"]],
  ['ID=linuxmint\nVERSION_CODENAME=wilma\nUBUNTU_CODENAME="noble"', ["Ubuntu noble", "official"]],
  ['ID=fedora\nVERSION_CODENAME=""', ["official"]],
])("the os-release %j fetches from %j", ([osRelease, expected]) => {
  const names = sourcesFor(suiteOf(osRelease)).remotes.map(({ name }) => name);
  expect(names).toEqual(expected.map((name) => expect.stringContaining(name)));
});

test("the archive is read from apt's sources, leaving out security and unrelated ones", () => {
  const printed = [
    "http://vendor.test/apt/dists/bookworm/stable/binary-amd64/Packages.xz",
    "http://mirror.test/security/dists/bookworm-security/main/binary-amd64/Packages.xz",
    "http://other.test/debian/dists/stable/main/binary-amd64/Packages.xz",
    "http://mirror.test/debian/dists/bookworm/main/binary-amd64/Packages.xz",
    "http://mirror.test/debian/dists/bookworm/main/binary-all/Packages.xz",
  ].map((uri) => `'${uri}' file 0`);
  expect(archivesIn(printed.join("\n"), "bookworm")).toEqual(["http://mirror.test/debian", "http://other.test/debian"]);
});

test.for<[string, string, number]>([
  ["2.9.10", "2.10.0", -1],
  ["2.10", "2.10.0", 0],
  ["v2.11.0-RC.1", "2.10.27", 1],
])("comparing version %s with %s gives %i", ([a, b, order]) => {
  expect(compareVersions(a, b)).toBe(order);
});
