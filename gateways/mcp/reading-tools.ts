// The tools that only look.
import * as z from "zod/mini";
import { BusSession } from "../../client/bus-session.ts";
import { listHosts } from "../../client/farm/hosts.ts";
import { latestEntries } from "../../client/history.ts";
import { modelsOf } from "../../model/agent-facts.ts";
import { messageOf } from "../../model/errors.ts";
import { refusalOf } from "../../model/farm/offer.ts";
import { described } from "../../model/schemas.ts";
import { isOpen, totalUsage } from "../../model/session.ts";
import { isoTime } from "../../model/time.ts";
import { entryText } from "../../model/transcript.ts";
import { type Grant, hostFor } from "./grant.ts";
import { callOf, PAGE_CHARS, PAGE_ROWS, pageOf, rowsOf } from "./reply.ts";
import { sessionAt } from "./sessions.ts";
import { ADDRESS, count, tool } from "./tool.ts";

const DEFAULT_ENTRIES = 10;

const reading = (description: string) => ({ description, isReadOnly: true });
const LISTING = { on: ADDRESS.on, offset: described("Skip this many: a result's nextOffset", count) };

export function readingTools(grant: Grant) {
  return {
    status: tool(reading("Show a session's state, running turn, queue and usage."), ADDRESS, async (address) => {
      const session = await sessionAt(grant, address);
      const { state } = session;
      const data = {
        ...summaryOf(session, address.agent),
        queueDepth: await session.queueDepth(),
        model: modelsOf(state.facts).current,
        usage: totalUsage(state),
      };
      return { text: pairsOf(data).join("\n"), data };
    }),

    history: tool(
      reading("Read the latest entries of a session's conversation."),
      {
        ...ADDRESS,
        limit: described(`How many. Default: ${DEFAULT_ENTRIES}`, z.int().check(z.minimum(1), z.maximum(PAGE_ROWS))),
        before: described("Only entries whose index is lower: a result's nextBefore", count),
        offset: described("Where in each entry's text to go on: an entry's nextOffset", count),
      },
      async ({ limit = DEFAULT_ENTRIES, before = Infinity, offset, ...address }) => {
        const { state, connection } = await sessionAt(grant, address);
        const total = state.history.entries;
        const end = Math.min(before, total);
        const start = Math.max(0, end - limit);
        const found = end > 0 ? (await latestEntries(connection.bus, state, total - start)).slice(0, end - start) : [];
        const entries = found.map((entry, place) => ({
          index: start + place,
          role: entry.role,
          at: isoTime(entry.at),
          requestId: entry.requestId,
          ...pageOf(entryText(entry), offset, Math.floor(PAGE_CHARS / found.length)),
        }));
        const lines = entries.map(({ index, role, text, nextOffset }) => {
          const rest = { ...address, before: index + 1, limit: 1, offset: nextOffset };
          return `[${index}] ${role}: ${text}${nextOffset ? `… For the rest, ${callOf("history", rest)}.` : ""}`;
        });
        return {
          text: lines.join("\n") || "No history",
          data: { entries, total, nextBefore: start || undefined },
          next: start > 0 ? `For earlier entries, ${callOf("history", { ...address, before: start })}.` : undefined,
        };
      },
    ),

    list_agents: tool(reading("List the agents that can be prompted, and where."), LISTING, async (args) => {
      const on = hostFor(grant, args.on);
      if (on !== undefined) return listing("agents", await farmAgents(grant, on), args);
      // This host's own agents are of use even while its farm does not answer.
      const [farm] = await Promise.allSettled([grant.buses.membership ? farmAgents(grant) : []]);
      if (farm.status === "fulfilled") return listing("agents", [...grant.agents(), ...farm.value], args);
      const reply = listing("agents", grant.agents(), args);
      const note = `The farm's agents are left out: ${messageOf(farm.reason)}`;
      return { ...reply, text: `${reply.text}\n${note}`, data: { ...reply.data, note } };
    }),

    list_sessions: tool(reading("List this directory's open sessions, the latest first."), LISTING, async (args) => {
      const rows = [];
      for await (const sessions of grant.buses.homes(hostFor(grant, args.on))) {
        for (const state of await sessions.list((each) => each.spec.cwd === grant.cwd && isOpen(each))) {
          const agent = grant.nameOf(state.spec.agent, sessions.remote);
          if (agent !== undefined) rows.push(summaryOf(new BusSession(sessions.connection, state), agent));
        }
      }
      return listing("sessions", rows, args);
    }),
  };
}

function summaryOf({ state: { spec, openTurn, lastUsedAt }, activity }: BusSession, agent: string) {
  return {
    agent,
    session: spec.name,
    oneShot: spec.oneShot && true,
    sessionId: spec.id,
    state: activity,
    requestId: openTurn?.requestId,
    lastUsedAt: isoTime(lastUsedAt),
  };
}

/** What the hosts that are up offer in this directory, by host and by pool. */
async function farmAgents(grant: Grant, only?: string): Promise<{ name: string; on: string }[]> {
  const farm = await grant.buses.farm();
  const hosts = await listHosts(farm);
  if (only !== undefined) only = farm.nameOf(farm.roster.homeNamed(only));
  const rows = hosts.flatMap(({ name: host, state, offer }) => {
    if (!host || !offer || state !== "online") return [];
    const isOffered = (agent: string) =>
      grant.nameOf(agent, true) && !refusalOf(host, offer, { agent, cwd: grant.cwd });
    const places = [host, ...offer.pools].filter((on) => (only ?? on) === on);
    return places.flatMap((on) => offer.agents.filter(isOffered).map((name) => ({ name, on })));
  });
  return [...new Map(rows.map((row) => [`${row.on} ${row.name}`, row])).values()];
}

function listing(what: "agents" | "sessions", all: object[], { on, offset }: { on?: string; offset?: number }) {
  const { rows, total, nextOffset } = rowsOf(all, offset);
  return {
    text: rows.map((row) => pairsOf(row).join(", ")).join("\n") || `No ${what}`,
    data: { [what]: rows, total, nextOffset },
    next: nextOffset ? `For more, ${callOf(`list_${what}`, { on, offset: nextOffset })}.` : undefined,
  };
}

const pairsOf = (row: object): string[] =>
  Object.entries(row)
    .filter(([, value]) => value != null)
    .map(([key, value]) => `${key}: ${typeof value === "string" ? value : JSON.stringify(value)}`);
