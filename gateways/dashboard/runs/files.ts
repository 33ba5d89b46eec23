import { constants } from "node:fs";
import { type FileHandle, open, realpath } from "node:fs/promises";
import { resolve, sep } from "node:path";
import { hasErrno, messageOf } from "../../../model/errors.ts";
import { formatBytes, MAX_MESSAGE_BYTES, MIB } from "../../../model/limits.ts";
import { parseJson } from "../../../model/wire.ts";

const CHUNK_BYTES = MIB;
const NEWLINE = 0x0a;

/** It drops a byte order mark. */
const decoder = new TextDecoder();

/** What `use` makes of a file of the directory `root`, which is a real path. No name or link can lead out of that. */
export async function withFile<T>(
  root: string,
  name: string,
  use: (file: FileHandle, facts: { size: number; ino: number; mtimeMs: number }) => Promise<T>,
): Promise<T> {
  const isInside = (path: string) => path.startsWith(root + sep);
  let file: FileHandle | undefined;
  try {
    // The name is checked first, so that the answer does not tell what exists elsewhere.
    const path = isInside(resolve(root, name)) ? await realpath(resolve(root, name)) : "";
    if (!isInside(path)) throw new Error("it leads out of the run's directory");
    // Opening a named pipe would otherwise wait for ever.
    file = await open(path, constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOFOLLOW);
    const facts = await file.stat();
    if (!facts.isFile()) throw new Error("it is not a file");
    return await use(file, facts);
  } catch (cause) {
    const reason = hasErrno(cause, "ENOENT") ? "it is missing" : messageOf(cause);
    throw new Error(`${name} cannot be read: ${reason}.`, { cause });
  } finally {
    await file?.close();
  }
}

export const isMissing = (error: unknown): boolean => hasErrno((error as Error).cause, "ENOENT");

async function bytesAt(file: FileHandle, position: number, length: number): Promise<Buffer> {
  const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(length), 0, length, position);
  return buffer.subarray(0, bytesRead);
}

export const firstText = async (file: FileHandle, bytes: number): Promise<string> =>
  decoder.decode(await bytesAt(file, 0, bytes));

/** A file of JSON lines that may still be growing. */
export class Tail {
  private readonly root: string;
  private readonly name: string;
  private offset = 0;
  private inode?: number;
  private unfinished: Buffer[] = [];

  constructor(root: string, name: string) {
    [this.root, this.name] = [root, name];
  }

  get isMidLine(): boolean {
    return this.unfinished.length > 0;
  }

  /** Passes on each new line, as nothing if it is not JSON. A file that was `replaced` needs a new tail. */
  read(onLine: (value: unknown) => void): Promise<"same" | "grown" | "replaced"> {
    return withFile(this.root, this.name, async (file, { size, ino }) => {
      if (size < this.offset || ino !== (this.inode ??= ino)) return "replaced";
      if (size === this.offset) return "same";
      while (this.offset < size) {
        if (this.unfinished.reduce((sum, { length }) => sum + length, 0) > MAX_MESSAGE_BYTES)
          throw new Error(`a line is longer than the limit of ${formatBytes(MAX_MESSAGE_BYTES)}`);
        const chunk = await bytesAt(file, this.offset, Math.min(CHUNK_BYTES, size - this.offset));
        if (chunk.length === 0) return "replaced";
        this.offset += chunk.length;
        const end = chunk.lastIndexOf(NEWLINE) + 1;
        const whole =
          end > 0 ? decoder.decode(Buffer.concat([...this.unfinished.splice(0), chunk.subarray(0, end)])) : "";
        if (end < chunk.length) this.unfinished.push(chunk.subarray(end));
        for (const line of whole.split("\n")) if (line.trim() !== "") onLine(parseJson(line));
      }
      // A last line may be whole and lack only its line end.
      const last = this.isMidLine ? parseJson(decoder.decode(Buffer.concat(this.unfinished))) : undefined;
      if (typeof last === "object") {
        this.unfinished = [];
        onLine(last);
      }
      return "grown";
    });
  }
}
