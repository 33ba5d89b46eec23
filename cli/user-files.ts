import { readFileSync, statSync } from "node:fs";
import { AcpbusError, type ErrorCode, hasErrno, messageOf } from "../model/errors.ts";
import { formatBytes } from "../model/limits.ts";

/** Something that a user wrote, and the code that an error in it exits with. */
export interface Source {
  name: string;
  code: ErrorCode;
}

export const badInput = ({ name, code }: Source, problem: string, hint?: string): AcpbusError =>
  new AcpbusError({ code, origin: "cli", message: `${name}: ${problem}`, hint });

export function readUserFile(source: Source, maxBytes: number): string {
  let bytes: Buffer | undefined;
  try {
    if (statSync(source.name).size <= maxBytes) bytes = readFileSync(source.name);
  } catch (error) {
    throw badInput(source, hasErrno(error, "ENOENT") ? "no such file" : messageOf(error));
  }
  if (!bytes) throw badInput(source, `larger than the limit of ${formatBytes(maxBytes)}`);
  return decodeText(bytes, source);
}

/** Drops a byte order mark. Anything but UTF-8 is refused, never guessed at. */
export function decodeText(bytes: Uint8Array, source: Source): string {
  try {
    // UTF-16 without a mark would pass for UTF-8 but for its NULs.
    if (!bytes.includes(0)) return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    // Reported below.
  }
  throw badInput(
    source,
    "not UTF-8 text (it may be UTF-16, a legacy encoding, or binary with NUL bytes)",
    "Save it as UTF-8.",
  );
}
