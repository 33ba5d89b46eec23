import { mkdir, mkdtemp, readdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";
import { messageOf } from "../../model/errors.ts";
import { isExecutable } from "../system/executable.ts";
import type { Download } from "./binary-cache.ts";
import { type AptSuite, installedSuite } from "./distribution.ts";

const VENDORS = {
  debian: { component: "main", keyring: "/usr/share/keyrings/debian-archive-keyring.gpg" },
  ubuntu: { component: "universe", keyring: "/usr/share/keyrings/ubuntu-archive-keyring.gpg" },
} as const;

const SUITE_ALIASES = ["oldoldstable", "oldstable", "stable", "testing", "unstable", "sid"];
const APT_TIMEOUT_MS = 120_000;

export function packageDownload(suite: AptSuite): Download {
  return async (scratchDir, env) => {
    const sources = await run("apt-get", ["update", "--print-uris"], scratchDir, env);
    const failures: string[] = [];
    for (const archive of archivesIn(sources, installedSuite()?.name ?? suite.name)) {
      try {
        return await unpackFromArchive(archive, suite, await mkdtemp(join(scratchDir, "apt-")), env);
      } catch (error) {
        failures.push(messageOf(error));
      }
    }
    throw new Error(failures.join("; ") || "the apt sources name no archive of this distribution");
  };
}

/**
 * The archive roots in the output of `apt-get update --print-uris`, which needs neither root nor earlier lists.
 * A third party's archive may look the same; it then fails the check against the vendor's keyring.
 */
export function archivesIn(printedUris: string, installedSuiteName: string): string[] {
  const suites = [installedSuiteName, ...SUITE_ALIASES];
  const indexes = [...printedUris.matchAll(/^'(\S+)\/dists\/([^/]+)\/(?:main|universe)\/binary-/gm)];
  const archives = suites.flatMap((suite) => indexes.filter((index) => index[2] === suite).map((index) => index[1]!));
  return [...new Set(archives)];
}

async function unpackFromArchive(
  archive: string,
  suite: AptSuite,
  folder: string,
  env: NodeJS.ProcessEnv,
): Promise<string> {
  const { component, keyring } = VENDORS[suite.vendor];
  const source = `deb [signed-by=${keyring} target=Packages] ${archive} ${suite.name} ${component}\n`;
  await mkdir(join(folder, "lists", "partial"), { recursive: true });
  await writeFile(join(folder, "sources.list"), source);
  await writeFile(join(folder, "apt.conf"), privateAptConfig(folder));
  await run("apt-get", ["-c", "apt.conf", "update"], folder, env);
  await run("apt-get", ["-c", "apt.conf", "download", "nats-server"], folder, env);

  const file = (await readdir(folder)).find((name) => name.endsWith(".deb"));
  if (!file) throw new Error("apt-get downloaded no package");
  await run("dpkg-deb", ["--extract", file, "root"], folder, env);
  const path = ["sbin", "bin"].map((bin) => join(folder, "root", "usr", bin, "nats-server")).find(isExecutable);
  if (!path) throw new Error(`${file} holds no nats-server`);
  return path;
}

/** Keeps the machine's proxies and credentials, but none of its state, pins or hooks: those would touch the system. */
function privateAptConfig(folder: string): string {
  return `
#clear APT::Update;
#clear APT::Default-Release;
APT::Update::Error-Mode "any";
Acquire::AllowInsecureRepositories "false";
APT::Get::AllowUnauthenticated "false";
Acquire::Retries "1";
Acquire::http::Timeout "15";
Acquire::https::Timeout "15";
Dir::Etc::sourcelist "${folder}/sources.list";
Dir::Etc::sourceparts "/dev/null";
Dir::Etc::preferences "/dev/null";
Dir::Etc::preferencesparts "/dev/null";
Dir::State::lists "${folder}/lists";
Dir::State::status "/dev/null";
Dir::Cache "${folder}";
Dir::Cache::pkgcache "pkgcache.bin";
Dir::Cache::srcpkgcache "";
`;
}

async function run(command: string, args: string[], cwd: string, env: NodeJS.ProcessEnv): Promise<string> {
  const result = await execa(command, args, {
    cwd,
    env: { ...env, LC_ALL: "C" },
    extendEnv: false,
    stdin: "ignore",
    timeout: APT_TIMEOUT_MS,
    reject: false,
  });
  if (result.failed) throw new Error(/^E: (.+)/m.exec(result.stderr ?? "")?.[1] ?? result.shortMessage);
  return result.stdout;
}
