import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { importFolder, type ImportResult } from "../../client/acpx-folder.ts";
import { exportArchive } from "../../client/archive.ts";
import { realDirectory } from "../../client/directory.ts";
import { importSession } from "../../client/import.ts";
import { agentOfRecord, specOf } from "../../model/acpx/import.ts";
import { parseArchive } from "../../model/acpx/parse.ts";
import type { Archive } from "../../model/acpx/schema.ts";
import { canonicalAgentName } from "../../model/agents.ts";
import { messageOf, usageError } from "../../model/errors.ts";
import { MIB } from "../../model/limits.ts";
import { randomId } from "../../transport/system/random.ts";
import { acpxHome } from "../../transport/system/home.ts";
import type { Context } from "../context.ts";
import { exactSession } from "../find-session.ts";
import { tabbed } from "../render/table.ts";
import { readUserFile } from "../user-files.ts";

/** Node cannot hold a much longer string. */
const MAX_ARCHIVE_BYTES = 500 * MIB;

export async function exportSession(context: Context): Promise<void> {
  const { output: path, agent } = context.flags;
  if (!path) throw usageError("`sessions export` needs --output <path>.");
  await exportArchive(
    await exactSession(context, "latest", "USAGE"),
    resolve(path),
    agent === undefined
      ? { name: context.agent.spelling }
      : { commandLine: context.agent.argv?.[0] === agent ? undefined : agent.trim() },
  );
  await context.output.result({
    json: { action: "session_exported", output: path },
    text: `exported session to ${path}`,
    quiet: path,
  });
}

export async function importSessions(context: Context): Promise<number | void> {
  const [path] = context.args;
  if (context.flags["from-acpx"]) return importFromAcpx(context, resolve(path ?? join(acpxHome(), "sessions")));
  if (!path) throw usageError("Name the archive to import, or pass --from-acpx.");
  const text = readUserFile({ name: path, code: "USAGE" }, MAX_ARCHIVE_BYTES);
  const archive = parseArchive(parseJson(text, path));
  const { state: record, name, cwd_relative } = archive.session;
  const cwd = context.flags.cwd === undefined ? realDirectory(homedir(), cwd_relative) : context.cwd;
  const scope = { agent: agentFor(context, archive), cwd, name: context.scope().name ?? (name || undefined) };

  const sessions = await context.sessions(scope);
  await sessions.requireOffer(scope);
  const [twin] = await sessions.list(({ acpSessionId }) => acpSessionId === record.acp_session_id);
  if (twin)
    throw usageError(
      `Session ${twin.spec.id} already holds this conversation.`,
      "Close and prune it first.",
      "session-provider-exists",
    );
  const scopeTaken = usageError(
    `There is already an open session for ${cwd} with this agent and name.`,
    "Pass --name, or close it first.",
    "session-scope-exists",
  );
  if (await sessions.open(scope)) throw scopeTaken;

  const source = {
    record,
    history: archive.history,
    promptTimes: archive.prompt_times?.map((time) => Date.parse(time)),
  };
  const importedFrom = {
    recordId: record.acpx_record_id,
    cwd: cwd_relative,
    exportedBy: archive.exported_by ?? undefined,
    exportedAt: archive.exported_at ?? undefined,
  };
  const spec = specOf(source, { ...sessions.here(scope), id: randomId(), importedFrom });
  const session = await importSession(sessions.connection, source, spec, { closed: false, bytes: text.length });
  if (!(await sessions.offerScope(session))) {
    await session.close();
    throw scopeTaken;
  }
  if (!sessions.remote && !existsSync(cwd))
    context.output.banner(`${cwd} does not exist here. Create it before prompting this session.`);
  await context.output.result({
    json: { action: "session_imported", record_id: spec.id, cwd },
    text: `imported session ${spec.id} at ${cwd}`,
    quiet: spec.id,
  });
}

function parseJson(text: string, path: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw usageError(
      `${path} is not valid JSON: ${messageOf(error)}`,
      "It may have been cut short. Export it again.",
      "invalid-archive",
    );
  }
}

/** The archive only names an agent. What is run always comes from the command line or the config. */
function agentFor(context: Context, { session }: Archive): string {
  const { key, spelling } = context.agent;
  const theirs = agentOfRecord(session.state);
  if (key === theirs || canonicalAgentName(session.agent_name ?? "") === canonicalAgentName(spelling)) return key;
  if (!context.namesAgent) return theirs;
  throw usageError(
    `The archive is a session of ${theirs}, not of ${key}.`,
    "Name that agent, or none.",
    "agent-mismatch",
  );
}

async function importFromAcpx(context: Context, folder: string): Promise<number> {
  if (!existsSync(folder))
    throw usageError(`There are no acpx sessions: ${folder} does not exist.`, undefined, "not-found");
  const results: ImportResult[] = [];
  for await (const result of importFolder(await context.sessions(), folder)) results.push(result);
  const [imported, skipped, failed] = ["imported", "skipped", "failed"].map(
    (status) => results.filter((result) => result.status === status).length,
  );
  const describe = (result: ImportResult) =>
    result.status === "failed"
      ? tabbed("failed", result.file, result.error)
      : tabbed(
          result.status,
          result.id,
          result.agent,
          result.renamed ? `${result.name} (renamed: its scope has an open session)` : result.name,
          result.cwd,
        );
  for (const result of results)
    if (result.status === "failed" && context.output.format === "quiet")
      context.output.note(`error: ${describe(result)}`);
  await context.output.result({
    json: { action: "sessions_imported", imported, skipped, failed, sessions: results },
    text: [...results.map(describe), `${imported} imported, ${skipped} already here, ${failed} failed`],
    quiet: results.flatMap((result) => (result.status === "imported" ? [result.id] : [])),
  });
  return failed ? 1 : 0;
}
