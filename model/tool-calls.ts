import type { ToolCallUpdate } from "@agentclientprotocol/sdk";
import { isObject, objectsIn, textOf } from "./wire.ts";

export const isFinished = ({ status }: { status?: unknown }): boolean => status === "completed" || status === "failed";

/** A field that an update leaves out, or sets to null, keeps its value. */
export function updatedToolCall(known: ToolCallUpdate | undefined, update: ToolCallUpdate): ToolCallUpdate {
  return {
    ...known,
    ...Object.fromEntries(Object.entries(update).filter(([, value]) => value != null)),
  } as ToolCallUpdate;
}

export function toolOutputText({ content, rawOutput }: ToolCallUpdate): string {
  const shown = objectsIn(content)
    .map((item) => (item.type === "content" ? textOf(item.content) : ""))
    .filter(Boolean)
    .join("\n");
  if (shown || rawOutput == null) return shown;
  if (!isObject(rawOutput)) return typeof rawOutput === "string" ? rawOutput : JSON.stringify(rawOutput);
  const texts = ["formatted_output", "output", "stdout", "content", "text"].map((key) => rawOutput[key]);
  return texts.find((value) => typeof value === "string") ?? JSON.stringify(rawOutput);
}

export function summarizeInput(input: unknown): string | undefined {
  if (!isObject(input)) return typeof input === "string" ? input : undefined;
  const command = [input.command ?? input.cmd, input.args]
    .flat()
    .filter((word) => typeof word === "string")
    .join(" ");
  const target = ["path", "file_path", "filePath", "url", "query", "pattern"]
    .map((key) => input[key])
    .find((value) => typeof value === "string");
  return command || target || (Object.keys(input).length > 0 ? JSON.stringify(input) : undefined);
}
