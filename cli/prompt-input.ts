import { createReadStream } from "node:fs";
import { resolve } from "node:path";
import type { ContentBlock } from "@agentclientprotocol/sdk";
import { checkedPrompt, promptLimit, promptTooLarge } from "../client/work.ts";
import { AcpbusError, hasErrno, messageOf } from "../model/errors.ts";
import { isObject, parseJson } from "../model/wire.ts";
import type { Context } from "./context.ts";
import { badInput, decodeText, type Source } from "./user-files.ts";

/** The prompt from words, from `-f` followed by any words, or else from piped stdin. */
export async function readPrompt({ flags, cwd }: Context, words: string[]): Promise<ContentBlock[]> {
  const text = words.join(" ").trim();
  const file = flags.file ?? (words.length === 0 && !process.stdin.isTTY ? "-" : undefined);
  if (file === undefined) return checkedPrompt(text);
  const source: Source = { name: file === "-" ? "stdin" : resolve(cwd, file), code: "USAGE" };
  const content = decodeText(
    await readBounded(file === "-" ? process.stdin : createReadStream(source.name), source),
    source,
  );
  const blocks = await blocksOf(withUnixLines(content).trim(), source);
  return checkedPrompt(text ? [...blocks, { type: "text", text }] : blocks);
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
