import { createReadStream } from "node:fs";
import { pipeline } from "node:stream";
import { buffer } from "node:stream/consumers";
import { createGunzip } from "node:zlib";
import { execa } from "execa";
import { Parser, type ReadEntry } from "tar";
import { MIB } from "../../model/limits.ts";
import { Tree, type TreeLimits } from "./tree.ts";
import { unzip } from "./zip.ts";

const UNPACKED_LIMITS: TreeLimits = { bytes: 4096 * MIB, entries: 200_000 };

/** ELF, Mach-O, a universal Mach-O, or a script. */
const PROGRAM = /^(7f454c46|cffaedfe|cafebabe|2321)/;

/** Goes by the first bytes, as an address need not end in a file name. A bare program is saved as `cmd`. */
export async function unpack(archive: string, folder: string, cmd: string, limits = UNPACKED_LIMITS): Promise<void> {
  const tree = new Tree(folder, limits);
  const magic = (await buffer(createReadStream(archive, { end: 3 }))).toString("hex");
  if (magic.startsWith("504b")) await unzip(archive, tree);
  else if (magic.startsWith("1f8b")) await untar(gunzip(archive), tree);
  else if (magic.startsWith("425a68")) await untar(bunzip(archive), tree);
  else if (PROGRAM.test(magic)) {
    const append = tree.file(cmd, 0o755);
    for await (const chunk of createReadStream(archive)) append(chunk);
  } else throw new Error("it is not a zip, a tar.gz, a tar.bz2 or a program");
  tree.finish();
}

/** The parser calls back from within `write`, so what the tree throws comes out here. */
async function untar(chunks: AsyncIterable<Buffer>, tree: Tree): Promise<void> {
  const parser = new Parser({ strict: true, onReadEntry: (entry) => addEntry(entry, tree) });
  parser.on("error", (error) => {
    throw error;
  });
  let size = 0;
  for await (const chunk of chunks) {
    // Padding and skipped entries count too, though they are never written.
    tree.checkSize((size += chunk.length));
    parser.write(chunk);
  }
  parser.end();
}

function addEntry(entry: ReadEntry, tree: Tree): void {
  const { type, path, linkpath = "", mode = 0 } = entry;
  if (type === "Directory") tree.folder(path);
  else if (type === "SymbolicLink") tree.symbolicLink(path, linkpath);
  else if (type === "Link") tree.hardLink(path, linkpath);
  else if (type.endsWith("File")) entry.on("data", tree.file(path, mode));
  entry.resume();
}

/** An error reaches whoever reads the last stream. */
const gunzip = (archive: string) => pipeline(createReadStream(archive), createGunzip(), () => {});

async function* bunzip(archive: string): AsyncGenerator<Buffer> {
  const bzip2 = execa("bzip2", ["-dc", archive], { stdin: "ignore", buffer: { stdout: false }, reject: false });
  try {
    yield* bzip2.stdout;
    const { failed, code, stderr } = await bzip2;
    if (code === "ENOENT") throw new Error("a tar.bz2 needs bzip2, which is not on PATH");
    if (failed) throw new Error(stderr.trim().split("\n")[0]);
  } finally {
    bzip2.kill();
  }
}
