import * as z from "zod/mini";
import { ownActors } from "../../client/actors.ts";
import type { Board } from "../../client/board.ts";
import { BusSession } from "../../client/bus-session.ts";
import { listHosts } from "../../client/farm/hosts.ts";
import { listRuns } from "../../client/flows/runs.ts";
import type { LocalConnection } from "../../client/local-connection.ts";
import { isListed } from "../../client/sessions.ts";
import { matchesSearch, MAX_SESSION_ROWS, type Overview, type SessionQuery } from "../../model/dashboard/api.ts";
import type { RunRow } from "../../model/dashboard/runs.ts";
import type { HostInfo } from "../../model/farm/host-info.ts";
import { type Activity, activityOf, type SessionState } from "../../model/session.ts";
import { isoTime } from "../../model/time.ts";
import { addTotals, NO_USAGE, type UsageTotals } from "../../model/usage.ts";
import type { Live } from "./live.ts";
import { approvalRows, queueDepthOf, sessionRow } from "./rows.ts";
import { valid } from "./sessions.ts";

const DEFAULT_ROWS = 100;
const MAX_RUNS = 200;
const HOSTS_MS = 900;
const URGENCY: Partial<Record<Activity, number>> = { asking: 2, working: 1, starting: 1 };

const text = z.optional(z.string());
const QUERY = {
  search: text,
  agent: text,
  on: text,
  states: z.optional(z.array(z.string())),
  limit: z.optional(z.number()),
};

interface Listed {
  board: Board;
  state: SessionState;
  activity: Activity;
  agent: string;
  on?: string;
  inbox: number;
}

/** Everything on the buses at a glance. */
export class Overviews {
  private readonly live: Live;
  private hosts = { at: -Infinity, list: [] as HostInfo[] };
  private runs = { records: -1, list: [] as RunRow[] };

  constructor(live: Live) {
    this.live = live;
  }

  async look(query: SessionQuery): Promise<Overview> {
    const { search, states, agent, on, limit = DEFAULT_ROWS } = valid(QUERY, query);
    const [hosts, runs] = await Promise.all([this.currentHosts(), this.currentRuns()]);
    const [all, matches] = [this.listed(), matchesSearch(search)];
    const matching = all
      .filter(({ activity }) => states?.includes(activity) ?? activity !== "closed")
      .filter((each) => (!agent || each.agent === agent) && (!on || each.on === on))
      .filter(({ state: { spec, facts }, agent, on }) => matches(spec.id, agent, spec.name, facts.title, spec.cwd, on))
      .sort(
        (a, b) => (URGENCY[b.activity] ?? 0) - (URGENCY[a.activity] ?? 0) || b.state.lastUsedAt - a.state.lastUsedAt,
      );
    const counts: Overview["counts"] = {};
    for (const { activity } of all) counts[activity] = (counts[activity] ?? 0) + 1;
    const asking = all
      .filter(({ activity }) => activity === "asking")
      .map(({ board, state }) => new BusSession(board.connection, state));
    return {
      hosts,
      runs,
      sessions: matching
        .slice(0, Math.min(limit, MAX_SESSION_ROWS))
        .map(({ board, state, inbox }) => sessionRow(this.live, board.connection, state, inbox)),
      matching: matching.length,
      counts,
      queued: all.reduce((sum, { state, inbox }) => sum + queueDepthOf(state, inbox), 0),
      agents: [...new Set(all.map(({ agent }) => agent))].sort(),
      homes: [...new Set(all.flatMap(({ on }) => on ?? []))].sort(),
      isLoading: this.live.boards.some((board) => board.isLoading),
      usage: this.usage(),
      approvals: (await Promise.all(asking.map(approvalRows))).flat().sort((a, b) => a.askedAt - b.askedAt),
    };
  }

  private listed(): Listed[] {
    const listed: Listed[] = [];
    for (const board of this.live.boards) {
      const { connection, states, inboxes } = board;
      const isLive = (boot: string) => connection.isLive(boot);
      for (const [key, state] of states) {
        if (!isListed(state)) continue;
        const [agent, on] = [this.live.agentName(state.spec.agent), connection.nameOf(state.spec.home)];
        listed.push({ board, state, agent, on, activity: activityOf(state, isLive), inbox: inboxes.get(key) ?? 0 });
      }
    }
    return listed;
  }

  private usage(): Overview["usage"] {
    const days = new Map<string, Map<string, UsageTotals>>();
    for (const { states } of this.live.boards) {
      for (const { spec, usage } of states.values()) {
        const agent = this.live.agentName(spec.agent);
        for (const day in usage) {
          const byAgent = days.get(day) ?? days.set(day, new Map()).get(day)!;
          byAgent.set(agent, addTotals(byAgent.get(agent) ?? NO_USAGE, usage[day]!));
        }
      }
    }
    return [...days.keys()].sort().map((day) => ({ day, agents: Object.fromEntries(days.get(day)!) }));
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
    const local = await this.live.local();
    if (local && records !== this.runs.records)
      this.runs = { records, list: (await listRuns(local)).slice(0, MAX_RUNS) };
    return this.runs.list;
  }
}
