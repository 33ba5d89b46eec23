import { join, resolve } from "node:path";
import { camelCased, snakeCased } from "../../model/acpx/record.ts";
import { makePrivateDirectory, readOwnJson, writePrivateFile } from "../../transport/system/home.ts";
import type { AcpSessionRecord, AcpSessionStore } from "./types.ts";

/** Keeps each record in `<stateDir>/sessions/`, in the files that acpx reads and writes. */
export function createFileSessionStore({ stateDir }: { stateDir: string }): AcpSessionStore {
  const folder = resolve(stateDir, "sessions");
  const fileOf = (id: string) => join(folder, `${encodeURIComponent(id)}.json`);
  return {
    async load(id) {
      const stored = readOwnJson<object>(fileOf(id));
      return stored && (camelCased(stored) as AcpSessionRecord);
    },
    async save(record) {
      makePrivateDirectory(folder);
      writePrivateFile(fileOf(record.acpxRecordId), `${JSON.stringify(snakeCased(record))}\n`, { durable: true });
    },
  };
}
