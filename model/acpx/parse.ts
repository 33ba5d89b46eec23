import * as z from "zod/mini";
import { toDotPath } from "zod/v4/core";
import english from "zod/v4/locales/en.js";
import { usageError } from "../errors.ts";
import { isObject } from "../wire.ts";
import { type AcpxRecord, type Archive, ARCHIVE_VERSION, archiveSchema, recordSchema } from "./schema.ts";

export const parseRecord = (value: unknown): AcpxRecord => check(recordSchema, value, "Not a session record");

export function parseArchive(value: unknown): Archive {
  const version = isObject(value) ? value.format_version : undefined;
  if (version !== undefined && version !== ARCHIVE_VERSION) {
    const message = `The archive has format version ${JSON.stringify(version)}, and this acpbus reads version ${ARCHIVE_VERSION}.`;
    throw usageError(message, "Upgrade acpbus.", "unsupported-format-version");
  }
  return check(archiveSchema, value, "Not a session archive");
}

function check<Schema extends z.ZodMiniType>(schema: Schema, value: unknown, verdict: string): z.infer<Schema> {
  const { data, error } = z.safeParse(schema, value, { error: english().localeError });
  if (!error) return data;
  const { path, message } = error.issues[0]!;
  throw usageError(
    `${verdict}: ${toDotPath(path) || "the top level"}: ${message}`,
    "`sessions export` writes an archive.",
    "invalid-archive",
  );
}
