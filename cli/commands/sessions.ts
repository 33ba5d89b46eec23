import type { BusSession } from "../../client/bus-session.ts";
import type { Opening } from "../../client/sessions.ts";
import type { WorktreeFate } from "../../model/session.ts";
import type { Context } from "../context.ts";
import { exactSession, idsOf } from "../find-session.ts";
import { inert } from "../../model/inert.ts";
import { WAITING_FOR_SLOT } from "../show-turn.ts";
import { requireDirectory, sessionOptions, settingsOf, workFor } from "../work-options.ts";

export async function create(context: Context): Promise<void> {
  const [scope, opening] = [context.scope(), openingOf(context)];
  // Bad flags and a missing agent are found before anything is started.
  const work = await opening.work();
  const { session, replaced, fate } = await (
    await context.sessions(scope)
  ).create(scope, { ...opening, work: async () => work });
  keptWorktree(context, fate);
  await announce(context, session, {
    created: true,
    remark: replaced && `replaced ${replaced.sessionId}`,
    replacedSessionId: replaced?.sessionId,
  });
}

export async function ensure(context: Context): Promise<void> {
  const { session, created } = await nearestOrNew(context);
  await announce(context, session, { created, remark: created ? "created" : "existing" });
}

export async function nearestOrNew(context: Context): Promise<{ session: BusSession; created: boolean }> {
  const [scope, opening] = [context.scope(), openingOf(context)];
  const sessions = await context.sessions(scope);
  const nearest = await sessions.nearest(scope);
  return nearest
    ? { session: await sessions.join(nearest, opening), created: false }
    : await sessions.ensure(scope, opening);
}

export async function close(context: Context): Promise<void> {
  const session = await exactSession(context, "open");
  const worktree = keptWorktree(context, await session.close());
  await context.output.result({
    json: { action: "session_closed", ...idsOf(session.state), worktree },
    text: session.sessionId,
  });
}

function keptWorktree({ output }: Context, { kept }: WorktreeFate = {}): string | undefined {
  if (kept) output.banner(`kept the worktree, which holds changes: ${kept}`);
  return kept;
}

export function openingOf(context: Context): Opening {
  requireDirectory(context);
  return {
    options: sessionOptions(context),
    settings: settingsOf(context),
    resume: context.flags["resume-session"],
    worktree: context.flags.worktree,
    work: () => workFor(context),
    onEvents: (events) =>
      events.forEach((event) => {
        if (event.type === "agent.stderr") context.output.stderr(inert(event.text));
        else if (event.type === "agent.notice") context.output.note(event.text);
        else if (event.type === "agent.deferred") context.output.progress(WAITING_FOR_SLOT);
      }),
  };
}

function announce(
  { output }: Context,
  { state }: BusSession,
  how: { created: boolean; remark?: string; replacedSessionId?: string },
): Promise<void> {
  const { created, remark, replacedSessionId } = how;
  const { id, name, agent, cwd, worktree } = state.spec;
  if (created)
    for (const line of [`created session ${name ?? "cwd"} (${id})`, `agent: ${agent}`, `cwd: ${cwd}`])
      output.banner(line);
  if (created && worktree) output.banner(`worktree: ${worktree.root}`);
  return output.result({
    json: { action: "session_ensured", created, ...idsOf(state), name, replacedSessionId, worktree: worktree?.root },
    text: remark ? `${id}\t(${remark})` : id,
    quiet: id,
  });
}
