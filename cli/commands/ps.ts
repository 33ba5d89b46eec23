import { BusSession } from "../../client/bus-session.ts";
import { isListed } from "../../client/sessions.ts";
import { familyOf, outline } from "../../model/family.ts";
import { publicId, sessionIdOf } from "../../model/ids.ts";
import { isOpen } from "../../model/session.ts";
import { busySessions } from "../../transport/bus/inbox.ts";
import { isoTime } from "../../model/time.ts";
import type { Context } from "../context.ts";
import { everySession } from "../find-session.ts";
import { clipped } from "../../model/inert.ts";
import { table } from "../render/table.ts";

export async function ps(context: Context): Promise<void> {
  const sessions = await describeSessions(context);
  const placed = context.flags.tree
    ? outline(
        familyOf(
          sessions,
          ({ id }) => id,
          ({ parent }) => parent,
        ),
      )
    : undefined;
  const rows = placed?.map(({ item, depth }) => ({ ...item, depth })) ?? sessions;
  const isFarm = rows.some(({ on }) => on);
  const cells = rows.map((row, index) => [
    (placed?.[index]!.branch ?? "") + row.id,
    clipped(row.agent, 40),
    row.name,
    ...(isFarm ? [row.host && row.host !== row.on ? `${row.on} (${row.host})` : row.on] : []),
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
        ? table(
            ["session", "agent", "name", ...(isFarm ? ["on"] : []), "state", "queued", "pid", "last used", "cwd"],
            cells,
          )
        : "No sessions",
    quiet: rows.map(({ id }) => id),
  });
}

async function describeSessions(context: Context) {
  const found = await everySession(context, (state) => isListed(state) && (context.flags.all || isOpen(state)));
  const buses = [...new Set(found.map(({ connection }) => connection.bus))];
  const busy = new Set((await Promise.all(buses.map((bus) => busySessions(bus)))).flatMap((keys) => [...keys]));
  return Promise.all(
    found.map(async ({ connection, state }) => {
      const session = new BusSession(connection, state);
      const { id, agent, name, cwd, home } = state.spec;
      const { activity } = session;
      const { parent } = state.lastTurn ?? {};
      return {
        id,
        agent,
        name,
        cwd,
        home,
        on: connection.nameOf(home),
        host: session.isShared && activity !== "dormant" ? state.owner?.name : undefined,
        state: activity,
        queueDepth: busy.has(session.key) ? await session.queueDepth() : 0,
        requestId: state.openTurn?.requestId,
        parent: parent && sessionIdOf(parent.requestId),
        parentRequestId: parent && publicId(parent.requestId),
        agentPid: activity === "dormant" ? undefined : state.agent?.pid,
        lastUsedAt: isoTime(state.lastUsedAt),
      };
    }),
  );
}
