import type { Quirks } from "../../model/quirks.ts";
import type { ProcessExit } from "../../model/events.ts";
import type { Home } from "../../transport/system/home.ts";
import type { Nursery } from "../../transport/system/nursery.ts";
import type { ProcessTree } from "../../transport/system/process-tree.ts";
import type { Journal } from "../journal.ts";
import type { Turn } from "../turn.ts";

/** What the process that hosts agents provides. */
export interface AgentHost {
  nursery: Nursery;
  home: Home;
  exitGraceMs: number;
  /** Lets an embedding program watch, or refuse, each start of an agent. */
  aroundSpawn?<Process extends { pid: number; gone: Promise<ProcessExit> }>(
    launch: { sessionId: string; argv: string[]; cwd: string },
    spawn: () => Promise<Process>,
  ): Promise<Process>;
}

/** What the client-side services of one agent work within. */
export interface ServiceScope {
  host: AgentHost;
  journal: Journal;
  tree: ProcessTree;
  cwd: string;
  env: Record<string, string>;
  umask: number;
  /** Between turns this is the last one, whose permissions still bind the agent. */
  turn(): Turn;
  quirks(): Quirks;
}
