import type { ContentBlock } from "@agentclientprotocol/sdk";
import * as z from "zod/mini";
import { checked } from "../model/schemas.ts";
import { badInput, type Source } from "./user-files.ts";

const base64 = z.string().check(z.regex(/^[A-Za-z0-9+/]+={0,2}$/, "must be base64"));
const media = (type: "image" | "audio") =>
  z.looseObject({ type: z.literal(type), data: base64, mimeType: z.string().check(z.startsWith(`${type}/`)) });

const blocks = z.array(
  z.discriminatedUnion("type", [
    z.looseObject({ type: z.literal("text"), text: z.string() }),
    media("image"),
    media("audio"),
    z.looseObject({ type: z.literal("resource_link"), uri: z.string(), name: z.optional(z.string()) }),
    z.looseObject({
      type: z.literal("resource"),
      resource: z.union([
        z.looseObject({ uri: z.string(), text: z.string() }),
        z.looseObject({ uri: z.string(), blob: base64 }),
      ]),
    }),
  ]),
);

export function checkBlocks(list: unknown[], source: Source): ContentBlock[] {
  const hint = "A JSON array of objects is read as ACP content blocks. To send it as text, put a word before it.";
  const valid = checked(blocks, list, (problem) => badInput(source, `prompt${problem}`, hint));
  // ACP requires a link's name.
  return valid.map((block) => (block.type === "resource_link" ? { ...block, name: block.name ?? block.uri } : block));
}
