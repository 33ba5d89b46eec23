import * as z from "zod/mini";
import {
  type Heartbeat,
  type Member,
  membersSchema,
  type Presence,
  presenceSchema,
} from "../../model/farm/presence.ts";
import { Roster } from "../../model/farm/roster.ts";
import type { Bus, Link } from "./bus.ts";
import { decode, encode, isOurs } from "./codec.ts";
import { streamInfo } from "./scan.ts";
import { STREAMS, subjects, tailOf } from "./subjects.ts";

const MEMBERS = subjects.hosts("members");
const presenceAt = (home: string) => subjects.hosts(`at.${home}`);

export interface Census {
  roster: Roster;
  beats: Heartbeat[];
  /** The server's clock, less ours. */
  clockOffset: number;
}

export function takeCensus(bus: Bus): Promise<Census> {
  return bus.retry(async (link) => {
    const [{ state, ts }, members] = await Promise.all([
      streamInfo(link, STREAMS.hosts, presenceAt(">")),
      last(link, MEMBERS),
    ]);
    // Servers before 2.10 do not tell the time.
    const clockOffset = ts ? Date.parse(ts) - Date.now() : 0;
    const now = Date.now() + clockOffset;
    const homes = Object.keys(state.subjects ?? {}).map((subject) => subject.slice(presenceAt("").length));
    const beats = (await Promise.all(homes.map((home) => lastBeat(link, home)))).filter((beat) => beat !== undefined);
    return { roster: new Roster(beats, read(membersSchema, members?.data)?.members, now), beats, clockOffset };
  });
}

/** From the stream's leader. */
export async function lastBeat(link: Link, home: string): Promise<(Heartbeat & { at: number }) | undefined> {
  const message = await last(link, presenceAt(home));
  const presence = read(presenceSchema, message?.data);
  return presence && { home, presence, revision: message!.seq, at: message!.time.getTime() };
}

/** Gives its revision. */
export async function beat({ js }: Link, home: string, presence: Presence, timeout: number): Promise<number> {
  return (await js.publish(presenceAt(home), encode(presence), { timeout })).seq;
}

export function listenForBeats(bus: Bus, onBeat: (beat: Heartbeat) => void, onGap: () => void): () => void {
  return bus.subscribe({
    subject: subjects.beats(">"),
    onGap,
    onMessage({ subject, data, headers }) {
      const [presence, revision] = [read(presenceSchema, data), Number(headers?.last("Nats-Sequence"))];
      if (presence && revision > 0) onBeat({ home: tailOf(subject), presence, revision });
    },
  });
}

export async function publishMembers(bus: Bus, members: Member[]): Promise<void> {
  await bus.retry(({ js }) => js.publish(MEMBERS, encode({ members })));
}

export async function forgetHost(bus: Bus, home: string): Promise<void> {
  await bus.retry(({ manager }) => manager.streams.purge(STREAMS.hosts, { filter: presenceAt(home) }));
}

const last = ({ manager }: Link, subject: string) =>
  manager.streams.getMessage(STREAMS.hosts, { last_by_subj: subject });

/** One host's bad value must not break the farm for the others, so it counts as absent. */
function read<Schema extends z.ZodMiniType>(schema: Schema, bytes?: Uint8Array): z.infer<Schema> | undefined {
  try {
    return bytes && isOurs(bytes) ? z.parse(schema, decode(bytes)) : undefined;
  } catch {
    return undefined;
  }
}
