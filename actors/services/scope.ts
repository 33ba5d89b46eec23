import type { Tether } from "../../model/commands.ts";
import type { Quirks } from "../../model/quirks.ts";
import type { ProcessExit } from "../../model/events.ts";
import type { Home } from "../../transport/system/home.ts";
import type { Nursery } from "../../transport/system/nursery.ts";
import { isRunning } from "../../transport/system/process-table.ts";
import type { ProcessTree } from "../../transport/system/process-tree.ts";
import type { Spares } from "../agent/spares.ts";
import type { ReachChild } from "../delegations.ts";
import type { Journal } from "../journal.ts";
import type { Rest } from "../supervisor/slots.ts";
import type { Turn } from "../turn.ts";

/** One session's claim on the host's room for agents. */
export interface Slot {
  /** Says whether `grant` was called at once. */
  request(grant: () => void, isDelegated: boolean): boolean;
  /** While a child is open, its parent makes room for it. Gives what ends the loan. */
  lend(childKey?: string): () => void;
  release(): void;
  work(): void;
  rest(rest: Rest): void;
}

export const isOwnProcess = (tether: Tether): boolean => "pid" in tether && isRunning(tether);

/** What the process that hosts agents provides. */
export interface AgentHost {
  nursery: Nursery;
  home: Home;
  exitGraceMs: number;
  isPresent(tether: Tether): boolean;
  reachChild: ReachChild;
  /** Absent where agents are not capped. */
  slot?: Slot;
  spares?: Spares;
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
  /** It has been given our MCP server. */
  delegates: boolean;
}
