import type { Home } from "../system/home.ts";
import { isRunning } from "../system/process-table.ts";
import { ProcessTree } from "../system/process-tree.ts";
import { readRecord } from "./record.ts";

/** Ends what a dead supervisor left, so that no store has two servers and no session two agents. */
export async function endLeftovers(home: Home, boot: string): Promise<void> {
  const record = readRecord(home);
  await new ProcessTree(boot, record?.boot === boot && isRunning(record.server) ? [record.server.pid] : []).end();
}
