import { sessionKey } from "../model/homes.ts";
import type { SessionState } from "../model/session.ts";
import { Transcript, type TranscriptEntry } from "../model/transcript.ts";
import type { Bus } from "../transport/bus/bus.ts";
import { LogReader } from "../transport/bus/log.ts";

/** The conversation from record `firstSeq` up to where `state` stands. */
export async function readTranscript(bus: Bus, state: SessionState, firstSeq = 1): Promise<Transcript> {
  const transcript = new Transcript();
  if (state.history.entries === 0) return transcript;
  for await (const record of new LogReader(bus, sessionKey(state.spec), firstSeq - 1).toEnd()) {
    transcript.add(record);
    if (record.seq >= state.seq) break;
  }
  return transcript;
}

/** The last entries of the conversation. It follows the turns backwards, so the length of the log does not matter. */
export async function latestEntries(bus: Bus, state: SessionState, count: number): Promise<TranscriptEntry[]> {
  let firstSeq = count < state.history.entries ? state.lastTurn?.firstSeq : undefined;
  // A turn usually makes two entries.
  for (let turns = Math.ceil(count / 2) - 1; ; turns = Math.max(1, turns * 2)) {
    for (let step = 0; step < turns && firstSeq; step++)
      firstSeq = await turnBefore(bus, sessionKey(state.spec), firstSeq);
    const { entries } = await readTranscript(bus, state, firstSeq);
    if (entries.length >= count || !firstSeq) return entries.slice(-count);
  }
}

async function turnBefore(bus: Bus, key: string, firstSeq: number): Promise<number | undefined> {
  const record = await new LogReader(bus, key, firstSeq - 1).next();
  return record?.events.find((event) => event.type === "turn.started")?.previous;
}
