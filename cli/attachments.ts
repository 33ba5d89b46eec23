import { isUtf8 } from "node:buffer";
import { pathToFileURL } from "node:url";
import type { ContentBlock } from "@agentclientprotocol/sdk";
import mime from "mime/lite";
import { badInput, decodeText, type Source } from "./user-files.ts";

/** A file as the content block that suits it. */
export function attachmentOf(bytes: Buffer, source: Source): ContentBlock {
  const [uri, named] = [pathToFileURL(source.name).href, mime.getType(source.name)];
  const type = named?.split("/")[0];
  // Models read SVG as text, not as a picture.
  if ((type === "image" && named !== "image/svg+xml") || type === "audio") {
    if (bytes.length === 0) throw badInput(source, "the file is empty");
    return { type, mimeType: named!, data: bytes.toString("base64"), ...(type === "image" && { uri }) };
  }
  const isText = type === "text" || (isUtf8(bytes) && !bytes.includes(0) && named !== "application/pdf");
  // By its name, TypeScript is video.
  const mimeType = isText && (!named || type === "video") ? "text/plain" : (named ?? "application/octet-stream");
  const content = isText ? { text: decodeText(bytes, source) } : { blob: bytes.toString("base64") };
  return { type: "resource", resource: { uri, mimeType, ...content } };
}
