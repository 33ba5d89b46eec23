import type { BusSession } from "../../client/bus-session.ts";
import { callAgent, deleteSession, forkSession, renameSession } from "../../client/session-edits.ts";
import type { Sessions } from "../../client/sessions.ts";
import { failureOf, usageError } from "../../model/errors.ts";
import { cannot } from "../../model/protocol/capabilities.ts";
import type { Context } from "../context.ts";
import { exactSession, idsOf } from "../find-session.ts";
import { workFor } from "../work-options.ts";

export async function fork(context: Context): Promise<void> {
  const { session, sessions, name, work } = await sourceAndName(context);
  const made = await forkSession(sessions, session, name, { work });
  context.output.banner(`forked session ${session.state.spec.name ?? "cwd"} as ${name} (${made.sessionId})`);
  await context.output.result({
    json: { action: "session_forked", ...idsOf(made.state), name, forkedFrom: session.sessionId },
    text: made.sessionId,
    quiet: made.sessionId,
  });
}

export async function rename(context: Context): Promise<void> {
  const { session, sessions, name, work } = await sourceAndName(context);
  const previousName = session.state.spec.name;
  const titled = await renameSession(sessions, session, name, work);
  if (!titled) context.output.banner(`${cannot(session.state.facts, "title")}, so only acpbus knows the new name`);
  await context.output.result({
    json: {
      action: "session_renamed",
      ...idsOf(session.state),
      name,
      previousName,
      title: titled ? session.state.facts.title : undefined,
    },
    text: `renamed to ${name}`,
    quiet: name,
  });
}

export async function remove(context: Context): Promise<void> {
  const { args, flags, output, agent, cwd } = context;
  const session = await exactSession(context, "latest", "NO_SESSION").catch(async (error) => {
    if (args[0] === undefined || failureOf(error).code !== "NO_SESSION") throw error;
    return (
      (await sessionWithId(context, args[0])) ?? ((await deleteAgentsOwn(context, args[0])) || Promise.reject(error))
    );
  });
  const report = (id: string, more: object) =>
    output.result({
      json: { action: "session_deleted", ...more, agent: agent.key, cwd },
      text: `deleted ${id}`,
      quiet: id,
    });
  if (session === true) return report(args[0]!, { acpxSessionId: args[0] });
  const work = flags.local ? undefined : () => workFor(context, { directory: session.state.spec.cwd });
  const { kept } = await deleteSession(await context.sessionsOf(session), session, work);
  if (kept) output.banner(`kept the worktree, which holds changes: ${kept}`);
  await report(session.sessionId, { ...idsOf(session.state), cwd: session.state.spec.cwd });
}

/** By our id or the agent's, which is the one that its own list shows. */
function sessionWithId(context: Context, id: string): Promise<BusSession | undefined> {
  return context.find(async (sessions) => {
    const [state] = await sessions.list(
      ({ spec, acpSessionId }) => spec.agent === context.agent.key && [spec.id, acpSessionId].includes(id),
    );
    return state && sessions.byId(state.spec.id);
  });
}

/** Says whether the agent had a conversation of that id in this directory. */
async function deleteAgentsOwn(context: Context, sessionId: string): Promise<boolean> {
  const { flags, agent, cwd } = context;
  if (flags.local) return false;
  const call = { name: "delete", sessionId, ifListedIn: cwd } as const;
  return callAgent(await context.sessions(), { agent: agent.key, cwd }, call, await workFor(context)).then(
    Boolean,
    (error) => (failureOf(error).detailCode === "CAPABILITY_UNSUPPORTED" ? false : Promise.reject(error)),
  );
}

/** `[session] <new-name>`, where `-s` may give the first and `--name` the second. */
async function sourceAndName(context: Context) {
  const { args, flags } = context;
  const name = (flags.name ?? args.at(-1))?.trim();
  const [source, extra] = flags.name === undefined ? args.slice(0, -1) : args;
  if (name === undefined || extra !== undefined)
    throw usageError("Give one new name.", `Usage: acpbus ${context.invocation.command} [session] <new-name>`);
  const session = await exactSession(context, "open", "NO_SESSION", context.scope(source));
  const sessions: Sessions = await context.sessionsOf(session);
  return { session, sessions, name, work: () => workFor(context, { directory: session.state.spec.cwd }) };
}
