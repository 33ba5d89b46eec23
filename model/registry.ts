// The ACP registry's JSON format. It may still change, so whatever is not understood is passed over.
import * as z from "zod/mini";
import { shellQuote } from "./rules/shell-line.ts";

export const OFFICIAL_REGISTRY = "https://cdn.agentclientprotocol.com/registry/v1/latest/registry.json";

interface Start {
  args: string[];
  env: Record<string, string>;
}
export type Npx = Start & { kind: "npx"; package: string; version: string };
export type Uvx = Start & { kind: "uvx"; package: string };
export type Binary = Start & { kind: "binary"; archive: string; sha256?: string; cmd: string };
export type Distribution = Npx | Uvx | Binary;

export interface Entry {
  id: string;
  name: string;
  version: string;
  description: string;
  license?: string;
  licenseUrl?: string;
  /** Those that suit this platform, the preferred one first. */
  distributions: Distribution[];
}

export interface Registry {
  entries: Entry[];
  passedOver: number;
}

/** Safe as a file name, and as the first word of a command line. */
export const PLAIN_NAME = /^[a-z0-9][a-z0-9_-]{0,63}$/;

const NPM_PACKAGE = /^((?:@[a-z0-9][\w.-]*\/)?[a-z0-9][\w.-]*)(?:@(.+))?$/i;
const EXACT_VERSION = /^\d+\.\d+\.\d+(?:[-+][\w.+-]+)?$/;
const PYTHON_PACKAGE = /^[a-z0-9][\w.-]*(?:\[[\w,.-]+\])?(?:(?:==|@)[a-z0-9][\w.+!-]*)?$/i;
/** npm and uv take a name or a version that ends like this for a file. npm allows any character for the dot in tar.gz. */
const FILE_ENDING = /\.(?:tgz|tar|tar.gz|tar\.\w+|tbz|tlz|txz|zip|whl|pyw?)(?:$|[@=[])/i;

const word = z.string().check(z.refine((value) => !value.includes("\0")));
const ifText = z.catch(z.optional(z.string()), undefined);
const start = {
  args: z._default(z.array(word), []),
  env: z._default(z.record(z.string().check(z.regex(/^[a-z_]\w*$/i)), word), {}),
};
const packageSchema = z.object({ package: z.string().check(z.maxLength(300)), ...start });
const binarySchema = z.object({
  archive: z.string().check(z.regex(/^https?:\/\//i)),
  sha256: z.optional(z.string().check(z.regex(/^[0-9a-f]{64}$/i))),
  cmd: z.string(),
  ...start,
});
const anyObject = z.record(z.string(), z.unknown());
const entrySchema = z.object({
  id: z.string().check(z.regex(PLAIN_NAME)),
  version: z.string(),
  name: ifText,
  description: ifText,
  license: ifText,
  license_url: ifText,
  distribution: anyObject,
});

/** Gives nothing if the document is no registry at all. */
export function parseRegistry(document: unknown, platform: string): Registry | undefined {
  const agents = z.safeParse(z.object({ agents: z.array(z.unknown()) }), document).data?.agents;
  if (!agents) return undefined;
  const entries = new Map<string, Entry>();
  for (const agent of agents) {
    const { data } = z.safeParse(entrySchema, agent);
    if (!data || entries.has(data.id)) continue;
    const { id, name = id, version, description = "", license, license_url: licenseUrl } = data;
    const distributions = distributionsOf(data.distribution, version, platform);
    entries.set(id, { id, name, version, description, license, licenseUrl, distributions });
  }
  return { entries: [...entries.values()], passedOver: agents.length - entries.size };
}

/** The entries that hold every word, with those that hold them in their id first. */
export function searchRegistry(entries: Entry[], words: string[]): Entry[] {
  const wanted = words.flatMap((phrase) => phrase.toLowerCase().split(/\s+/));
  const holdsAll = (text: string) => wanted.every((part) => text.toLowerCase().includes(part));
  return entries
    .filter(({ id, name, description }) => holdsAll(`${id} ${name} ${description}`))
    .sort((a, b) => Number(holdsAll(b.id)) - Number(holdsAll(a.id)) || (a.id < b.id ? -1 : 1));
}

/** The registry's name for what Node calls a platform and an architecture. */
export function registryPlatform(platform: string, arch: string): string {
  const names: Record<string, string> = { win32: "windows", x64: "x86_64", arm64: "aarch64" };
  return `${names[platform] ?? platform}-${names[arch] ?? arch}`;
}

/** A relative path with no `.` in it, or nothing if it could leave its folder. The folder itself is "". */
export function confinedPath(path: string): string | undefined {
  const parts = path.split("/").filter((part) => part !== "" && part !== ".");
  return path.startsWith("/") || path.includes("\0") || parts.includes("..") ? undefined : parts.join("/");
}

/** A script that becomes `argv`, with `extraPath` ahead of PATH, and passes its own arguments on. */
export function launcherScript(argv: string[], extraPath?: string): string {
  const path = extraPath ? `export PATH=${shellQuote(extraPath)}"\${PATH:+:$PATH}"\n` : "";
  return `#!/bin/sh\n# Written by \`acpbus agents add\`.\n${path}exec ${argv.map(shellQuote).join(" ")} "$@"\n`;
}

function distributionsOf({ binary, npx, uvx }: Record<string, unknown>, version: string, platform: string) {
  const built = binaryOf(z.safeParse(anyObject, binary).data?.[platform]);
  const packages = [npxOf(npx, version), uvxOf(uvx)];
  return (built?.sha256 ? [built, ...packages] : [...packages, built]).filter((choice) => choice !== undefined);
}

function binaryOf(value: unknown): Binary | undefined {
  const { data } = z.safeParse(binarySchema, value);
  const cmd = data && confinedPath(data.cmd);
  return data && cmd ? { kind: "binary", ...data, cmd, sha256: data.sha256?.toLowerCase() } : undefined;
}

function npxOf(value: unknown, entryVersion: string): Npx | undefined {
  const { data } = z.safeParse(packageSchema, value);
  const [, name, pinned = "latest"] = NPM_PACKAGE.exec(data?.package ?? "") ?? [];
  const version = pinned === "latest" ? entryVersion : pinned;
  if (!data || !name || !EXACT_VERSION.test(version) || FILE_ENDING.test(`${name}@${version}`)) return undefined;
  return { kind: "npx", ...data, package: name, version };
}

function uvxOf(value: unknown): Uvx | undefined {
  const { data } = z.safeParse(packageSchema, value);
  return data && PYTHON_PACKAGE.test(data.package) && !FILE_ENDING.test(data.package)
    ? { kind: "uvx", ...data }
    : undefined;
}
