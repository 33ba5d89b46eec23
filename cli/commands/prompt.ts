import { relative } from "node:path";
import type { BusSession } from "../../client/bus-session.ts";
import { newRequestId, Request, requestNotFound } from "../../client/request.ts";
import type { Command } from "../../model/commands.ts";
import { mergeBudgets } from "../../model/budget.ts";
import { refusalToSpend } from "../../model/meter.ts";
import { AcpbusError, usageError } from "../../model/errors.ts";
import { sessionIdOf } from "../../model/ids.ts";
import { MAX_TIMER_MS } from "../../model/limits.ts";
import { timedOut } from "../../model/outcome.ts";
import { numberFlag } from "../arguments.ts";
import type { Context } from "../context.ts";
import { nearestSession } from "../find-session.ts";
import { readPrompt } from "../prompt-input.ts";
import { showTurn } from "../show-turn.ts";
import { settingsOf, workFor } from "../work-options.ts";

export async function prompt(context: Context): Promise<number | void> {
  const { flags, output } = context;
  const waits = !flags["no-wait"];
  const settings = settingsOf(context);
  const blocks = await readPrompt(context, context.args);
  const session = await nearestSession(context);
  const work = await workFor(context, { interactive: waits, directory: session.state.spec.cwd });
  const command: Command = {
    kind: "prompt",
    prompt: blocks,
    steer: flags.steer,
    settings,
    ...work,
  };
  session.queueLimit = context.config.values.queueMaxDepth;
  output.banner(bannerOf(session, context.cwd));
  if (waits)
    return showTurn(context, () => Request.submit(session, command), { owned: true, sessionId: session.sessionId });
  // Nobody will be there to hear the owner refuse it. With prompts ahead of it, one of those may yet raise the limit.
  const spent = refusalToSpend(mergeBudgets(session.state.settings.budget, settings?.budget), session.state);
  if (spent && (await session.queueDepth()) === 0) throw new AcpbusError(spent);
  const requestId = newRequestId(session);
  await session.send(requestId, command);
  await output.result({
    json: { action: "prompt_queued", acpxRecordId: session.sessionId, requestId },
    text: `[queued] ${requestId}`,
  });
}

export async function cancel(context: Context): Promise<void> {
  const session = await context.find((sessions) => sessions.nearest(context.scope()));
  const cancelled = (await session?.cancelCurrent()) ?? false;
  const text = cancelled ? "cancel requested" : "nothing to cancel";
  await context.output.result({
    json: { action: "cancel_result", acpxRecordId: session?.sessionId ?? "unknown", cancelled },
    text,
    quiet: text,
  });
}

export async function wait(context: Context): Promise<number> {
  const requestId = context.args[0]!.trim();
  const session = await sessionOfRequest(context, requestId);
  const request = await session?.waitFor(requestId);
  if (!request) throw requestNotFound(requestId);
  const seconds = numberFlag(context.flags, "timeout", { positive: true });
  // Only the waiting ends: the turn belongs to whoever sent it.
  const limit =
    seconds && setTimeout(() => request.detach(timedOut(seconds * 1000).error), Math.min(seconds * 1000, MAX_TIMER_MS));
  return showTurn(context, async () => request, { owned: false, sessionId: session!.sessionId }).finally(() =>
    clearTimeout(limit),
  );
}

export async function sessionOfRequest(context: Context, requestId: string): Promise<BusSession | undefined> {
  const sessionId = sessionIdOf(requestId);
  if (!sessionId) throw usageError(`"${requestId}" is not a request id.`, "`prompt --no-wait` prints one.");
  return (await context.buses()).byId(sessionId);
}

export function bannerOf(
  { state: { spec, lastTurn }, activity, connection, isShared }: BusSession,
  cwd: string,
): string {
  const routed = spec.cwd === cwd ? "" : ` (routed from ./${relative(spec.cwd, cwd)})`;
  const isUp = activity === "ready" || activity === "working" || activity === "asking";
  const agent = isUp ? "connected" : lastTurn && activity !== "starting" ? "needs reconnect" : "starting";
  return `session ${spec.name ?? "cwd"} (${spec.id}) · ${isShared ? `${connection.nameOf(spec.home)}:` : ""}${spec.cwd}${routed} · agent ${agent}`;
}
