import { join } from "node:path";
import { type Home, makePrivateDirectory, readOwnJson, writePrivateFile } from "../system/home.ts";
import { randomId } from "../system/random.ts";

/** Lives with the store, because the sessions in it name this host as their home. */
interface HostFile {
  v: 1;
  id: string;
  /** The server that last opened the store. An older one would bring purged messages back. */
  serverVersion?: string;
}

const hostFile = (home: Home) => join(home.store, "host.json");

export const readHost = (home: Home): HostFile | undefined => readOwnJson<HostFile>(hostFile(home));

/** Only the holder of the supervisor lock may call this. */
export function ensureHost(home: Home): HostFile & { sealKey: string } {
  makePrivateDirectory(home.store);
  const host = readHost(home) ?? save(hostFile(home), { v: 1, id: randomId() } as const);
  // Kept outside the store, so that a copy of the store does not open the environments in its inbox.
  const keyFile = join(home.root, "seal-key.json");
  const { key } = readOwnJson<{ key: string }>(keyFile) ?? save(keyFile, { v: 1, key: randomId(32) });
  return { ...host, sealKey: key };
}

export function noteServerVersion(home: Home, serverVersion: string): void {
  const host = readHost(home)!;
  if (host.serverVersion !== serverVersion) save(hostFile(home), { ...host, serverVersion });
}

function save<T>(path: string, value: T): T {
  writePrivateFile(path, JSON.stringify(value), { durable: true });
  return value;
}
