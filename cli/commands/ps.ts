import { BusSession } from "../../client/bus-session.ts";
import type { Sessions } from "../../client/sessions.ts";
import { isOpen } from "../../model/session.ts";
import { inboxSizes } from "../../transport/bus/inbox.ts";
import { isoTime } from "../../model/time.ts";
import type { Context } from "../context.ts";
import { clipped } from "../render/inert.ts";
import { table } from "../render/table.ts";

export async function ps(context: Context): Promise<void> {
  const sessions = await context.storedSessions();
  const rows = sessions ? await describeSessions(context, sessions) : [];
  const cells = rows.map((row) => [
    row.id,
    clipped(row.agent, 40),
    row.name,
    row.state,
    row.queueDepth,
    row.agentPid,
    row.lastUsedAt,
    row.cwd,
  ]);
  await context.output.result({
    json: rows,
    text:
      rows.length > 0
        ? table(["session", "agent", "name", "state", "queued", "pid", "last used", "cwd"], cells)
        : "No sessions",
    quiet: rows.map(({ id }) => id),
  });
}

async function describeSessions(context: Context, sessions: Sessions) {
  const { connection } = sessions;
  const states = await sessions.list(
    (state) => (context.flags.all || isOpen(state)) && context.includesAgent(state.spec.agent),
  );
  const busy = await inboxSizes(connection.bus, connection.record.host);
  return Promise.all(
    states.map(async (state) => {
      const session = new BusSession(connection, state);
      const { id, agent, name, cwd, home } = state.spec;
      const { activity } = session;
      return {
        id,
        agent,
        name,
        cwd,
        home,
        state: activity,
        queueDepth: busy.has(id) ? await session.queueDepth() : 0,
        requestId: state.openTurn?.requestId,
        agentPid: activity === "dormant" ? undefined : state.agent?.pid,
        lastUsedAt: isoTime(state.lastUsedAt),
      };
    }),
  );
}
