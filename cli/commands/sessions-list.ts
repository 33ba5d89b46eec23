import type { ListSessionsResponse } from "@agentclientprotocol/sdk";
import { resolve } from "node:path";
import { installedLaunch } from "../../client/agents.ts";
import { readTranscript } from "../../client/history.ts";
import { valueOf } from "../../client/request.ts";
import { camelCased, diskRecord } from "../../model/acpx/record.ts";
import { DEMO_AGENT } from "../../model/agents.ts";
import { usageError } from "../../model/errors.ts";
import { isOpen, type SessionState } from "../../model/session.ts";
import { isoTime } from "../../model/time.ts";
import type { Context } from "../context.ts";
import { tabbed } from "../render/table.ts";
import { workFor } from "../work-options.ts";

export async function list(context: Context): Promise<void> {
  const { flags, agent, home } = context;
  const found = [];
  for await (const sessions of (await context.buses()).homes(flags.on))
    for (const state of await sessions.list(({ spec }) => spec.agent === agent.key))
      found.push({ state, connection: sessions.connection });
  const states = found.map(({ state }) => state);
  const wantsAgent = flags.cursor !== undefined || flags["filter-cwd"] !== undefined || flags.all;
  // An agent is not started, much less installed, only to learn again that it has no list.
  const known = states[0]?.facts.capabilities;
  const mayList =
    flags.on === undefined &&
    // Its own list would mostly be one-shots.
    agent.key !== DEMO_AGENT &&
    installedLaunch(agent, home, process.env.PATH) &&
    (!known || known.sessionCapabilities?.list);
  if (!flags.local && (wantsAgent || mayList) && (await listFromAgent(context))) return;
  if (wantsAgent)
    throw usageError("--cursor, --filter-cwd and --all need an agent that can list its sessions, and this one cannot.");

  if (context.output.format === "json") {
    // A record at a time, since each holds its whole conversation.
    for (const [index, { state, connection }] of found.entries()) {
      const full = diskRecord(
        state,
        await readTranscript(connection.bus, state),
        connection.isLive(state.owner?.boot ?? ""),
      );
      await context.output.write(`${index === 0 ? "[" : ","}${JSON.stringify(camelCased(full))}`);
    }
    return context.output.write(states.length === 0 ? "[]\n" : "]\n");
  }
  const label = (state: SessionState) => `${state.spec.id}${isOpen(state) ? "" : " [closed]"}`;
  const lines = states.map((state) => tabbed(label(state), state.spec.name, state.spec.cwd, isoTime(state.lastUsedAt)));
  await context.output.result({ json: [], text: lines.length > 0 ? lines : "No sessions", quiet: states.map(label) });
}

/** Says whether the agent has a list of its own. */
async function listFromAgent(context: Context): Promise<boolean> {
  const { cursor, "filter-cwd": filter } = context.flags;
  const cwd = filter === undefined ? undefined : resolve(context.cwd, filter);
  const command = {
    kind: "call",
    call: { name: "list", cursor, cwd, all: context.flags.all },
    ...(await workFor(context)),
  } as const;
  const { withOneShot } = await import("../../client/one-shot.ts");
  // Another host lists only within a directory that it offers.
  const spec = { agent: context.agent.key, cwd: (context.flags.on !== undefined && cwd) || context.cwd };
  const answer = await withOneShot(spec, command, context.route, async (submit) =>
    valueOf(await (await submit()).follow()),
  );
  if (!answer) return false;
  const { sessions = [], nextCursor, _meta } = answer as ListSessionsResponse;
  const lines = sessions.map((session) =>
    tabbed(
      session.sessionId,
      session.title,
      session.cwd,
      session.updatedAt,
      session._meta && JSON.stringify(session._meta),
    ),
  );
  await context.output.result({
    json: { source: "agent", sessions, cursor, cwd, nextCursor: nextCursor ?? undefined, _meta: _meta ?? undefined },
    text: [...(lines.length > 0 ? lines : ["No sessions"]), ...(nextCursor ? [`Next cursor: ${nextCursor}`] : [])],
    quiet: sessions.map(({ sessionId }) => sessionId),
  });
  return true;
}
