import { join } from "node:path";

/** The command that runs this installation's CLI. Every bundle is built into the same folder. */
export const selfCommand = (...args: string[]): [string, ...string[]] => [
  process.execPath,
  join(import.meta.dirname, "acpbus.cjs"),
  ...args,
];
