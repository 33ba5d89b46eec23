import { createHash } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";
import { messageOf } from "../../model/errors.ts";
import type { Download } from "./binary-cache.ts";
import { EXECUTABLE_SUFFIX } from "./version.ts";

export interface Release {
  version: string;
  /** The folder that holds the archives. */
  baseUrl: string;
  /** The SHA-256 of each archive, by Go's name for its platform. */
  digests: Record<string, string>;
  timeoutMs: number;
}

export const OFFICIAL_RELEASE: Release = {
  version: "2.14.5",
  baseUrl: "https://github.com/nats-io/nats-server/releases/download/v2.14.5",
  digests: {
    "linux-amd64": "5e3b603d47c447bda1f77f9ac16dbf91c90aac4ff3681f8fbbc7201e4ed99355",
    "linux-arm64": "673a98d3faa79dde3f9ebf16d6dfac36a5f694e7ad2015e4954dd7939c85cd4c",
    "windows-amd64": "f66f840a211ab665083b88e9b7edbcf6296cda143be47e53e6f6bb8520692bbb",
    "darwin-arm64": "ddd907854d9a2de834af133fa396915fe6442fe6d8909ae31390d1ea7a0fea50",
    "darwin-amd64": "f95c98d6b6ed2b63c5681b46b092c9585c99767d547cf495730c329234625e96",
  },
  timeoutMs: 120_000,
};

export function releasePlatform(): string {
  const os = process.platform === "win32" ? "windows" : process.platform;
  return `${os}-${process.arch === "x64" ? "amd64" : process.arch}`;
}

export function releaseDownload(release: Release): Download {
  return async (scratchDir, env) => {
    const platform = releasePlatform();
    const expected = release.digests[platform];
    if (!expected) throw new Error(`no archive is pinned for ${platform}`);

    const folder = `nats-server-v${release.version}-${platform}`;
    const archive = `${folder}.${process.platform === "win32" ? "zip" : "tar.gz"}`;
    const bytes = await fetchBytes(`${release.baseUrl}/${archive}`, release.timeoutMs);
    const actual = createHash("sha256").update(bytes).digest("hex");
    if (actual !== expected) throw new Error(`${archive} should have SHA-256 ${expected}, but has ${actual}`);

    await writeFile(join(scratchDir, archive), bytes);
    // The tar that ships with Windows also reads zip. As root, tar would keep the archive's owner but for -o.
    await execa("tar", ["-xof", archive], { cwd: scratchDir, env, extendEnv: false });
    return join(scratchDir, folder, `nats-server${EXECUTABLE_SUFFIX}`);
  };
}

async function fetchBytes(url: string, timeoutMs: number): Promise<Uint8Array> {
  const signal = AbortSignal.timeout(timeoutMs);
  try {
    const response = await fetch(url, { signal });
    if (response.ok) return new Uint8Array(await response.arrayBuffer());
    await response.body?.cancel();
    throw new Error(`HTTP ${response.status}`);
  } catch (error) {
    // fetch says only "fetch failed", and keeps the reason in `cause`.
    const reason = error instanceof Error && error.cause ? error.cause : error;
    throw new Error(`${url}: ${signal.aborted ? `not done after ${timeoutMs} ms` : messageOf(reason)}`, {
      cause: error,
    });
  }
}
