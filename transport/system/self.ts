import { join } from "node:path";

/** A file of this installation. Every bundle is built into the same folder. */
export const besideSelf = (file: string): string => join(import.meta.dirname, file);

/** The command that runs this installation's CLI. */
export const selfCommand = (...args: string[]): [string, ...string[]] => [
  process.execPath,
  besideSelf("acpbus.cjs"),
  ...args,
];
