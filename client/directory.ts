import { existsSync, realpathSync } from "node:fs";
import { isAbsolute, resolve } from "node:path";

/** One name for each directory, so that a link to it finds the same sessions. One that was deleted keeps its name. */
export function realDirectory(...parts: string[]): string {
  const path = resolve(...parts);
  return existsSync(path) ? realpathSync.native(path) : path;
}

/** An absolute path on another host is taken as it is: this host's links say nothing about it. */
export const directoryOn = (on: string | undefined, path = "."): string =>
  on !== undefined && isAbsolute(path) ? resolve(path) : realDirectory(path);
