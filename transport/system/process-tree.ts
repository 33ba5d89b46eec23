import { setImmediate, setTimeout as sleep } from "node:timers/promises";
import {
  isRunning,
  listProcesses,
  type ProcessIdentity,
  type ProcessInfo,
  signalProcess,
  variableOf,
} from "./process-table.ts";

/** Inherited by everything that a process starts, so it is found even after leaving its group and its parent. */
export const TREE_VARIABLE = "ACPBUS_PROCESS_TREE";

/** The marker of a supervisor, which serves others too, and so is no part of the tree that happened to start it. */
export const OWN_TREE = "own";

const KILL_GRACE_MS = 750;
const UNWIND_ROUNDS = 5;
const UNWIND_ROUND_MS = 150;

/** All the processes that descend from some that we started. A marker `a` also covers `a.1`, `a.1.2` and so on. */
export class ProcessTree {
  readonly marker: string;
  readonly groups: Set<number>;
  /** Start times by pid. A member stays one when its parent dies. */
  private readonly known = new Map<number, string>();

  constructor(marker: string, groups: Iterable<number> = []) {
    this.marker = marker;
    this.groups = new Set(groups);
  }

  async members(): Promise<ProcessInfo[]> {
    const table = await nextTable();
    const members = new Set(table.all.filter((info) => this.isRoot(info, table.markerOf(info))));
    for (const member of members) {
      this.known.set(member.pid, member.start);
      for (const child of table.children.get(member.pid) ?? [])
        if (table.markerOf(child) !== OWN_TREE) members.add(child);
    }
    return [...members];
  }

  /** Resolves once no member is left. Members that appear meanwhile are signalled too. */
  async signal(signal: NodeJS.Signals, giveUp?: AbortSignal, except?: number): Promise<void> {
    while (!giveUp?.aborted) {
      const reached = (await this.members()).filter(({ pid }) => pid !== except && signalProcess(pid, signal));
      if (reached.length === 0) return;
      for (let pause = 1; reached.some(isRunning) && !giveUp?.aborted; pause = Math.min(pause * 2, 50))
        await sleep(pause);
    }
  }

  /** Stops or continues every member. The groups come first, since finding the rest takes a moment. */
  async freeze(signal: "SIGSTOP" | "SIGCONT"): Promise<void> {
    for (const group of this.groups) signalProcess(-group, signal);
    for (const { pid } of await this.members()) signalProcess(pid, signal);
  }

  /** Ends the members that are not in `kept`, innermost first, so that each wrapper sees its command exit and tidies up. */
  async unwindTo(kept: ProcessIdentity[]): Promise<void> {
    for (let round = 0; round < UNWIND_ROUNDS; round++) {
      const extra = (await this.members()).filter(({ pid }) => !kept.some((own) => own.pid === pid));
      if (extra.length === 0) return;
      for (const { pid } of extra) if (!extra.some(({ parent }) => parent === pid)) signalProcess(pid, "SIGTERM");
      await sleep(UNWIND_ROUND_MS);
    }
  }

  /** Ask, wait, kill, confirm. */
  async end({ except }: { except?: number } = {}): Promise<void> {
    const grace = AbortSignal.timeout(KILL_GRACE_MS);
    await this.signal("SIGTERM", grace, except);
    if (grace.aborted) await this.signal("SIGKILL", undefined, except);
  }

  private isRoot({ pid, group, start }: ProcessInfo, marker: string): boolean {
    return this.groups.has(group) || this.known.get(pid) === start || `${marker}.`.startsWith(`${this.marker}.`);
  }
}

let upcomingTable: Promise<ReturnType<typeof readTable>> | undefined;

/** Trees that end together share one reading, so that stopping many sessions does not take quadratic time. */
function nextTable() {
  return (upcomingTable ??= setImmediate().then(() => {
    upcomingTable = undefined;
    return readTable();
  }));
}

let markers = new Map<string, string | undefined>();

function readTable() {
  const all = listProcesses().filter(({ pid }) => pid !== process.pid);
  const children = new Map<number, ProcessInfo[]>();
  const earlier = markers;
  const current = (markers = new Map());
  const key = ({ pid, start }: ProcessInfo) => `${pid}:${start}`;
  for (const info of all) {
    current.set(key(info), earlier.get(key(info)) ?? variableOf(info.pid, TREE_VARIABLE));
    if (!children.get(info.parent)?.push(info)) children.set(info.parent, [info]);
  }
  return { all, children, markerOf: (info: ProcessInfo): string => current.get(key(info)) ?? "" };
}
