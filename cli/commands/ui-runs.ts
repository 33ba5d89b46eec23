import type { RunOptions } from "../../gateways/dashboard/runs.ts";
import type { Context } from "../context.ts";

/** Also gives the page to open first, if the command names a run. */
export async function runOptionsOf(_context: Context): Promise<RunOptions & { firstPage?: string }> {
  return {};
}
