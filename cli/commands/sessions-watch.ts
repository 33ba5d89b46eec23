import { watchSession } from "../../client/watch.ts";
import type { WatchEvent } from "../../model/watch.ts";
import type { Context } from "../context.ts";
import { exactSession } from "../find-session.ts";
import { inertLine } from "../../model/inert.ts";
import { describeRuling } from "../render/question.ts";
import { ReadSuppressor } from "../render/suppress-reads.ts";
import { messageRenderer } from "../render/turn.ts";

export async function watch(context: Context): Promise<void> {
  const { flags, output } = context;
  const { format } = output;
  const session = await exactSession(context, "latest");
  const interrupt = new AbortController();
  process.on("SIGINT", () => interrupt.abort());
  const suppressor = flags["suppress-reads"] ? new ReadSuppressor() : undefined;
  let renderer = format === "json" ? undefined : messageRenderer(format);

  function render(event: WatchEvent): string {
    if (event.type === "message" && suppressor) event = { ...event, message: suppressor.filter(event.message) };
    if (format === "json") return `${JSON.stringify(event)}\n`;
    if (event.type === "message") return renderer!.messages([event.message]);
    if (event.type === "permission_asked") return renderer!.notice?.(`asking about ${event.title} (${event.id})`) ?? "";
    if (event.type === "permission_decided") return renderer!.notice?.(describeRuling(event)) ?? "";
    const ending = renderer!.endLine();
    renderer = messageRenderer(format);
    return format === "quiet"
      ? ending
      : `${ending}\n${inertLine(`[${event.requestId}] ${describe(event)}`)} cursor=${event.cursor}\n`;
  }

  for await (const events of watchSession(session, { cursor: flags.cursor, signal: interrupt.signal })) {
    await output.write(events.map(render).join(""));
  }
  await output.write(renderer?.endLine() ?? "");
}

function describe(event: WatchEvent): string {
  if (event.type !== "turn_result") return "started";
  const { result } = event;
  return `${result.status}: ${result.status === "failed" ? result.error.message : result.stopReason}`;
}
