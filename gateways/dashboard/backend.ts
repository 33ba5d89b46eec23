import type { BusSession } from "../../client/bus-session.ts";
import type { Work } from "../../model/commands.ts";
import { hostActors } from "./actors.ts";
import type { Live } from "./live.ts";
import { Overviews } from "./overview.ts";
import { runCalls, type RunOptions, runTopics } from "./runs.ts";
import { sessionCalls, sessionView, timelineOf } from "./sessions.ts";
import type { Backend } from "./socket.ts";

export interface DashboardOptions extends RunOptions {
  readOnly: boolean;
  permissions: string;
  /** Who answers questions here, for the log. */
  who: string;
  workFor(session: BusSession): Promise<Omit<Work, "kind">>;
}

const ACTORS_PACE_MS = 1000;

export function backendOf(live: Live, options: DashboardOptions): Backend {
  const overviews = new Overviews(live);
  return {
    permissions: options.permissions,
    busState: (signal) => live.values(() => (live.isUp ? "up" : "down"), signal),
    topics: {
      overview: (query, signal) => live.values(() => overviews.look(query), signal),
      session: ({ id }, signal) => live.values(() => sessionView(live, id), signal),
      timeline: (which, signal) => timelineOf(live, which, signal),
      actors: (_, signal) => live.values(() => hostActors(live), signal, ACTORS_PACE_MS),
      ...runTopics(live, options),
    },
    calls: options.readOnly
      ? undefined
      : { ...sessionCalls(live, options.workFor, options.who), ...runCalls(live, options) },
  };
}
