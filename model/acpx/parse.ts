import { usageError } from "../errors.ts";
import { checked } from "../schemas.ts";
import { isObject } from "../wire.ts";
import { type AcpxRecord, type Archive, ARCHIVE_VERSION, archiveSchema, recordSchema } from "./schema.ts";

const invalid = (what: string) => (problem: string) =>
  usageError(`Not a session ${what}: ${problem}`, "`sessions export` writes an archive.", "invalid-archive");

export const parseRecord = (value: unknown): AcpxRecord => checked(recordSchema, value, invalid("record"));

export function parseArchive(value: unknown): Archive {
  const version = isObject(value) ? value.format_version : undefined;
  if (version !== undefined && version !== ARCHIVE_VERSION) {
    const message = `The archive has format version ${JSON.stringify(version)}, and this acpbus reads version ${ARCHIVE_VERSION}.`;
    throw usageError(message, "Upgrade acpbus.", "unsupported-format-version");
  }
  return checked(archiveSchema, value, invalid("archive"));
}
