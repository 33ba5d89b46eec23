import { createWriteStream } from "node:fs";
import { mkdir, rename, rm } from "node:fs/promises";
import { homedir } from "node:os";
import { dirname, isAbsolute, relative } from "node:path";
import { pipeline } from "node:stream/promises";
import { diskRecord } from "../model/acpx/record.ts";
import { ARCHIVE_VERSION } from "../model/acpx/schema.ts";
import { agentRow } from "../model/agents.ts";
import { usageError } from "../model/errors.ts";
import { PRODUCT } from "../model/product.ts";
import { isoTime } from "../model/time.ts";
import { Transcript } from "../model/transcript.ts";
import { linesOf } from "../model/wire.ts";
import { LogReader } from "../transport/bus/log.ts";
import type { BusSession } from "./bus-session.ts";

/** How the user chose the agent. acpx imports an archive only under the same name, or the very same command line. */
interface Spelling {
  name?: string;
  commandLine?: string;
}

/** Writes a session in acpx's archive format. The file appears whole or not at all. */
export async function exportArchive(session: BusSession, path: string, agent: Spelling = {}): Promise<void> {
  if (session.state.openTurn && session.activity !== "dormant") {
    throw usageError(
      "The session is in the middle of a turn.",
      "Wait for the turn to end, or cancel it.",
      "session-locked",
    );
  }
  await mkdir(dirname(path), { recursive: true });
  const partial = `${path}.${process.pid}.tmp`;
  try {
    await pipeline(archiveText(session, agent), createWriteStream(partial, { mode: 0o600 }));
    await rename(partial, path);
  } finally {
    await rm(partial, { force: true });
  }
}

/** A directory under the home folder is stored relative to it, so that it has a meaning on another machine. */
function portable(cwd: string): string {
  const path = relative(homedir(), cwd);
  return /^\.\.([\\/]|$)/.test(path) || isAbsolute(path) ? cwd : path || ".";
}

/** The traffic comes first and is copied as it is read, so that it is never all in memory. */
async function* archiveText({ state, connection, key }: BusSession, agent: Spelling): AsyncGenerator<string> {
  const transcript = new Transcript();
  const promptTimes: string[] = [];
  let separator = "";
  yield `{"format_version":${ARCHIVE_VERSION},"history":[`;
  for await (const record of new LogReader(connection.bus, key, 0).toEnd()) {
    transcript.add(record);
    for (const event of record.events) {
      if (event.type !== "wire") continue;
      if (event.speaker === "user") promptTimes.push(isoTime(record.at));
      yield `${separator}\n${linesOf(event).join(",\n")}`;
      separator = ",";
    }
    if (record.seq >= state.seq) break;
  }
  const cwd = portable(state.spec.cwd);
  const record = {
    ...diskRecord(state, transcript, false),
    cwd,
    ...(agent.commandLine && { agent_command: agent.commandLine }),
  };
  const rest = {
    exported_at: isoTime(Date.now()),
    exported_by: PRODUCT.name,
    prompt_times: promptTimes,
    session: {
      record_id: record.acpx_record_id,
      name: record.name ?? null,
      agent: record.agent_command,
      agent_name: agentRow(state.spec.agent) ? state.spec.agent : agent.name,
      cwd_relative: cwd,
      cwd_original: cwd,
      created_at: record.created_at,
      updated_at: record.last_used_at,
      state: record,
    },
  };
  yield `\n],${JSON.stringify(rest).slice(1)}\n`;
}
