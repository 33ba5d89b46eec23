import { isUtf8 } from "node:buffer";
import { pathToFileURL } from "node:url";
import type { ContentBlock } from "@agentclientprotocol/sdk";
import mime from "mime/lite";
import { badInput, decodeText, type Source } from "./user-files.ts";

const TEXT_FORMATS = /[/+](json|xml|toml|yaml|sql)$/;
const UTF16_MARKS = ["fffe", "feff"];

/** A file as the content block that suits it. */
export function attachmentOf(bytes: Buffer, source: Source): ContentBlock {
  const [uri, named] = [pathToFileURL(source.name).href, mime.getType(source.name)];
  const type = named?.split("/")[0];
  // Models read SVG as text, not as a picture.
  if ((type === "image" && named !== "image/svg+xml") || type === "audio") {
    if (bytes.length === 0) throw badInput(source, "the file is empty");
    return { type, mimeType: named!, data: bytes.toString("base64"), ...(type === "image" && { uri }) };
  }
  // Text in another encoding is refused, since as a blob the model could not read it.
  const isText =
    type === "text" ||
    TEXT_FORMATS.test(named ?? "") ||
    UTF16_MARKS.includes(bytes.toString("hex", 0, 2)) ||
    (isUtf8(bytes) && !bytes.includes(0) && named !== "application/pdf");
  // By its name, TypeScript is video.
  const mimeType = isText && (!named || type === "video") ? "text/plain" : (named ?? "application/octet-stream");
  const content = isText ? { text: decodeText(bytes, source) } : { blob: bytes.toString("base64") };
  return { type: "resource", resource: { uri, mimeType, ...content } };
}
