import { createReadStream } from "node:fs";
import { resolve } from "node:path";
import type { ContentBlock } from "@agentclientprotocol/sdk";
import { checkedPrompt, promptLimit, promptTooLarge } from "../client/work.ts";
import { AcpbusError, hasErrno, messageOf, usageError } from "../model/errors.ts";
import { isObject, parseJson } from "../model/wire.ts";
import type { Context } from "./context.ts";
import { badInput, decodeText, type Source } from "./user-files.ts";

export async function readPrompt(context: Context, words: string[]): Promise<ContentBlock[]> {
  const blocks = await readWritten(context, words);
  for (const path of context.flags.attach ?? []) {
    // With --on, `cwd` is a directory of another host.
    const source: Source = { name: resolve(context.flags.on === undefined ? context.cwd : ".", path), code: "USAGE" };
    const bytes = await readBounded(createReadStream(source.name), source);
    blocks.push((await import("./attachments.ts")).attachmentOf(bytes, source));
  }
  const { "context-from": from, context: what } = context.flags;
  if (from === undefined && what) throw usageError("--context needs --context-from <session>.");
  checkedPrompt(blocks);
  return from === undefined
    ? blocks
    : checkedPrompt(await (await import("./source-session.ts")).bridged(context, blocks, from));
}

/** From words, from `-f` followed by any words, or else from piped stdin. */
async function readWritten({ flags, cwd }: Context, words: string[]): Promise<ContentBlock[]> {
  const text = words.join(" ").trim();
  const file = flags.file ?? (words.length === 0 && !process.stdin.isTTY ? "-" : undefined);
  const typed: ContentBlock[] = text ? [{ type: "text", text }] : [];
  if (file === undefined) return typed;
  const source: Source = { name: file === "-" ? "stdin" : resolve(cwd, file), code: "USAGE" };
  const content = decodeText(
    await readBounded(file === "-" ? process.stdin : createReadStream(source.name), source),
    source,
  );
  return [...(await blocksOf(withUnixLines(content).trim(), source)), ...typed];
}

async function readBounded(stream: AsyncIterable<Buffer>, source: Source): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let room = promptLimit();
  try {
    for await (const chunk of stream) {
      if ((room -= chunk.length) < 0) throw promptTooLarge();
      chunks.push(chunk);
    }
  } catch (error) {
    throw error instanceof AcpbusError
      ? error
      : badInput(source, hasErrno(error, "ENOENT") ? "no such file" : messageOf(error));
  }
  return Buffer.concat(chunks);
}

/** Mixed line ends are content, as in a diff of a Windows file, and stay. */
const withUnixLines = (text: string) => (/(?<!\r)\n/.test(text) ? text : text.replaceAll("\r\n", "\n"));

async function blocksOf(text: string, source: Source): Promise<ContentBlock[]> {
  if (text === "") return [];
  const list = text.startsWith("[") ? (parseJson(text) as unknown[] | undefined) : undefined;
  if (!list || (list.length > 0 && !list.some(isObject))) return [{ type: "text", text }];
  return (await import("./content-blocks.ts")).checkBlocks(list, source);
}
