import { appendFile, mkdir, readFile } from "node:fs/promises";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { hasErrno } from "../../model/errors.ts";

export async function addNote(sessionId: string, note: string): Promise<void> {
  const file = notesFile(sessionId);
  await mkdir(dirname(file), { recursive: true, mode: 0o700 });
  await appendFile(file, `${JSON.stringify(note)}\n`, { mode: 0o600 });
}

export async function readNotes(sessionId: string): Promise<string[]> {
  try {
    const lines = (await readFile(notesFile(sessionId), "utf8")).split("\n").slice(0, -1);
    return lines.map((line) => String(JSON.parse(line)));
  } catch (error) {
    if (hasErrno(error, "ENOENT")) return [];
    throw error;
  }
}

function notesFile(sessionId: string): string {
  return join(process.env.ACPBUS_HOME || join(homedir(), ".acpbus"), "demo", `${sessionId}.ndjson`);
}
