import { existsSync, realpathSync } from "node:fs";
import { resolve } from "node:path";

/** One name for each directory, so that a link to it finds the same sessions. One that was deleted keeps its name. */
export function realDirectory(...parts: string[]): string {
  const path = resolve(...parts);
  return existsSync(path) ? realpathSync.native(path) : path;
}
