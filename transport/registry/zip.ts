// Reads a zip by its central directory, which alone holds the modes that tell programs and links from plain files.
import { constants, createReadStream } from "node:fs";
import { type FileHandle, open } from "node:fs/promises";
import { pipeline } from "node:stream";
import { buffer } from "node:stream/consumers";
import { createInflateRaw } from "node:zlib";
import type { Tree } from "./tree.ts";

const END_SIGNATURE = "PK\x05\x06";
const [END_BYTES, CENTRAL_BYTES, LOCAL_BYTES] = [22, 46, 30];
const MAX_COMMENT_BYTES = 0xffff;
const MAX_LINK_BYTES = 4096;
const [STORED, DEFLATED] = [0, 8];
const ENCRYPTED = 1;
/** Stands in for a number that is in a ZIP64 record. */
const ELSEWHERE = 0xffffffff;

interface Member {
  name: string;
  mode: number;
  method: number;
  packedBytes: number;
  offset: number;
}

export async function unzip(archive: string, tree: Tree): Promise<void> {
  const handle = await open(archive);
  try {
    for await (const { name, mode, method, packedBytes, offset } of members(handle)) {
      const local = await read(handle, offset, LOCAL_BYTES);
      const start = offset + LOCAL_BYTES + local.readUInt16LE(26) + local.readUInt16LE(28);
      const content = () => {
        const packed = createReadStream(archive, { start, end: start + packedBytes - 1 });
        // An error reaches whoever reads the last stream.
        return method === STORED ? packed : pipeline(packed, createInflateRaw(), () => {});
      };
      if (name.endsWith("/")) tree.folder(name);
      else if ((mode & constants.S_IFMT) === constants.S_IFLNK) {
        if (packedBytes > MAX_LINK_BYTES) throw new Error(`the link "${name}" is too long`);
        const target = await buffer(content());
        tree.symbolicLink(name, target.toString("utf8", 0, MAX_LINK_BYTES));
      } else {
        const append = tree.file(name, mode);
        if (packedBytes > 0) for await (const chunk of content()) append(chunk);
      }
    }
  } finally {
    await handle.close();
  }
}

async function* members(handle: FileHandle): AsyncGenerator<Member> {
  const { size } = await handle.stat();
  const tailBytes = Math.min(size, END_BYTES + MAX_COMMENT_BYTES);
  const tail = await read(handle, size - tailBytes, tailBytes);
  const end = tail.lastIndexOf(END_SIGNATURE, -END_BYTES);
  if (end < 0) throw new Error("the zip is cut short");
  const count = tail.readUInt16LE(end + 10);
  let position = tail.readUInt32LE(end + 16);
  if (position === ELSEWHERE || count === 0xffff) throw new Error("ZIP64 is not supported");
  for (let index = 0; index < count; index++) {
    const header = await read(handle, position, CENTRAL_BYTES);
    const nameBytes = header.readUInt16LE(28);
    const name = String(await read(handle, position + CENTRAL_BYTES, nameBytes));
    const [method, packedBytes, offset] = [header.readUInt16LE(10), header.readUInt32LE(20), header.readUInt32LE(42)];
    if (packedBytes === ELSEWHERE || offset === ELSEWHERE) throw new Error("ZIP64 is not supported");
    if (header.readUInt16LE(8) & ENCRYPTED || (method !== STORED && method !== DEFLATED))
      throw new Error(`"${name}" is encrypted, or compressed by a method other than deflate`);
    yield { name, mode: header.readUInt16LE(40), method, packedBytes, offset };
    position += CENTRAL_BYTES + nameBytes + header.readUInt16LE(30) + header.readUInt16LE(32);
  }
}

async function read(handle: FileHandle, position: number, length: number): Promise<Buffer> {
  const { buffer: bytes, bytesRead } = await handle.read(Buffer.alloc(length), 0, length, position);
  if (bytesRead < length) throw new Error("the zip is cut short");
  return bytes;
}
