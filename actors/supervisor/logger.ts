import { renameSync, statSync } from "node:fs";
import { dirname } from "node:path";
import pino, { type Logger } from "pino";
import { MIB } from "../../model/limits.ts";
import { makePrivateDirectory } from "../../transport/system/home.ts";

/** Logs to `path`, and keeps one earlier file beside it, so the two never hold more than twice `maxBytes`. */
export function openLogger(path: string, { echo = false, maxBytes = 5 * MIB } = {}): Logger {
  makePrivateDirectory(dirname(path));
  const file = pino.destination({ dest: path, sync: true, mode: 0o600 });
  // A full disk must not stop the supervisor for the sake of its log.
  file.on("error", () => {});
  let size = statSync(path).size;
  const write = (line: string) => {
    const bytes = Buffer.byteLength(line);
    if (size + bytes > maxBytes) {
      if (statSync(path, { throwIfNoEntry: false })) renameSync(path, `${path}.1`);
      file.reopen();
      size = 0;
    }
    size += bytes;
    file.write(line);
    if (echo) process.stderr.write(line);
  };
  const level = process.env.ACPBUS_LOG_LEVEL || "info";
  return pino({ level, base: { pid: process.pid }, timestamp: pino.stdTimeFunctions.isoTime }, { write });
}
