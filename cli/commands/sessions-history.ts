import { latestEntries, readTranscript } from "../../client/history.ts";
import { camelCased, diskRecord } from "../../model/acpx/record.ts";
import { isoTime } from "../../model/time.ts";
import { entryText, Transcript } from "../../model/transcript.ts";
import { numberFlag } from "../arguments.ts";
import type { Context } from "../context.ts";
import { exactSession, idsOf } from "../find-session.ts";
import { fields, tabbed } from "../render/table.ts";

const DEFAULT_LIMIT = 20;

export async function show(context: Context): Promise<void> {
  const { state, activity, connection } = await exactSession(context, "latest");
  const transcript = context.output.format === "json" ? await readTranscript(connection.bus, state) : new Transcript();
  const record = diskRecord(state, transcript, activity !== "dormant");
  const worktree = state.spec.worktree?.root;
  await context.output.result({
    json: { ...camelCased(record), worktree },
    text: fields({
      id: record.acpx_record_id,
      sessionId: record.acp_session_id,
      agentSessionId: record.agent_session_id,
      agent: state.spec.agent,
      cwd: record.cwd,
      name: record.name,
      created: record.created_at,
      lastActivity: record.last_used_at,
      lastPrompt: record.last_prompt_at,
      closed: record.closed ? "yes" : "no",
      closedAt: record.closed_at,
      pid: record.pid,
      agentStartedAt: record.agent_started_at,
      lastExitCode: record.last_agent_exit_code,
      lastExitSignal: record.last_agent_exit_signal,
      lastExitAt: record.last_agent_exit_at,
      disconnectReason: record.last_agent_disconnect_reason,
      historyEntries: state.history.entries,
      ...(worktree && { worktree }),
    }),
    quiet: record.acpx_record_id,
  });
}

const COUNT = { whole: true, positive: true };

export const history = (context: Context): Promise<void> =>
  printEntries(context, numberFlag(context.flags, "limit", COUNT) ?? DEFAULT_LIMIT);

export const read = (context: Context): Promise<void> =>
  printEntries(context, numberFlag(context.flags, "tail", COUNT));

async function printEntries(context: Context, limit: number | undefined): Promise<void> {
  const { state, connection } = await exactSession(context, "latest");
  const entries = (await latestEntries(connection.bus, state, limit ?? Infinity)).map((entry) => ({
    role: entry.role,
    timestamp: isoTime(entry.at),
    textPreview: entryText(entry),
    ...(entry.requestId === undefined && { outOfTurn: true }),
  }));
  const { acpxRecordId: id, acpxSessionId: sessionId } = idsOf(state);
  const lines = entries.map(({ timestamp, role, textPreview }) => tabbed(timestamp, role, textPreview));
  await context.output.result({
    json: { id, sessionId, limit: limit ?? 0, count: entries.length, entries },
    text: [
      `session: ${id} (${entries.length}/${state.history.entries} shown)`,
      ...(lines.length > 0 ? lines : ["No history"]),
    ],
    quiet: entries.map(({ textPreview }) => textPreview),
  });
}
