// Reads acpx's own sessions folder. Nothing here writes to it.
import { createHash } from "node:crypto";
import { createReadStream, existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { agentOfRecord, specOf } from "../model/acpx/import.ts";
import { parseRecord } from "../model/acpx/parse.ts";
import type { AcpxRecord } from "../model/acpx/schema.ts";
import { messageOf } from "../model/errors.ts";
import { parseMessage, type RpcMessage } from "../model/wire.ts";
import { realDirectory } from "./directory.ts";
import { importSession } from "./import.ts";
import type { LocalScope, Sessions } from "./sessions.ts";

export type ImportResult = { file: string } & (
  | { status: "imported" | "skipped"; id: string; agent: string; cwd: string; name?: string; renamed?: boolean }
  | { status: "failed"; error: string }
);

/** The same for every import, which is how a second one knows what to skip. */
const idOf = (record: AcpxRecord) =>
  createHash("sha256").update(`acpx:${record.acpx_record_id}`).digest("hex").slice(0, 16);

function scopeOf(record: AcpxRecord): LocalScope {
  return {
    agent: agentOfRecord(record),
    cwd: realDirectory(record.cwd),
    name: record.name || undefined,
  };
}

function* readRecords(
  folder: string,
): Generator<{ file: string; record?: AcpxRecord; scope?: LocalScope; error?: string }> {
  for (const file of readdirSync(folder).filter((name) => name.endsWith(".json") && name !== "index.json")) {
    try {
      const record = parseRecord(JSON.parse(new TextDecoder().decode(readFileSync(join(folder, file)))));
      yield { file, record, scope: scopeOf(record) };
    } catch (error) {
      yield { file, error: messageOf(error) };
    }
  }
}

/** The id that an open acpx session with a matching scope has, or would have, here. */
export function findAcpxSession(folder: string, matches: (scope: LocalScope) => boolean): string | undefined {
  for (const { record, scope } of readRecords(folder))
    if (record && !record.closed && matches(scope!)) return idOf(record);
  return undefined;
}

/** Imports every session. One that cannot be read is reported, and does not stop the rest. */
export async function* importFolder(sessions: Sessions, folder: string): AsyncGenerator<ImportResult> {
  const readable = [];
  for (const { file, record, scope, error } of readRecords(folder)) {
    if (record) readable.push({ file, record, scope: scope! });
    else yield { file, status: "failed", error: error! };
  }
  // Whichever comes first gets the scope: open before closed, then the most recently used.
  const rank = ({ closed, last_used_at }: AcpxRecord) => Date.parse(last_used_at) - (closed ? 1e15 : 0);
  for (const { file, record, scope } of readable.sort((a, b) => rank(b.record) - rank(a.record))) {
    try {
      yield { file, ...(await importOne(sessions, join(folder, file), record, scope)) };
    } catch (error) {
      yield { file, status: "failed", error: messageOf(error) };
    }
  }
}

async function importOne(sessions: Sessions, path: string, record: AcpxRecord, wanted: LocalScope) {
  const id = idOf(record);
  const closed = record.closed === true;
  let session = await sessions.byId(id);
  const status = session ? "skipped" : "imported";
  if (!session) {
    // An open session that is already there is never closed for an import.
    const taken = !closed && (await sessions.open(wanted));
    const scope = taken ? { ...wanted, name: `${wanted.name ?? "cwd"}-acpx-${id.slice(0, 6)}` } : wanted;
    const { history, bytes } = await readTraffic(path.slice(0, -".json".length));
    const spec = specOf(
      { record, history },
      { ...sessions.here(scope), id, importedFrom: { recordId: record.acpx_record_id, cwd: record.cwd } },
    );
    session = await importSession(sessions.connection, { record, history }, spec, { closed, bytes });
  }
  const { spec } = session.state;
  // Also for one that was skipped: the last import may have been cut off just before this.
  await sessions.offerScope(session);
  return { status, id, agent: spec.agent, cwd: spec.cwd, name: spec.name, renamed: spec.name !== wanted.name } as const;
}

/** Rotated segments are numbered from the newest. Journal lines and a torn last line are not JSON-RPC, and drop out. */
async function readTraffic(stem: string): Promise<{ history: RpcMessage[]; bytes: number }> {
  const files = [`${stem}.stream.ndjson`];
  for (let segment = 1; existsSync(`${stem}.stream.${segment}.ndjson`); segment++)
    files.unshift(`${stem}.stream.${segment}.ndjson`);
  const history: RpcMessage[] = [];
  let bytes = 0;
  for (const file of files.filter((candidate) => existsSync(candidate))) {
    for await (const line of createInterface({ input: createReadStream(file), crlfDelay: Infinity })) {
      const message = parseMessage(line);
      if (message?.jsonrpc) history.push(message);
      bytes += line.length;
    }
  }
  return { history, bytes };
}
