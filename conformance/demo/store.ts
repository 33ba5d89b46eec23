import { createHash, randomBytes, randomUUID } from "node:crypto";
import { appendFileSync, existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { hasErrno } from "../../model/errors.ts";
import { homeAt, makePrivateDirectory, writePrivateFile } from "../../transport/system/home.ts";

export interface Facts {
  cwd: string;
  additionalDirectories: string[];
  title?: string;
}

export interface Message {
  role: "user" | "agent";
  messageId: string;
  text: string;
  idempotencyKey?: string;
}

export interface History {
  facts?: Facts;
  messages: Message[];
}

export type HistoryLine = { facts: Facts } | { message: Message };

export const KEPT_HISTORIES = 200;
/** How many more may gather, so that few new sessions pay for a sweep. */
export const SWEEP_SLACK = 50;

const SESSION_ID = /^(demo-[0-9a-f-]{24})([0-9a-f]{12})(in-[0-9a-f]{8})?$/;
const EXTENSION = ".ndjson";

/**
 * The agent's folder. An id carries a mark of the folder and a checksum, so a session is known without a file of its
 * own, and only the latest histories need be kept. Histories are a convenience: an unwritable folder fails no turn.
 */
export class Store {
  readonly #folder: string;
  readonly #recent: string;

  constructor(home = homeAt().root) {
    this.#folder = join(home, "demo");
    this.#recent = join(this.#folder, "recent");
  }

  newId(): string {
    bestEffort(() => this.#sweep());
    const stem = `demo-${randomUUID().slice(0, 24)}`;
    const mark = bestEffort(() => this.#mark()) ?? "";
    return stem + checksum(stem, mark) + mark;
  }

  knows(id: string): boolean {
    const [, stem, sum, mark = ""] = SESSION_ID.exec(id) ?? [];
    if (!stem || existsSync(this.#tombstone(id))) return false;
    return (
      existsSync(this.#notes(id)) || (sum === checksum(stem, mark) && (!mark || existsSync(join(this.#folder, mark))))
    );
  }

  delete(id: string): void {
    if (!this.knows(id)) return;
    append(this.#tombstone(id), []);
    for (const file of [this.#notes(id), this.#history(id)]) rmSync(file, { force: true });
  }

  addNotes(id: string, notes: string[]): void {
    if (notes.length > 0) append(this.#notes(id), notes);
  }

  notes(id: string): string[] {
    return readLines<string>(this.#notes(id));
  }

  /** The facts lead a new file, also one that another process has swept away meanwhile. */
  record(id: string, facts: Facts, line: HistoryLine): void {
    const file = this.#history(id);
    bestEffort(() => append(file, "facts" in line || existsSync(file) ? [line] : [{ facts }, line]));
  }

  replaceHistory(id: string, facts: Facts, messages: Message[]): void {
    const lines = [{ facts }, ...messages.map((message) => ({ message }))];
    bestEffort(() => writePrivateFile(this.#history(id), asLines(lines)));
  }

  history(id: string): History {
    const lines = readLines<HistoryLine>(this.#history(id));
    return {
      facts: lines.findLast((line) => "facts" in line)?.facts,
      messages: lines.flatMap((line) => ("message" in line ? [line.message] : [])),
    };
  }

  /** The sessions that have a history, with the time of its last change. */
  recent(): Map<string, number> {
    const times = new Map<string, number>();
    for (const id of this.#recentIds()) {
      const stats = statSync(this.#history(id), { throwIfNoEntry: false });
      if (stats) times.set(id, stats.mtimeMs);
    }
    return times;
  }

  #recentIds(): string[] {
    const names = existsSync(this.#recent) ? readdirSync(this.#recent) : [];
    return names.filter((name) => name.endsWith(EXTENSION)).map((name) => name.slice(0, -EXTENSION.length));
  }

  #sweep(): void {
    if (this.#recentIds().length < KEPT_HISTORIES + SWEEP_SLACK) return;
    const newestFirst = [...this.recent()].sort(([, a], [, b]) => b - a);
    for (const [id] of newestFirst.slice(KEPT_HISTORIES)) rmSync(this.#history(id), { force: true });
  }

  #mark(): string {
    makePrivateDirectory(this.#folder);
    const found = readdirSync(this.#folder).find((name) => name.startsWith("in-"));
    const mark = found ?? `in-${randomBytes(4).toString("hex")}`;
    if (!found) writeFileSync(join(this.#folder, mark), "", { mode: 0o600 });
    return mark;
  }

  #notes = (id: string) => join(this.#folder, id + EXTENSION);
  #history = (id: string) => join(this.#recent, id + EXTENSION);
  #tombstone = (id: string) => join(this.#folder, "deleted", id);
}

const checksum = (stem: string, mark: string) =>
  createHash("sha256")
    .update(stem + mark)
    .digest("hex")
    .slice(0, 12);

const asLines = (values: unknown[]) => values.map((value) => `${JSON.stringify(value)}\n`).join("");

function append(file: string, values: unknown[]): void {
  if (!existsSync(file)) makePrivateDirectory(dirname(file));
  appendFileSync(file, asLines(values), { mode: 0o600 });
}

/** A line torn by a full disk is skipped. */
function readLines<T>(file: string): T[] {
  try {
    return readFileSync(file, "utf8")
      .split("\n")
      .slice(0, -1)
      .flatMap((line) => bestEffort((): T => JSON.parse(line)) ?? []);
  } catch (error) {
    if (hasErrno(error, "ENOENT", "ENOTDIR")) return [];
    throw error;
  }
}

function bestEffort<T>(call: () => T): T | undefined {
  try {
    return call();
  } catch {
    return undefined;
  }
}
