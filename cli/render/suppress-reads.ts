import { kindFromTitle } from "../../model/permissions.ts";
import { isObject, type RpcMessage, updateOf } from "../../model/wire.ts";

const SUPPRESSED = "[read output suppressed]";

/** Takes the contents of files out of a turn's messages, for `--suppress-reads`. */
export class ReadSuppressor {
  private readonly fileReads = new Set<RpcMessage["id"]>();
  private readonly readTools = new Set<string>();

  filter(message: RpcMessage): RpcMessage {
    if (message.method === "fs/read_text_file") this.fileReads.add(message.id);
    if (isObject(message.result) && "content" in message.result && this.fileReads.delete(message.id)) {
      return { ...message, result: { ...message.result, content: SUPPRESSED } };
    }
    const update = updateOf(message);
    if (update?.sessionUpdate !== "tool_call" && update?.sessionUpdate !== "tool_call_update") return message;
    if ((update.kind ?? kindFromTitle(String(update.title))) === "read") this.readTools.add(update.toolCallId);
    if (!this.readTools.has(update.toolCallId)) return message;
    const hidden = {
      ...update,
      ...((update.content?.length || update.status === "completed") && {
        content: [{ type: "content", content: { type: "text", text: SUPPRESSED } }],
      }),
      ...(update.rawOutput !== undefined && { rawOutput: { content: SUPPRESSED } }),
      // Some adapters repeat the tool's result here.
      _meta: undefined,
    };
    return { ...message, params: { ...(message.params as object), update: hidden } };
  }
}
