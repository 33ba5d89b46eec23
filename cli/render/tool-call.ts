import type { ToolCallContent, ToolCallUpdate } from "@agentclientprotocol/sdk";
import { structuredPatch } from "diff";
import { summarizeInput, toolOutputText } from "../../model/tool-calls.ts";
import { objectsIn } from "../../model/wire.ts";
import { clipped, inert, inertLine } from "../../model/inert.ts";
import { paint } from "./style.ts";

const INPUT_CHARS = 220;
const OUTPUT_CHARS = 2000;
const OUTPUT_LINES = 28;
const DIFF_LINES = 200;
const MAX_EDITS = 2000;
const STATUS_STYLES = { completed: "green", failed: "red" } as const;

/** A tool call as a block of text. Once it has finished, its kind, output and diffs are shown too. */
export function describeToolCall(call: ToolCallUpdate, finished: boolean): string {
  const status = inertLine(String(call.status ?? "running").replace("in_progress", "running"));
  const style = call.status === "completed" || call.status === "failed" ? STATUS_STYLES[call.status] : "yellow";
  const lines = [
    `${paint("cyan", "[tool]")} ${inertLine(String(call.title ?? call.toolCallId))} (${paint(style, status)})`,
  ];
  const detail = (label: string, value: unknown) =>
    value && lines.push(`  ${label}: ${clipped(inertLine(String(value)), INPUT_CHARS)}`);
  if (finished) detail("kind", call.kind);
  detail("input", summarizeInput(call.rawInput));
  detail(
    "files",
    objectsIn(call.locations)
      .map(({ path, line }) => (line ? `${path}:${line}` : path))
      .join(", "),
  );
  if (!finished) return lines.join("\n");
  const output = toolOutputText(call).trimEnd();
  if (output)
    lines.push(
      "  output:",
      ...limited(inert(clipped(output, OUTPUT_CHARS)).split("\n"), OUTPUT_LINES).map((line) => `    ${line}`),
    );
  return [...lines, ...describeDiffs(call.content)].join("\n");
}

export function describeDiffs(content: ToolCallContent[] | null | undefined): string[] {
  return objectsIn<ToolCallContent>(content).flatMap((item) => {
    if (item.type !== "diff") return [];
    const patch = structuredPatch("", "", String(item.oldText ?? ""), String(item.newText ?? ""), "", "", {
      context: 2,
      maxEditLength: MAX_EDITS,
    });
    const hunks = patch?.hunks.flatMap(({ oldStart, newStart, lines }) => [
      `@@ -${oldStart} +${newStart} @@`,
      ...lines.filter((line) => line[0] !== "\\"),
    ]);
    const colour = (line: string) =>
      paint(line[0] === "+" ? "green" : line[0] === "-" ? "red" : "dim", inert(clipped(line, OUTPUT_CHARS)));
    return [
      `  diff: ${inertLine(String(item.path))}`,
      ...limited(hunks ?? ["(too many changes to show)"], DIFF_LINES).map((line) => `    ${colour(line)}`),
    ];
  });
}

const limited = (lines: string[], count: number) =>
  lines.length > count ? [...lines.slice(0, count), `… ${lines.length - count} more lines`] : lines;
