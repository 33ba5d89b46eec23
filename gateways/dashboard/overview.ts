import { farmActors, ownActors } from "../../client/actors.ts";
import { approvalsOf } from "../../client/approvals.ts";
import { BusSession } from "../../client/bus-session.ts";
import type { Connection } from "../../client/connection.ts";
import { listHosts } from "../../client/farm/hosts.ts";
import { listRuns } from "../../client/flows/runs.ts";
import { LocalConnection } from "../../client/local-connection.ts";
import { isListed } from "../../client/sessions.ts";
import type { ApprovalRow, Overview, SessionQuery, SessionRow, Topics } from "../../model/dashboard/api.ts";
import type { RunRow } from "../../model/dashboard/runs.ts";
import type { HostInfo } from "../../model/farm/host-info.ts";
import { isUp } from "../../model/farm/roster.ts";
import { sessionIdOf } from "../../model/ids.ts";
import { type Activity, activityOf, type SessionState, totalUsage } from "../../model/session.ts";
import { isoTime } from "../../model/time.ts";
import { addTotals, NO_USAGE, type UsageTotals } from "../../model/usage.ts";
import type { Live } from "./live.ts";

const DEFAULT_ROWS = 100;
const MAX_ROWS = 5000;
const MAX_RUNS = 200;
const HOSTS_MS = 900;
const URGENCY: Partial<Record<Activity, number>> = { asking: 2, working: 1, starting: 1 };

export function sessionRow(connection: Connection, state: SessionState, inbox: number, activity: Activity): SessionRow {
  const { spec, facts, lastTurn, lastUsedAt, openTurn } = state;
  const { id, agent, name, cwd, home } = spec;
  const underway = openTurn ? 1 + (openTurn.steered?.length ?? 0) : 0;
  return {
    id,
    agent,
    name,
    cwd,
    title: facts.title ?? undefined,
    on: connection.nameOf(home),
    state: activity,
    queueDepth: Math.max(0, inbox - underway),
    lastUsedAt,
    usage: totalUsage(state),
    parent: lastTurn?.parent && sessionIdOf(lastTurn.parent.requestId),
  };
}

export async function approvalRows(session: BusSession): Promise<ApprovalRow[]> {
  return (await approvalsOf(session)).map(({ question, askedAt, session: { id, agent, name, cwd } }) => ({
    question,
    askedAt,
    session: { id, agent, name, cwd },
  }));
}

/** Everything on the buses at a glance. */
export class Overviews {
  private readonly live: Live;
  private hosts = { at: -Infinity, list: [] as HostInfo[] };
  private runs = { records: -1, list: [] as RunRow[] };

  constructor(live: Live) {
    this.live = live;
  }

  async look({ search = "", states, agent, on, limit = DEFAULT_ROWS }: SessionQuery): Promise<Overview> {
    const { boards } = this.live;
    const words = search.toLowerCase().split(/\s+/).filter(Boolean);
    const [counts, agents, homes] = [{} as Overview["counts"], new Set<string>(), new Set<string>()];
    const [matching, asking] = [[], []] as [
      { row(): SessionRow; state: SessionState; activity: Activity }[],
      BusSession[],
    ];
    const days = new Map<string, Map<string, UsageTotals>>();
    for (const { connection, states: known, inboxes } of boards) {
      const isLive = (boot: string) => connection.isLive(boot);
      for (const [key, state] of known) {
        const { spec } = state;
        for (const day in state.usage) {
          const byAgent = days.get(day) ?? days.set(day, new Map()).get(day)!;
          byAgent.set(spec.agent, addTotals(byAgent.get(spec.agent) ?? NO_USAGE, state.usage[day]!));
        }
        if (!isListed(state)) continue;
        const [activity, home] = [activityOf(state, isLive), connection.nameOf(spec.home)];
        counts[activity] = (counts[activity] ?? 0) + 1;
        agents.add(spec.agent);
        if (home) homes.add(home);
        if (activity === "asking") asking.push(new BusSession(connection, state));
        if (
          !(states?.includes(activity) ?? activity !== "closed") ||
          (agent && agent !== spec.agent) ||
          (on && on !== home)
        )
          continue;
        const text =
          words.length > 0
            ? [spec.id, spec.agent, spec.name, state.facts.title, spec.cwd, home].join(" ").toLowerCase()
            : "";
        if (words.every((word) => text.includes(word)))
          matching.push({ state, activity, row: () => sessionRow(connection, state, inboxes.get(key) ?? 0, activity) });
      }
    }
    matching.sort(
      (a, b) => (URGENCY[b.activity] ?? 0) - (URGENCY[a.activity] ?? 0) || b.state.lastUsedAt - a.state.lastUsedAt,
    );
    const isLoading = boards.some((board) => board.isLoading);
    const [hosts, runs, approvals] = await Promise.all([
      this.currentHosts(),
      this.currentRuns(),
      Promise.all(asking.map(approvalRows)),
    ]);
    return {
      hosts,
      sessions: matching.slice(0, Math.min(limit, MAX_ROWS)).map(({ row }) => row()),
      matching: matching.length,
      counts,
      agents: [...agents].sort(),
      homes: [...homes].sort(),
      isLoading,
      runs,
      approvals: approvals.flat().sort((a, b) => a.askedAt - b.askedAt),
      usage: [...days]
        .sort(([a], [b]) => a.localeCompare(b))
        .map(([day, byAgent]) => ({ day, agents: Object.fromEntries(byAgent) })),
    };
  }

  /** This host's whole tree, and of each other host what it runs for the farm. */
  async actors(): Promise<ReturnType<Topics["actors"]>> {
    const { buses } = this.live;
    const local = await this.local();
    const own = local && (await ownActors(local));
    const trees = own ? [{ host: own.host!.name, tree: own }] : [];
    if (!buses.membership) return trees;
    const farm = await buses.farm();
    const heard = await farmActors(farm);
    const others = farm.roster.hosts.filter((host) => isUp(host) && host.presence?.boot !== local?.record.boot);
    return [...trees, ...others.map(({ home, name }) => ({ host: name ?? home, tree: heard.get(home) }))];
  }

  private async local(): Promise<LocalConnection | undefined> {
    const { buses, boards } = this.live;
    const hasOwn =
      buses.membership?.kind === "hub" || boards.some(({ connection }) => connection instanceof LocalConnection);
    return hasOwn ? buses.local() : undefined;
  }

  private async currentHosts(): Promise<HostInfo[]> {
    const { buses } = this.live;
    if (performance.now() - this.hosts.at < HOSTS_MS) return this.hosts.list;
    const list = buses.membership ? await listHosts(await buses.farm()) : [await this.ownHost(await buses.local())];
    this.hosts = { at: performance.now(), list };
    return list;
  }

  private async ownHost(local: LocalConnection): Promise<HostInfo> {
    const { host: id, version } = local.record;
    // To the minute, so that an overview in which nothing else has changed is not sent again.
    return {
      id,
      version,
      state: "online",
      lastContact: isoTime(Date.now() - (Date.now() % 60_000)),
      ...(await ownActors(local)).host,
    };
  }

  private async currentRuns(): Promise<RunRow[]> {
    const records = this.live.boards.reduce((sum, board) => sum + board.flowRecords, 0);
    const local = await this.local();
    if (local && records !== this.runs.records)
      this.runs = { records, list: (await listRuns(local)).slice(0, MAX_RUNS) };
    return this.runs.list;
  }
}
