import { randomBytes } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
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

const folder = () => join(process.env.ACPBUS_HOME || join(homedir(), ".acpbus"), "demo");
const notesFile = (sessionId: string) => join(folder(), `${sessionId}.ndjson`);

/** Names the folder of notes, so that a host without it can tell that it lacks a session. Empty if it cannot be written. */
export function folderMark(): string {
  try {
    mkdirSync(folder(), { recursive: true, mode: 0o700 });
    const mark = readdirSync(folder()).find((name) => name.startsWith("in-")) ?? `in-${randomBytes(4).toString("hex")}`;
    writeFileSync(join(folder(), mark), "", { mode: 0o600 });
    return mark;
  } catch {
    return "";
  }
}

export const hasMark = (mark: string): boolean => existsSync(join(folder(), mark));
